import { existsSync } from "node:fs";
import * as Effect from "effect/Effect";
import type { Operation } from "../engine.ts";
import type { Part } from "../lineage/child.ts";
import { Store } from "../lineage/store.ts";
import { Pool } from "../pool/pool.ts";
import { asCopy, checkAtRest, type Copy, withChild } from "./locked.ts";
import { clearCheckout } from "./retire.ts";
import { writeCheckout } from "./write-checkout.ts";

/** Brings back a copy's checkout from its last checkpoint: HEAD where it was, and later changes staged. */
export function restore(id: string): Operation<Copy> {
  return withChild(id, (child) =>
    Effect.gen(function* () {
      const [store, pool] = [yield* Store, yield* Pool];
      yield* checkAtRest(child);
      const copy = yield* asCopy(child);
      const { name, origin, fork } = copy;
      const { root, repository, present } = copy.checkout;
      if (present && existsSync(root)) return copy;
      const absent = { ...copy.checkout, present: false, attached: false };
      yield* store.run("update", { id, checkout: absent });
      yield* clearCheckout(copy, 0);

      const parts = fork.saved ?? fork.start;
      const { head, commit } = parts[0] as Part;
      const plans = yield* pool.run("planRestore", {
        home: store.home,
        id,
        root,
        parts,
        targetRoot: fork.target.root,
      });
      const branch = yield* pool.run("reserveBranch", { repository, origin, name, commit: head ?? commit });
      const reserved = (yield* store.run("update", { id, checkout: { ...absent, branch } })) as Copy;
      yield* Effect.onError(writeCheckout(id, root, branch, plans, false), () =>
        Effect.ignore(clearCheckout(reserved, 0)),
      );
      return (yield* store.run("update", {
        id,
        state: "restored",
        checkout: { ...absent, branch, present: true, attached: true },
      })) as Copy;
    }),
  );
}
