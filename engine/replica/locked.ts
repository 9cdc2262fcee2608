// The locks that operations take. Taking one first settles whatever its last holder left half done.
import { existsSync } from "node:fs";
import * as Effect from "effect/Effect";
import { journalFolder } from "../apply/journal.ts";
import type { Operation } from "../engine.ts";
import { Fault } from "../fault.ts";
import { namesIn } from "../git/files.ts";
import { journalsFolder, parkedRoot } from "../home.ts";
import { held } from "../join/outcome.ts";
import type { Checkout, Child, Fork } from "../lineage/child.ts";
import { isLocked, withLock } from "../lineage/lock.ts";
import { Store } from "../lineage/store.ts";
import type { ForkChange } from "../lineage/transactions.ts";
import { Pool } from "../pool/pool.ts";

/** A child with a snapshot of its own. */
export interface Copy extends Child {
  readonly checkout: Checkout;
  readonly fork: Fork;
}

/** Sentences about what a recovery did, and about what it could not do. */
export interface Recovered {
  readonly notes: string[];
  readonly failures: string[];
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
  yield* Effect.mapError(
    store.run("updateFork", receipt),
    ({ code, message }) =>
      new Fault(
        code,
        `Every file is in place, but that could not be recorded: ${message}\nOnce that is put right, run "replicate recover".`,
      ),
  );
  // The change stands even if its journal stays open. The checkout's next use closes it.
  yield* Effect.ignore(pool.run("endJournal", { home: store.home, checkout, keep: true }));
});

const INTERRUPTED = "It was interrupted.";

/** What the rollback of a copy's last join reported, which its next join repeats. */
export function interruptionNotes({ outcome }: Child): readonly string[] {
  return outcome?.reason === INTERRUPTED ? outcome.notes : [];
}

/** Finishes or reverses the apply that a dead process left in a checkout, and says so. */
const recoverApply = Effect.fnUntraced(function* (checkout: string) {
  const [store, pool] = [yield* Store, yield* Pool];
  const { home } = store;
  const found = existsSync(journalFolder(home, checkout))
    ? yield* pool.run("recoverJournal", { home, checkout })
    : undefined;
  if (!found) return [];
  const { root, receipt, applied, kept } = found;
  const child = yield* store.run("findChild", receipt.id);
  const subject = `An interrupted ${receipt.state === "undone" ? "undo" : "join"}${child ? ` of ${child.name}` : ""} in ${root}`;
  const notes = [`${subject} was ${applied ? "finished" : "rolled back"}.`, ...kept];
  // A journal can outlast the recording of its receipt, which must not then undo what the user did since.
  const recorded = child?.fork?.joins.length === receipt.fork.joins?.length;
  if (child && applied && !recorded) yield* store.run("updateFork", receipt);
  if (child && !applied) {
    // After a rolled-back undo, the join's outcome is still the true one.
    const standing = receipt.state === "undone" ? child.outcome : undefined;
    const outcome = standing
      ? { ...standing, notes: [...new Set([...standing.notes, ...notes])] }
      : held(INTERRUPTED, notes);
    yield* store.run("update", { id: child.id, outcome });
  }
  yield* pool.run("endJournal", { home, checkout, keep: kept.length > 0 });
  return notes;
});

/** Runs `work` as the only one of our operations on a checkout's files. It is told of any recovery. */
export function withCheckout<Value>(
  checkout: string,
  work: (recovered: string[]) => Operation<Value>,
): Operation<Value> {
  const settled = Effect.flatMap(Effect.uninterruptible(recoverApply(checkout)), work);
  return Store.use(({ home }) => withLock(home, checkout, settled));
}

/** Settles every journal whose writer is dead. One that cannot be settled stops only work on its own checkout. */
export const recoverApplies: Operation<Recovered> = Effect.gen(function* () {
  const store = yield* Store;
  const result: Recovered = { notes: [], failures: [] };
  for (const checkout of namesIn(journalsFolder(store.home))) {
    if (isLocked(store.home, checkout)) continue;
    yield* Effect.match(withCheckout(checkout, Effect.succeed), {
      onSuccess: (notes) => result.notes.push(...notes),
      onFailure: ({ message }) =>
        result.failures.push(`An interrupted join or undo could not be settled: ${message}`),
    });
  }
  return result;
});

/** Returns a checkout that a dead process had parked to its place. */
const putBack = Effect.fnUntraced(function* (name: string, root: string) {
  if (!existsSync(parkedRoot(root))) return;
  if (namesIn(root).length > 0) {
    const advice = `Move what you need from there into ${parkedRoot(root)}, and delete the rest.`;
    return yield* Effect.fail(
      new Fault(
        "busy",
        `The checkout of ${name} was moved aside when a process died, and something has since written to ${root}. ${advice}`,
      ),
    );
  }
  yield* (yield* Pool).run("unpark", { home: (yield* Store).home, root });
});

/** Runs `work` on a child's present record, with its lock held and its checkout in place. */
export const withChild = Effect.fnUntraced(function* <Value>(
  id: string,
  work: (child: Child, recovered: string[]) => Operation<Value>,
) {
  const store = yield* Store;
  // A journal in another checkout may hold this copy's receipt.
  const elsewhere = (yield* recoverApplies).notes;
  return yield* withCheckout(id, (recovered) =>
    Effect.gen(function* () {
      const child = yield* store.run("child", id);
      if (child.checkout?.present) yield* putBack(child.name, child.checkout.root);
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
