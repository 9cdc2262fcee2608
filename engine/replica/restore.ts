import { existsSync } from "node:fs";
import * as Effect from "effect/Effect";
import type { Operation } from "../engine.ts";
import type { Part } from "../lineage/child.ts";
import { Store } from "../lineage/store.ts";
import { Pool } from "../pool/pool.ts";
import { asCopy, checkAtRest, type Copy, withChild } from "./locked.ts";
import { clearCheckout, release } from "./retire.ts";
import { writeCheckout } from "./write-checkout.ts";

const rebuild = Effect.fnUntraced(function* ({ id, name, origin, checkout, fork }: Copy) {
  const [store, pool] = [yield* Store, yield* Pool];
  const { root, repository } = checkout;
  const parts = fork.saved ?? fork.start;
  const { head, commit } = parts[0] as Part;
  const plans = yield* pool.run("planRestore", {
    home: store.home,
    id,
    root,
    parts,
    targetRoot: fork.target.root,
    included: fork.included,
  });
  const branch = yield* pool.run("reserveBranch", { repository, origin, name, commit: head ?? commit });
  yield* store.run("update", { id, checkout: { ...checkout, branch } });
  yield* writeCheckout(id, root, branch, plans);
  const restored = { ...checkout, branch, present: true, attached: true };
  return (yield* store.run("update", { id, state: "restored", checkout: restored })) as Copy;
});

/** Clears what a failed restore made, unless its record says that it got to the end. */
const clearUnfinished = Effect.fnUntraced(function* (id: string) {
  const copy = yield* asCopy(yield* (yield* Store).run("child", id));
  if (!copy.checkout.present) yield* clearCheckout(copy, 0);
});

/** Brings back a copy's checkout from its last checkpoint: HEAD where it was, and later changes staged. */
export function restore(id: string): Operation<Copy> {
  return withChild(id, (child) =>
    Effect.gen(function* () {
      yield* checkAtRest(child);
      const copy = yield* asCopy(child);
      const { root, present } = copy.checkout;
      if (present && existsSync(root)) return copy;
      const absent = { ...copy, checkout: { ...copy.checkout, present: false, attached: false } };
      yield* release(copy, {}, 0);
      return yield* Effect.onError(rebuild(absent), () => Effect.ignore(clearUnfinished(id)));
    }),
  );
}
