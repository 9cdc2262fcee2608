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
]);
export type State = typeof State.Type;

const AFTER_JOIN = ["joined", "conflict", "held"] as const;
const RETAINED = [...AFTER_JOIN, "discarded"] as const;

/** No state leads back to `running`: nothing relaunches a child. */
const NEXT: Record<State, readonly State[]> = {
  forking: ["ready", "failed", "cancelled"],
  ready: ["running", "failed", "cancelled", ...RETAINED],
  running: ["finished", "failed", "cancelled"],
  finished: RETAINED,
  failed: RETAINED,
  cancelled: RETAINED,
  conflict: RETAINED,
  held: RETAINED,
  joined: [...RETAINED, "undone"],
  undone: RETAINED,
  discarded: [...AFTER_JOIN, "undone"],
};

export function canMove(from: State, to: State): boolean {
  return from === to || NEXT[from].includes(to);
}
