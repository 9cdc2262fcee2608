import * as Effect from "effect/Effect";
import { Fault } from "../fault.ts";
import { parkedRoot } from "../home.ts";
import type { Target } from "../lineage/child.ts";
import { isChildId } from "../lineage/new-child.ts";
import { sameParts } from "../lineage/parts.ts";
import { Store } from "../lineage/store.ts";
import { Pool } from "../pool/pool.ts";
import type { Checkpoint } from "../snapshot/checkpoint.ts";
import { withSweep } from "./sweep.ts";
import type { Copy } from "./locked.ts";

export interface Saved extends Checkpoint {
  readonly copy: Copy;
  /** Where its files were. */
  readonly root: string;
  /** Where it would have joined at the time. */
  readonly target: Target;
}

/** Checkpoints a copy's files. The caller holds its lock. */
export const save = Effect.fnUntraced(function* (copy: Copy, parked: boolean = false) {
  const [store, pool] = [yield* Store, yield* Pool];
  const { id, name, fork, checkout } = copy;
  const root = parked ? parkedRoot(checkout.root) : checkout.root;
  // Only a copy's checkout can have been joined into another.
  const { target } = isChildId(fork.target.id) ? ((yield* store.run("route", id)).link as Copy).fork : fork;
  const request = { home: store.home, copy: { id, name }, fork, root, targetRoot: target.root, last: parked };
  const taken = yield* Effect.mapError(
    withSweep(root, (board) => pool.run("takeCheckpoint", { ...request, board })),
    // A fault names the path that a parked checkout will have again.
    ({ code, message }) =>
      new Fault(
        code,
        message.replaceAll(root, () => checkout.root),
      ),
  );
  // Recorded at once, whatever comes of a join: `prune` spares only the work that the record shows.
  const known = fork.saved && sameParts(fork.saved, taken.parts);
  const updated = known
    ? copy
    : ((yield* store.run("updateFork", { id, fork: { saved: taken.parts } })) as Copy);
  return { ...taken, copy: updated, root, target } satisfies Saved;
});

/** Keeps the small ignored files that the copy made, and says what there was. */
export const noteLeftovers = Effect.fnUntraced(function* ({ copy, ignored, root }: Saved) {
  const [{ home }, pool] = [yield* Store, yield* Pool];
  const request = { home, id: copy.id, root, ignored, included: copy.fork.included };
  const note = ignored.length > 0 ? yield* pool.run("keepLeftovers", request) : undefined;
  return note === undefined ? [] : [note];
});
