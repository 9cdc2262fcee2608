import { createRequire } from "node:module";
import { SHARE_ENV } from "node:worker_threads";
import * as Effect from "effect/Effect";
import type * as Scope from "effect/Scope";
import type { Piscina } from "piscina";
import { builtFile } from "../built-file.ts";
import { type Fault, toFault } from "../fault.ts";
import { type Call, fromReply, type Reply } from "./remote.ts";

/** Hands a call to a thread at once, even if the caller then blocks. */
export type Post = (call: Call) => Promise<Reply>;

export interface ThreadOptions {
  readonly worker: string;
  readonly count: number;
  /** For a caller that blocks, and so never hears that a thread is ready or free: all start with the first call, and take any number. */
  readonly eager?: boolean;
  readonly workerData?: unknown;
}

/** Idle threads end after this long, so a Pi with no copies gives their memory back. */
export const IDLE_MS = 120_000;
const LONGEST_TIMER_MS = 2 ** 31 - 1;
/** A sweep makes only short-lived garbage. V8 would let each thread's share of it grow past 100 MB. */
const YOUNG_GENERATION_MB = 12;

let keepers = 0;

/** No idle thread of this process ends during `work`. A join on new threads takes several times as long. */
export function keepingThreads(work: () => Promise<void>): Promise<void> {
  keepers++;
  return work().finally(() => keepers--);
}

function startThreads(
  { worker, count, eager, workerData }: ThreadOptions,
  onAllLost: (error: unknown) => void,
): Piscina<Call, Reply> {
  // Most commands never start a thread, and so never load the library.
  const library = createRequire(import.meta.url)("piscina") as { Piscina: typeof Piscina };
  const threads = new library.Piscina<Call, Reply>({
    filename: builtFile(worker),
    workerData,
    minThreads: eager ? count : 0,
    maxThreads: count,
    concurrentTasksPerWorker: eager ? Infinity : 1,
    idleTimeout: Infinity,
    closeTimeout: LONGEST_TIMER_MS,
    recordTiming: false,
    // Otherwise an idle thread sleeps where its timer for collecting garbage cannot run.
    atomics: "disabled",
    resourceLimits: { maxYoungGenerationSizeMb: YOUNG_GENERATION_MB },
    env: SHARE_ENV as unknown as Record<string, string>,
    execArgv: [],
  });
  // A thread that dies during a call rejects that call, and an idle one is replaced. But if none can start,
  // the calls would wait for ever.
  return threads.on("error", (error) => threads.threads.length === 0 && onAllLost(error));
}

/**
 * Threads that run a bundled worker. A call is never aborted, and closing waits for every call: a thread
 * stopped midway would leave an apply half done or the store locked.
 */
export function openThreads(options: ThreadOptions): Effect.Effect<Post, never, Scope.Scope> {
  let threads: Piscina<Call, Reply> | undefined;
  const waiting = new Set<(error: unknown) => void>();
  let idle: NodeJS.Timeout | undefined;
  const end = (): void => {
    void threads?.destroy();
    threads = undefined;
  };
  const giveUp = (error: unknown): void => {
    for (const reject of waiting) reject(error);
    end();
  };
  const endWhenIdle = (): void => {
    clearTimeout(idle);
    idle = setTimeout(() => (waiting.size + keepers > 0 ? endWhenIdle() : end()), IDLE_MS).unref();
  };
  const post: Post = (call) =>
    new Promise((resolve, reject) => {
      waiting.add(reject);
      void (threads ??= startThreads(options, giveUp))
        .run(call)
        .finally(() => {
          waiting.delete(reject);
          endWhenIdle();
        })
        .then(resolve, reject);
    });
  const close = async (): Promise<void> => {
    await threads?.close();
    clearTimeout(idle);
  };
  return Effect.acquireRelease(Effect.succeed(post), () => Effect.promise(close));
}

/** Waits for a reply, which no interruption may cut short. */
export function receive<Value>(reply: () => Promise<Reply>): Effect.Effect<Value, Fault> {
  return Effect.uninterruptible(
    Effect.tryPromise({ try: async () => fromReply<Value>(await reply()), catch: toFault }),
  );
}
