import * as Effect from "effect/Effect";
import * as Latch from "effect/Latch";
import * as Semaphore from "effect/Semaphore";
import type { Fault } from "../fault.ts";
import { thisProcess } from "../platform/process.ts";
import { Store } from "./store.ts";

/** A holder that dies rings no bell, so a waiter also looks again after this long. */
const RECHECK_MS = 250;

/** This process's own contenders for each lock queue here, so that only one of them watches the store. */
const queues = new Map<string, { readonly turn: Semaphore.Semaphore; users: number }>();

function inTurn<Value, Needs>(
  checkout: string,
  work: Effect.Effect<Value, Fault, Needs>,
): Effect.Effect<Value, Fault, Needs> {
  const enter = Effect.sync(() => {
    const queue = queues.get(checkout) ?? { turn: Semaphore.makeUnsafe(1), users: 0 };
    queues.set(checkout, queue);
    queue.users++;
    return queue;
  });
  return Effect.acquireUseRelease(
    enter,
    ({ turn }) => turn.withPermit(work),
    (queue) => Effect.sync(() => --queue.users || queues.delete(checkout)),
  );
}

/**
 * Runs `work` while holding one checkout's lock, across fibers and processes. A dead holder's lock is
 * taken over. Whoever needs two takes the copy's before its target's, so no two wait on each other.
 */
export function withLock<Value, Needs>(
  checkout: string,
  work: Effect.Effect<Value, Fault, Needs>,
): Effect.Effect<Value, Fault, Needs | Store> {
  const lock = { checkout, holder: thisProcess() };
  const holding = Effect.uninterruptibleMask((interruptible) =>
    Effect.gen(function* () {
      const store = yield* Store;
      if (yield* store.run("lock", lock)) {
        const changed = Latch.makeUnsafe();
        const stop = store.watch(() => changed.openUnsafe());
        yield* Effect.gen(function* () {
          while ((yield* store.run("holder", checkout)) || (yield* store.run("lock", lock))) {
            yield* interruptible(Effect.timeoutOption(changed.await, RECHECK_MS));
            changed.closeUnsafe();
          }
        }).pipe(Effect.ensuring(Effect.sync(stop)));
      }
      // A full disk can refuse the release. The lock ends with this process, but that may live for days.
      const release: Effect.Effect<void> = Effect.catch(store.run("unlock", lock), () =>
        Effect.sync(() => void setTimeout(() => Effect.runFork(release), RECHECK_MS).unref()),
      );
      return yield* Effect.ensuring(interruptible(work), release);
    }),
  );
  return inTurn(checkout, holding);
}
