// The one state machine that replicas, tree children and delegated subagents share.
import * as Schema from "effect/Schema";

export const State = Schema.Literals([
  /** Owned, while its snapshot and checkout are made. */
  "forking",
  /** It has a place to work and no agent yet. A copy from the command line stays here until it is joined. */
  "ready",
  "running",
  /** It answered, and its descendants have drained. A replica in a worktree now awaits its join. */
  "finished",
  "failed",
  "cancelled",
  "joined",
  "conflict",
  "held",
  /** Its join was reversed. */
  "undone",
  /** Its work is saved and its checkout freed, without a join. */
  "discarded",
  /** The user brought its checkout back. */
  "restored",
]);
export type State = typeof State.Type;

/** Once no agent works in a copy, the user may take it from any of these to any other. */
const AT_REST = ["joined", "conflict", "held", "undone", "discarded", "restored"] as const;

/** No state leads back to `running`: nothing relaunches a child. */
const NEXT: Partial<Record<State, readonly State[]>> = {
  forking: ["ready", "failed", "cancelled"],
  ready: ["running", "failed", "cancelled", ...AT_REST],
  running: ["finished", "failed", "cancelled"],
};

export function canMove(from: State, to: State): boolean {
  return from === to || (NEXT[from] ?? AT_REST).some((next) => next === to);
}
