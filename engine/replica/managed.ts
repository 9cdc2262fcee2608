import { existsSync } from "node:fs";
import * as Effect from "effect/Effect";
import type { ManagedState } from "../checkout/managed.ts";
import type { Operation } from "../engine.ts";
import { Fault } from "../fault.ts";
import { checkoutRoot } from "../home.ts";
import type { Child } from "../lineage/child.ts";
import { Store } from "../lineage/store.ts";
import { Pool } from "../pool/pool.ts";
import { checkAtRest, withChild } from "./locked.ts";

/**
 * Gives a stored child that is `forking` a new branch at exactly `base` and a worktree on it, and makes it
 * `ready`. The child starts at the worktree's root. A failure leaves the record with no checkout.
 */
export function makeManagedWorktree(
  child: Child,
  { branch, base }: { branch: string; base?: string | undefined },
): Operation<Child> {
  return Effect.gen(function* () {
    const [store, pool] = [yield* Store, yield* Pool];
    const { id, parentCwd: cwd } = child;
    const root = checkoutRoot(store.home, { id, name: branch.replace(/[^\w.]+/g, "-").slice(0, 64) });
    const checkout = yield* pool.run("planManaged", { cwd, root, branch, base });
    yield* store.run("update", { id, checkout });
    yield* Effect.onError(pool.run("addManaged", { cwd, checkout }), () =>
      Effect.ignore(store.run("update", { id, checkout: undefined })),
    );
    return yield* store.run("markReady", {
      id,
      cwd: root,
      checkout: { ...checkout, present: true, attached: true },
    });
  }).pipe(Effect.uninterruptible);
}

/** What Git says of a managed worktree, or nothing when that is unknown. */
export function inspectManaged({ checkout }: Child): Operation<ManagedState | undefined> {
  return checkout ? Pool.use((pool) => pool.run("inspectManaged", checkout)) : Effect.succeed(undefined);
}

/** Removes a managed worktree that nobody uses and that holds no unsaved work. Its branch stays. */
export function removeManaged(id: string, { preserve }: { preserve: boolean }): Operation<void> {
  return withChild(id, (child) =>
    Effect.gen(function* () {
      const [store, pool] = [yield* Store, yield* Pool];
      const { checkout } = child;
      yield* checkAtRest(child);
      if (child.mode !== "managed" || !checkout?.present) {
        return yield* Effect.fail(new Fault("invalid", `${child.name} has no managed worktree.`));
      }
      const users = existsSync(checkout.root) ? yield* pool.run("usersOf", checkout.root) : [];
      if (users?.length !== 0) {
        return yield* Effect.fail(
          new Fault(
            "busy",
            `${checkout.root} is in use${users ? ` by process ${users.join(", ")}` : ", for all that is known"}.`,
          ),
        );
      }
      yield* pool.run("removeManaged", { checkout, preserve });
      yield* store.run("update", { id, checkout: { ...checkout, present: false } });
    }),
  );
}
