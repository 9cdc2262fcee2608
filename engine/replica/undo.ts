import * as Effect from "effect/Effect";
import type { Operation } from "../engine.ts";
import { Fault } from "../fault.ts";
import type { JoinOutcome } from "../lineage/child.ts";
import { Store } from "../lineage/store.ts";
import { Pool } from "../pool/pool.ts";
import { occupiedBy } from "./join.ts";
import { asCopy, commitApply, withCheckout, withChild } from "./locked.ts";

/** Reverses a copy's last join, all or nothing, and keeps the edits made since. */
export function undo(id: string): Operation<JoinOutcome> {
  return withChild(id, (child) =>
    Effect.gen(function* () {
      const [store, pool] = [yield* Store, yield* Pool];
      const target = (yield* asCopy(child)).fork.joins.at(-1)?.target;
      if (!target && child.state === "joined")
        return { status: "unchanged", paths: [], conflicts: [], notes: [] };
      if (!target)
        return yield* Effect.fail(
          new Fault("invalid", `${child.name} is ${child.state}, and has no join to undo.`),
        );
      return yield* withCheckout(target.id, () =>
        Effect.gen(function* () {
          const copy = yield* asCopy(yield* store.run("child", id));
          if (copy.fork.joins.length !== child.fork?.joins.length) {
            return yield* Effect.fail(
              new Fault(
                "busy",
                `An interrupted join or undo of ${child.name} has just been finished. Check it before you undo.`,
              ),
            );
          }
          const request = {
            home: store.home,
            copy: { id, name: copy.name },
            fork: copy.fork,
            occupied: occupiedBy(copy),
          };
          const { outcome, receipt } = yield* pool.run("undoFiles", request);
          if (receipt) yield* commitApply(target.id, receipt);
          return outcome;
        }).pipe(Effect.uninterruptible),
      );
    }),
  );
}
