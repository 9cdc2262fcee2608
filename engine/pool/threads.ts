import { SHARE_ENV } from "node:worker_threads";
import * as Effect from "effect/Effect";
import type * as Scope from "effect/Scope";
import { Piscina } from "piscina";
import { builtFile } from "../built-file.ts";
import { type Fault, toFault } from "../fault.ts";
import { type Call, fromReply, type Reply } from "./remote.ts";

export type Send = <Value>(call: Call) => Effect.Effect<Value, Fault>;

/** Idle threads end after this long, so a quiet Pi gives their memory back. */
const IDLE_MS = 120_000;
const LONGEST_TIMER_MS = 2 ** 31 - 1;

/**
 * Up to `count` threads that run a bundled worker, started on demand. A call is never aborted, and
 * closing waits for every call: a thread stopped midway would leave an apply half done or the store locked.
 */
export const openThreads = Effect.fnUntraced(function* (
  worker: string,
  count: number,
  workerData?: unknown,
): Effect.fn.Return<Send, never, Scope.Scope> {
  const threads = yield* Effect.acquireRelease(
    Effect.sync(() =>
      new Piscina<Call, Reply>({
        filename: builtFile(worker),
        workerData,
        minThreads: 0,
        maxThreads: count,
        idleTimeout: IDLE_MS,
        closeTimeout: LONGEST_TIMER_MS,
        recordTiming: false,
        env: SHARE_ENV as unknown as Record<string, string>,
        execArgv: [],
      })
        // A thread that dies during a call rejects that call; an idle one is simply replaced.
        .on("error", () => {}),
    ),
    (threads) => Effect.promise(() => threads.close()),
  );
  return <Value>(call: Call) =>
    Effect.uninterruptible(
      Effect.tryPromise({ try: async () => fromReply<Value>(await threads.run(call)), catch: toFault }),
    );
});
