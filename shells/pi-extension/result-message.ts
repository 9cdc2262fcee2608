import type { Report } from "../../engine/agent/report.ts";
import type { Letter } from "../../engine/agent/session-inbox.ts";
import type { Ending, Spend } from "../../engine/lineage/agent-run.ts";
import { type Child, type JoinOutcome, titleOf } from "../../engine/lineage/child.ts";
import { RESULT_MESSAGE } from "./tool.ts";
import { type Diffstat, diffstatOf } from "./view/diffstat.ts";

/** The text names this many paths or conflicts; the details hold them all. */
const MAX_LISTED = 50;

export interface ResultDetails {
  readonly id: string;
  readonly title: string;
  readonly outcome: Ending["outcome"];
  readonly error: string | undefined;
  readonly summary: string | undefined;
  readonly join: JoinOutcome | undefined;
  readonly stat: Diffstat;
  readonly spend: Spend;
  readonly parentToolCallId: string | undefined;
}

export function list(items: readonly string[]): string {
  const more = items.length > MAX_LISTED ? [`and ${items.length - MAX_LISTED} more`] : [];
  return [...items.slice(0, MAX_LISTED), ...more].map((item) => `- ${item}`).join("\n");
}

function whereKept({ id, checkout }: Child): string {
  return checkout?.present
    ? `in ${checkout.root}`
    : `as a checkpoint, which \`replicate restore ${id}\` brings back`;
}

function describeJoin(child: Child, { status, paths, conflicts, reason, notes }: JoinOutcome): string[] {
  const kept = `Its work is kept ${whereKept(child)}`;
  const text = {
    applied: () =>
      `Its changes are now in your files, merged with yours but not tested together:\n${list(paths)}`,
    unchanged: () => "It changed none of your files.",
    conflict: () =>
      `None of its changes were applied, because they conflict with yours:\n${list(conflicts.map(({ path, kind, detail }) => `${path} (${kind})\n${detail}`.trim()))}\n\n` +
      `${kept}. Make the changes yourself, or run \`replicate join ${child.id} --markers\` and resolve the markers.`,
    held: () =>
      `None of its changes have been applied. ${reason} ${kept}; the user can apply it in /replicas, or with \`replicate join ${child.id}\`.`,
  };
  return [text[status](), ...notes];
}

function describeFailure({ child, answersFile }: Report): string[] {
  const files =
    child.mode === "shared"
      ? "It shared your folder, so any changes that it made are still there."
      : child.outcome?.status === "applied"
        ? `The user has since applied its changes:\n${list(child.outcome.paths)}`
        : `None of its changes were applied.${child.fork ? ` Its work is kept ${whereKept(child)}.` : ""}`;
  return [
    files,
    ...(answersFile ? [`Everything that it said is in ${answersFile}.`] : []),
    ...(child.agent.closed ? [] : ["Some of its processes may still be running."]),
    "It will not be restarted.",
  ];
}

/** What the parent's model reads of a copy's result. */
export function resultMessage(report: Report): Letter {
  const { child, ending, answer, spend, descendants } = report;
  const unjoined = descendants.filter((below) => below.fork && below.state !== "joined");
  const body =
    ending.outcome === "answered"
      ? [
          `The copy "${child.name}" finished. Its summary:`,
          `<summary>\n${answer}\n</summary>`,
          ...(child.outcome ? describeJoin(child, child.outcome) : []),
        ]
      : [
          `The copy "${child.name}" ${ending.outcome === "cancelled" ? "was stopped" : "failed"}. ${ending.error}`,
          ...describeFailure(report),
        ];
  if (unjoined.length > 0) {
    body.push(
      `Copies that it started have work that was never joined:\n${list(unjoined.map((below) => `${below.name}, kept ${whereKept(below)}`))}`,
    );
  }
  const details: ResultDetails = {
    id: child.id,
    title: titleOf(child),
    outcome: ending.outcome,
    error: ending.error,
    summary: answer,
    join: child.outcome,
    stat: diffstatOf(report.files),
    spend,
    parentToolCallId: child.agent.toolCallId,
  };
  return { customType: RESULT_MESSAGE, content: body.join("\n\n"), display: true, details };
}
