// One lock for each checkout: a symlink whose target names the process that holds it. A lock means nothing
// once that process has gone, so unlike a record in the store it is never synced.
import { readlinkSync, renameSync, symlinkSync, unlinkSync, watch } from "node:fs";
import { join } from "node:path";
import * as Effect from "effect/Effect";
import * as Latch from "effect/Latch";
import * as Semaphore from "effect/Semaphore";
import { type Fault, hasCode, toFault } from "../fault.ts";
import { namesIn, unlessAbsent } from "../git/files.ts";
import { isOwnerAlive, temporaryName } from "../git/temporary.ts";
import { locksFolder, privateFolder } from "../home.ts";

/** A holder that dies changes no file, so a waiter also looks again after this long. */
const RECHECK_MS = 250;
/** Ends the name of the lock that gives the right to replace a dead holder's. */
const SUCCESSOR = "+";

function holderOf(lock: string): string | undefined {
  return unlessAbsent(() => readlinkSync(lock));
}

/** False if a live process has the lock, or has just changed it. */
function take(lock: string): boolean {
  try {
    symlinkSync(temporaryName(), lock);
    return true;
  } catch (error) {
    if (!hasCode(error, "EEXIST")) throw error;
  }
  const holder = holderOf(lock);
  if (holder === undefined || isOwnerAlive(holder) || !take(lock + SUCCESSOR)) return false;
  const stillThere = holderOf(lock) === holder;
  if (stillThere) renameSync(lock + SUCCESSOR, lock);
  else unlinkSync(lock + SUCCESSOR);
  return stillThere;
}

/** Whether a live process holds a checkout's lock. */
export function isLocked(home: string, checkout: string): boolean {
  return isOwnerAlive(holderOf(join(locksFolder(home), checkout)) ?? "");
}

/** The checkouts whose lock a dead process left. */
export function abandonedLocks(home: string): string[] {
  return namesIn(locksFolder(home)).filter((checkout) => {
    const holder = checkout.endsWith(SUCCESSOR) ? undefined : holderOf(join(locksFolder(home), checkout));
    return holder !== undefined && !isOwnerAlive(holder);
  });
}

/** This process's own contenders for each lock queue here, so that only one of them watches the folder. */
const queues = new Map<string, { readonly turn: Semaphore.Semaphore; users: number }>();

function inTurn<Value, Needs>(
  lock: string,
  work: Effect.Effect<Value, Fault, Needs>,
): Effect.Effect<Value, Fault, Needs> {
  const enter = Effect.sync(() => {
    const queue = queues.get(lock) ?? { turn: Semaphore.makeUnsafe(1), users: 0 };
    queues.set(lock, queue);
    queue.users++;
    return queue;
  });
  return Effect.acquireUseRelease(
    enter,
    ({ turn }) => turn.withPermit(work),
    (queue) => Effect.sync(() => --queue.users || queues.delete(lock)),
  );
}

/**
 * Runs `work` while holding one checkout's lock, across fibers and processes. A dead holder's lock is
 * taken over. Whoever needs two takes the copy's before its target's, so no two wait on each other.
 */
export function withLock<Value, Needs>(
  home: string,
  checkout: string,
  work: Effect.Effect<Value, Fault, Needs>,
): Effect.Effect<Value, Fault, Needs> {
  const folder = locksFolder(home);
  const lock = join(folder, checkout);
  const attempt = Effect.try({ try: () => take(join(privateFolder(folder), checkout)), catch: toFault });
  const release = Effect.sync(() => unlessAbsent(() => unlinkSync(lock)));
  const holding = Effect.uninterruptibleMask((interruptible) =>
    Effect.gen(function* () {
      if (!(yield* attempt)) {
        const changed = Latch.makeUnsafe();
        const wake = (): unknown => changed.openUnsafe();
        // Where the system has no watch left to give, looking again has to do.
        const watcher = yield* Effect.orElseSucceed(
          Effect.try(() => watch(folder, { persistent: false }, wake).on("error", wake)),
          () => undefined,
        );
        yield* Effect.gen(function* () {
          while (!(yield* attempt)) {
            yield* interruptible(Effect.timeoutOption(changed.await, RECHECK_MS));
            changed.closeUnsafe();
          }
        }).pipe(Effect.ensuring(Effect.sync(() => watcher?.close())));
      }
      return yield* Effect.ensuring(interruptible(work), release);
    }),
  );
  return inTurn(lock, holding);
}
