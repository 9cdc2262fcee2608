import * as Effect from "effect/Effect";
import type { Operation } from "../engine.ts";
import { Fault } from "../fault.ts";
import { parkedRoot } from "../home.ts";
import { sameParts } from "../lineage/parts.ts";
import { Store } from "../lineage/store.ts";
import { Pool } from "../pool/pool.ts";
import type { Checkpoint } from "../snapshot/checkpoint.ts";
import { withSweep } from "./sweep.ts";
import { type Copy, isCopy } from "./locked.ts";

export interface Saved extends Checkpoint {
  readonly copy: Copy;
  /** Where its files were. */
  readonly root: string;
}

/** The link in a line of copies that leads to where `copy` joins. A joined copy's own target takes over. */
export function lastLink(copy: Copy): Operation<Copy> {
  return Effect.gen(function* () {
    const above = yield* (yield* Store).run("findChild", copy.fork.target.id);
    return above && isCopy(above) && above.state === "joined" ? yield* lastLink(above) : copy;
  });
}

/** Checkpoints a copy's files. The caller holds its lock. */
export const save = Effect.fnUntraced(function* (copy: Copy, parked: boolean = false) {
  const root = parked ? parkedRoot(copy.checkout.root) : copy.checkout.root;
  const [store, pool] = [yield* Store, yield* Pool];
  const { id, name, fork } = copy;
  const { target } = (yield* lastLink(copy)).fork;
  const request = { home: store.home, copy: { id, name }, fork, root, targetRoot: target.root, last: parked };
  const checkpoint = yield* withSweep(root, (board) => pool.run("takeCheckpoint", { ...request, board }));
  const known = fork.saved && sameParts(fork.saved, checkpoint.parts);
  const updated = known
    ? copy
    : ((yield* store.run("updateFork", { id, fork: { saved: checkpoint.parts } })) as Copy);
  return { ...checkpoint, copy: updated, root } satisfies Saved;
});

/** The last checkpoint of a parked checkout. A fault names the path that the checkout will have again. */
export function saveParked(copy: Copy): Operation<Saved> {
  const { root } = copy.checkout;
  return Effect.mapError(
    save(copy, true),
    ({ code, message }) =>
      new Fault(
        code,
        message.replaceAll(parkedRoot(root), () => root),
      ),
  );
}

/** Keeps the small ignored files that the copy made, and says what there was. */
export const noteLeftovers = Effect.fnUntraced(function* ({ copy, ignored, root }: Saved) {
  const [{ home }, pool] = [yield* Store, yield* Pool];
  const request = { home, id: copy.id, root, ignored, included: copy.fork.included };
  const note = ignored.length > 0 ? yield* pool.run("keepLeftovers", request) : undefined;
  return note === undefined ? [] : [note];
});
