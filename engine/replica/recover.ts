// Finishing or rolling back what a crash interrupted. All of it is safe beside live processes.
import { existsSync } from "node:fs";
import * as Effect from "effect/Effect";
import type { Operation } from "../engine.ts";
import { namesIn } from "../git/files.ts";
import { checkoutsFolder, copyOfFolder, parkedRoot } from "../home.ts";
import { isSettled } from "../lineage/agent-run.ts";
import type { Child } from "../lineage/child.ts";
import { abandonedLocks, isLocked } from "../lineage/lock.ts";
import { Store } from "../lineage/store.ts";
import { isAlive } from "../platform/process.ts";
import { Pool } from "../pool/pool.ts";
import { abandonFork, eraseChild } from "./fork.ts";
import { type Copy, isCopy, type Recovered, recoverApplies, withCheckout, withChild } from "./locked.ts";
import { clearCheckout, retireLocked } from "./retire.ts";

function isHalfMade({ state, mode, creator }: Child): boolean {
  return state === "forking" && mode === "worktree" && !isAlive(creator);
}

/** Its work is over, and it still has its branch or, if it was joined, its checkout. */
function awaitsRetiring({ state, agent, checkout }: Copy): boolean {
  const inUse =
    state === "forking" || state === "ready" || state === "restored" || (agent && !isSettled(agent));
  return !inUse && checkout.present && (checkout.attached || state === "joined");
}

/** Its creator may still be writing its checkout, even if it has been told to stop. */
function isBeingMade({ state, agent, creator }: Child): boolean {
  const stoppedEarly = (state === "failed" || state === "cancelled") && agent?.closed === false;
  return state === "forking" || (stoppedEarly && isAlive(creator));
}

function hasStrayFolder(copy: Copy): boolean {
  const { root, present } = copy.checkout;
  return !isBeingMade(copy) && (existsSync(parkedRoot(root)) || (!present && existsSync(root)));
}

/** Brings one child's files, branch and checkout into line with its record, as that is under the lock. */
const settle = Effect.fnUntraced(function* (child: Child) {
  if (isHalfMade(child)) {
    // A child with an agent keeps its record, since its owner is owed a result.
    yield* child.agent ? abandonFork(child) : eraseChild(child);
    return [`The interrupted fork ${child.name} was removed.`];
  }
  if (!isCopy(child) || isBeingMade(child)) return [];
  const unfinished = hasStrayFolder(child);
  if (!child.checkout.present) yield* clearCheckout(child, 0);
  else if (awaitsRetiring(child)) yield* retireLocked(child, { spares: 0 });
  for (const { repository } of child.fork.start) yield* (yield* Pool).run("tidy", repository);
  return unfinished ? [`The interrupted work on the checkout of ${child.name} was cleared away.`] : [];
});

/** One child's trouble does not keep the others from recovering. */
const settleAll = Effect.fnUntraced(function* (checkouts: readonly string[]) {
  const store = yield* Store;
  const { notes, failures } = yield* recoverApplies;
  for (const id of new Set(checkouts)) {
    if (isLocked(store.home, id)) continue;
    const child = yield* store.run("findChild", id);
    const work: Operation<string[]> = child
      ? withChild(id, (now, recovered) => Effect.map(settle(now), (more) => [...recovered, ...more]))
      : withCheckout(id, Effect.succeed);
    yield* Effect.match(work, {
      onSuccess: (said) => notes.push(...said),
      // What is missing was removed meanwhile, by another process or by the user.
      onFailure: ({ code, message }) =>
        code === "missing" || (child && failures.push(`${child.name} could not be recovered: ${message}`)),
    });
  }
  return { notes, failures };
});

/** The checkouts that a dead process was making, or had locked. */
export const interruptedCheckouts: Operation<string[]> = Effect.gen(function* () {
  const store = yield* Store;
  const halfMade = (yield* store.run("children", ["state", "forking"])).filter(isHalfMade);
  return [...halfMade.map(({ id }) => id), ...abandonedLocks(store.home)];
});

const emptyTrash: Operation<void> = Effect.gen(function* () {
  yield* (yield* Pool).run("emptyTrash", (yield* Store).home);
});

/** Clears up after dead processes. When none has died, it costs one read of the store and two of a folder. */
export const recoverCrashes: Operation<Recovered> = Effect.gen(function* () {
  const interrupted = yield* interruptedCheckouts;
  const recovered = yield* settleAll(interrupted);
  if (interrupted.length > 0) yield* Effect.ignore(emptyTrash);
  return recovered;
});

/** As `recoverCrashes`, and checks every checkout for clean-up that failed or had to wait. */
export function recover(): Operation<Recovered> {
  return Effect.gen(function* () {
    const store = yield* Store;
    const unsettled = yield* interruptedCheckouts;
    for (const entry of namesIn(checkoutsFolder(store.home))) {
      const child = yield* store.run("findChild", copyOfFolder(entry) ?? "");
      if (child && isCopy(child) && (hasStrayFolder(child) || awaitsRetiring(child)))
        unsettled.push(child.id);
    }
    const recovered = yield* settleAll(unsettled);
    yield* emptyTrash;
    return recovered;
  });
}
