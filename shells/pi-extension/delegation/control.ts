// The tools that act on one running subagent.
import { settingsOf } from "../../../engine/agent/plan.ts";
import { cancel } from "../../../engine/agent/stop.ts";
import { Fault } from "../../../engine/fault.ts";
import type { AgentChild } from "../../../engine/lineage/agent-transactions.ts";
import { Store } from "../../../engine/lineage/store.ts";
import type { ExtensionContext } from "@earendil-works/pi-coding-agent";
import { profileOf } from "./profile.ts";
import { type Reply, reply } from "./reply.ts";
import type { Subagents, Target } from "./subagents.ts";

const REASON = "The agent that started it cancelled it.";

const CANCEL_STATUSES = {
  confirmed: "It has stopped. Its cancelled result follows.",
  requested:
    "It is still being launched, and will be stopped before it tries another model. Its cancelled result follows.",
  unconfirmed: "Some of its processes may still be running. Call subagent_cancel again, or tell the user.",
  "already-terminal": "It had already ended, so nothing was cancelled.",
};

function about({ id, name }: AgentChild, text: string, details: object): Reply {
  return reply(`"${name}": ${text}`, { id, name, ...details });
}

async function findRunning(subagents: Subagents, target: Target): Promise<AgentChild> {
  const child = await subagents.find(target);
  if (!child.agent.ending) return child;
  const next = profileOf(child).persistent ? "Launch a new specialist" : "subagent_resume continues it";
  throw new Fault("invalid", `"${child.name}" has already ended. ${next}.`);
}

export async function interruptSubagent(subagents: Subagents, target: Target): Promise<Reply> {
  const child = await findRunning(subagents, target);
  const { busy } = await subagents.supervisor.order(child.id, { type: "interrupt" });
  const ender = profileOf(child).persistent ? "subagent_stop" : "subagent_cancel";
  const text = busy
    ? `interrupt_requested. It stays open and sends no result until you use subagent_send or ${ender}.`
    : "It was idle, so there was no turn to interrupt.";
  return about(child, text, { status: "interrupt_requested" });
}

export async function cancelSubagent(
  subagents: Subagents,
  target: Target,
  ctx: ExtensionContext,
): Promise<Reply> {
  const found = await subagents.find(target);
  const { id } = found;
  const { supervisor } = subagents;
  const answer = (status: keyof typeof CANCEL_STATUSES): Reply =>
    about(found, `${status}. ${CANCEL_STATUSES[status]}`, { status });
  if (profileOf(found).persistent)
    throw new Fault("invalid", `"${found.name}" is a specialist. Close it with subagent_stop.`);
  const settings = settingsOf(ctx);
  const marked = (
    await supervisor.run(Store.use((store) => store.run("stopTree", { id, reason: REASON })))
  ).at(-1) as AgentChild;
  if (!marked.agent.stop) return answer("already-terminal");
  const stopped = supervisor.run(cancel(id, settings, REASON));
  if (marked.agent.launching) {
    // The supervisor ends and clears up the child in any case.
    stopped.catch(() => {});
    return answer("requested");
  }
  const status = await stopped;
  return answer(status !== "already-ended" ? status : found.agent.closed ? "already-terminal" : "confirmed");
}

export async function sendToSubagent(
  subagents: Subagents,
  request: Target & { message: string },
): Promise<Reply> {
  if (!request.message.trim()) throw new Fault("invalid", "The message is empty.");
  const child = await findRunning(subagents, request);
  const { busy, results } = await subagents.supervisor.order(child.id, {
    type: "task",
    text: request.message,
  });
  if (!busy)
    return about(child, "dispatched. Its result will arrive by itself.", {
      outcome: "dispatched",
      task: results + 1,
    });
  const text =
    "rejected-busy. It is working or closing, and nothing was queued. Send again after its result arrives.";
  return { ...about(child, text, { outcome: "rejected-busy" }), isError: true };
}

export async function stopSpecialist(subagents: Subagents, target: Target): Promise<Reply> {
  const child = await findRunning(subagents, target);
  if (!profileOf(child).persistent)
    throw new Fault("invalid", `"${child.name}" is no specialist. End it with subagent_cancel.`);
  const { busy } = await subagents.supervisor.order(child.id, { type: "finish" });
  const status = busy ? "stop_pending" : "stop_requested";
  return about(
    child,
    `${status}. ${busy ? "It finishes its task first. " : ""}A message follows when it has stopped.`,
    { status },
  );
}
