// What the parent reads when a subagent, or one task of a specialist, has ended.
import * as Effect from "effect/Effect";
import type { Report } from "../../../engine/agent/report.ts";
import type { Letter } from "../../../engine/agent/session-inbox.ts";
import { closeChild } from "../../../engine/agent/stop.ts";
import type { Supervisor } from "../../../engine/agent/supervisor.ts";
import { inspectManaged } from "../../../engine/replica/managed.ts";
import { inert } from "../../../engine/text.ts";
import { profileOf } from "./profile.ts";
import { referenceTo } from "./routing.ts";
import { describeWorktree, worktreeDetails } from "./worktree-state.ts";

const MAX_LENGTH = 16_000;
const GAP = "\n\n[… cut here; the session file has it all …]\n\n";

/** Keeps the beginning and the conclusion. */
function abbreviated(text: string, length: number): string {
  if (text.length <= length) return text;
  const half = Math.floor((length - GAP.length) / 2);
  return (text.slice(0, half) + GAP + text.slice(-half)).toWellFormed();
}

function statusOf({
  child,
  ending,
  question,
  task,
}: Report): "help" | "completed" | "stopped" | "cancelled" | "failed" {
  if (ending.outcome !== "answered") return ending.outcome === "cancelled" ? "cancelled" : "failed";
  if (question !== undefined) return "help";
  return profileOf(child).persistent && task === undefined ? "stopped" : "completed";
}

function nextStep(report: Report): string | undefined {
  const { child, task } = report;
  if (task !== undefined) return `It stays open for subagent_send or subagent_stop, with the id ${child.id}.`;
  if (!child.agent.closed && report.ending.outcome !== "answered")
    return "Some of its processes may still be running.";
  if (profileOf(child).persistent) return "It takes no more tasks, and cannot be resumed.";
  if (statusOf(report) !== "help") return undefined;
  return child.checkout
    ? "To answer, launch a subagent with cwd set to its worktree."
    : "Answer with subagent_resume, giving this session and your message.";
}

export async function resultMessage(report: Report, supervisor: Supervisor): Promise<Letter> {
  const { child, ending, answer, question, task, sessionFile, failures, answersFile, spend } = report;
  const { name, agent, checkout } = child;
  const { role, persistent } = profileOf(child);
  const status = statusOf(report);
  // Its process exits a moment after its ending, and "stopped" must be true.
  if (status === "stopped") await supervisor.run(Effect.ignore(closeChild(child.id, { spares: 0 })));
  const subject = `The ${persistent ? "specialist" : "subagent"} "${name}"`;
  const which = task === undefined ? "" : ` task ${task}`;
  const body = {
    completed: `${subject} finished${which}:\n\n${answer}`,
    help: `${subject} needs help:\n\n${question}${answer === question ? "" : `\n\nIt also said:\n\n${answer}`}`,
    stopped: `${subject} has stopped.`,
    cancelled: `${subject} was cancelled. ${ending.error}`,
    failed: `${subject} failed${which}. ${ending.error}`,
  }[status];
  const worktree =
    checkout &&
    worktreeDetails(
      checkout,
      await supervisor.run(Effect.orElseSucceed(inspectManaged(child), () => undefined)),
    );
  const model = referenceTo(report.model);
  const notes = [
    ...failures.map((failure) => `The model ${referenceTo(failure)} failed: ${failure.error}`),
    failures.length > 0 && `Its last model was ${model}.`,
    worktree && `Its worktree is kept, and nothing has been merged: ${describeWorktree(worktree)}`,
    answersFile && `Everything that it said is in ${answersFile}.`,
    nextStep(report),
    `Session: ${sessionFile}`,
  ];
  const footer = abbreviated(inert(notes.filter(Boolean).join("\n")), MAX_LENGTH / 2);
  const resultContent = abbreviated(inert(body), MAX_LENGTH - footer.length - 2);
  const cancelled = status === "cancelled";
  const details = {
    id: task === undefined ? child.id : `${child.id}:${task}`,
    name,
    agent: role,
    task: task ?? agent.task,
    status,
    outcome: ending.outcome,
    exitCode: ending.outcome === "answered" ? 0 : 1,
    elapsed: Math.round((child.updatedAt - child.createdAt) / 1000),
    sessionFile,
    resultContent,
    message: question,
    error: cancelled ? "cancelled" : undefined,
    errorMessage: ending.error,
    cancellation: cancelled
      ? {
          requestedAt: agent.stopAt,
          termination: agent.closed ? "confirmed" : "unconfirmed",
          confirmedAt: agent.closed ? child.updatedAt : undefined,
        }
      : undefined,
    model,
    fallbackAttempts: [...failures.map(referenceTo), model],
    worktree,
    spend,
    parentToolCallId: agent.toolCallId,
  };
  const customType = status === "help" ? "subagent_ping" : "subagent_result";
  return { customType, content: `${resultContent}\n\n${footer}`, display: true, details };
}
