// The locks that operations take. Taking one first settles whatever its last holder left half done.
import { existsSync, readdirSync } from "node:fs";
import { join } from "node:path";
import * as Effect from "effect/Effect";
import type { Operation } from "../engine.ts";
import { Fault } from "../fault.ts";
import { journalsFolder } from "../home.ts";
import { held } from "../join/outcome.ts";
import type { Checkout, Child, Fork } from "../lineage/child.ts";
import { withLock } from "../lineage/lock.ts";
import { Store } from "../lineage/store.ts";
import type { ForkChange } from "../lineage/transactions.ts";
import { Pool } from "../pool/pool.ts";

/** A child with a snapshot of its own. */
export interface Copy extends Child {
  readonly checkout: Checkout;
  readonly fork: Fork;
}

export function isCopy(child: Child): child is Copy {
  return child.checkout !== undefined && child.fork !== undefined;
}

export function asCopy(child: Child): Effect.Effect<Copy, Fault> {
  if (isCopy(child)) return Effect.succeed(child);
  const why = {
    shared: "works in its parent's folder",
    managed: "has a managed worktree",
    worktree: "never got a checkout",
  }[child.mode];
  return Effect.fail(
    new Fault("invalid", `${child.name} ${why}, so it has no changes of its own to merge or save.`),
  );
}

/** Records an apply that took effect, and only then lets its journal go. */
export const commitApply = Effect.fnUntraced(function* (checkout: string, receipt: ForkChange) {
  const [store, pool] = [yield* Store, yield* Pool];
  yield* store.run("updateFork", receipt);
  yield* pool.run("closeApplied", { home: store.home, checkout });
});

/** Finishes or reverses the apply that a dead process left in a checkout, and says so. */
const recoverApply = Effect.fnUntraced(function* (checkout: string) {
  const [store, pool] = [yield* Store, yield* Pool];
  const { home } = store;
  const found = existsSync(join(journalsFolder(home), checkout))
    ? yield* pool.run("recoverJournal", { home, checkout })
    : undefined;
  if (!found) return [];
  const child = yield* store.run("findChild", "receipt" in found ? found.receipt.id : found.copy);
  const subject = `An interrupted change to ${found.root}${child ? ` from ${child.name}` : ""}`;
  if ("receipt" in found) {
    yield* child ? commitApply(checkout, found.receipt) : pool.run("closeApplied", { home, checkout });
    return [`${subject} was finished.`];
  }
  const notes = [`${subject} was rolled back.`, ...found.kept];
  if (child) yield* store.run("update", { id: child.id, outcome: held("It was interrupted.", notes) });
  return notes;
});

/** Runs `work` as the only one of our operations on a checkout's files. It is told of any recovery. */
export function withCheckout<Value>(
  checkout: string,
  work: (recovered: string[]) => Operation<Value>,
): Operation<Value> {
  return withLock(checkout, Effect.flatMap(Effect.uninterruptible(recoverApply(checkout)), work));
}

/** Settles every journal whose writer is dead. */
export const recoverApplies: Operation<string[]> = Effect.gen(function* () {
  const store = yield* Store;
  const folder = journalsFolder(store.home);
  const notes: string[] = [];
  for (const checkout of existsSync(folder) ? readdirSync(folder) : []) {
    if (!(yield* store.run("holder", checkout)))
      notes.push(...(yield* withCheckout(checkout, Effect.succeed)));
  }
  return notes;
});

/** Runs `work` on a child's present record, with its lock held and its checkout in place. */
export const withChild = Effect.fnUntraced(function* <Value>(
  id: string,
  work: (child: Child, recovered: string[]) => Operation<Value>,
) {
  const [store, pool] = [yield* Store, yield* Pool];
  // A journal in another checkout may hold this copy's receipt. A damaged one stops only work on that checkout.
  const elsewhere = yield* Effect.orElseSucceed(recoverApplies, () => []);
  return yield* withCheckout(id, (recovered) =>
    Effect.gen(function* () {
      const child = yield* store.run("child", id);
      const { checkout } = child;
      if (checkout?.present && !existsSync(checkout.root))
        yield* pool.run("unpark", { home: store.home, root: checkout.root });
      return yield* work(child, [...elsewhere, ...recovered]);
    }),
  );
});

export function checkAtRest(child: Child): Effect.Effect<void, Fault> {
  const working =
    child.state === "forking" || child.state === "running" || (child.state === "ready" && child.agent);
  return working
    ? Effect.fail(new Fault("busy", `${child.name} is still working. Wait for it, or cancel it first.`))
    : Effect.void;
}
