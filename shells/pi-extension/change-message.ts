import type { Letter } from "../../engine/agent/session-inbox.ts";
import { type Child, type JoinOutcome, titleOf } from "../../engine/lineage/child.ts";
import { list } from "./result-message.ts";
import { CHANGE_MESSAGE } from "./tool.ts";

export interface ChangeDetails {
  readonly id: string;
  readonly title: string;
  readonly change: "join" | "undo";
  readonly outcome: JoinOutcome;
}

/** What a model reads when the user has joined a copy into its files, or undone that. */
export function changeMessage(
  child: Child,
  change: ChangeDetails["change"],
  outcome: JoinOutcome,
): Letter & { readonly content: string } {
  const what =
    change === "undo"
      ? `The user undid the join of the copy "${child.name}". Its changes are no longer in these files; do not make them again unless asked:`
      : `The user applied the changes of the copy "${child.name}". They are now in these files:`;
  const marked = outcome.conflicts.map(({ path }) => path);
  const conflicts =
    marked.length > 0 ? [`These have conflicts that are still to be resolved:\n${list(marked)}`] : [];
  const details: ChangeDetails = { id: child.id, title: titleOf(child), change, outcome };
  const content = [`${what}\n${list(outcome.paths)}`, ...conflicts, ...outcome.notes].join("\n\n");
  return { customType: CHANGE_MESSAGE, content, display: true, details };
}
