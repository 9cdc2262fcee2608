import { availableParallelism } from "node:os";
import * as Context from "effect/Context";
import * as Effect from "effect/Effect";
import * as Layer from "effect/Layer";
import * as Semaphore from "effect/Semaphore";
import type { Fault } from "../fault.ts";
import { toFailure } from "./remote.ts";
import type { Tasks } from "./tasks.ts";
import { openThreads, type Post, receive } from "./threads.ts";

/** How many threads one job can keep busy. More than four gain little. */
const LANES = Math.min(4, availableParallelism());
const WORKER = "pool-worker.js";
/** What it costs to get help from a running thread, and from one that has yet to start. */
const WAKE_MS = 1;
const START_MS = 50;

type Input<Name extends keyof Tasks> = Parameters<Tasks[Name]>[0];

/** Where all work on repositories and working files runs. */
export class Pool extends Context.Service<
  Pool,
  {
    run<Name extends keyof Tasks>(
      name: Name,
      input: Input<Name>,
    ): Effect.Effect<Awaited<ReturnType<Tasks[Name]>>, Fault>;
    /**
     * Starts a task on the idle cores, if a job of about `workMs` is worth it, for the job that the caller
     * runs next. The result waits for those tasks.
     */
    help<Name extends keyof Tasks>(
      name: Name,
      input: Input<Name>,
      workMs: number,
    ): Effect.Effect<void, Fault>;
  }
>()("pi-replicate/Pool") {}

/** Other work waits on these: they are short, or hold the lock of a checkout that many copies join. */
const URGENT: ReadonlySet<keyof Tasks> = new Set(["locate", "joinFiles", "undoFiles", "endJournal"]);

function makePool(run: Post, helpers: Post, costMs: number): Pool["Service"] {
  // Two at least, so that one long checkout does not hold up a snapshot.
  const lanes = Semaphore.makeUnsafe(Math.max(2, LANES));
  let active = 0;
  const counted =
    (post: Post): Post =>
    (call) => {
      active++;
      return post(call).finally(() => active--);
    };
  return {
    run(name, input) {
      const task = receive<never>(() => counted(run)({ name, input }));
      return URGENT.has(name) ? task : Effect.uninterruptible(lanes.withPermit(task));
    },
    help(name, input, workMs) {
      const idle = workMs > costMs ? Math.max(LANES - 1 - active, 0) : 0;
      const replies = Promise.all(
        Array.from({ length: idle }, () => helpers({ name, input }).catch(toFailure)),
      );
      return receive(async () => (await replies).find((reply) => "code" in reply) ?? { value: undefined });
    },
  };
}

/** It has one thread more than the lanes take, for urgent tasks. */
export const threadedPool: Layer.Layer<Pool> = Layer.effect(
  Pool,
  Effect.map(openThreads({ worker: WORKER, count: Math.max(2, LANES) + 1 }), (post) =>
    // Helpers queue behind their job, which so keeps the thread that has its caches.
    makePool(post, (call) => Promise.resolve(call).then(post), WAKE_MS),
  ),
);

/** Runs tasks on the caller's thread. Most commands are over before another thread could start. */
export const directPool: Layer.Layer<Pool> = Layer.effect(
  Pool,
  Effect.gen(function* () {
    const helpers = yield* openThreads({ worker: WORKER, count: LANES - 1, eager: true });
    return makePool((yield* Effect.promise(() => import("./tasks.ts"))).runTask, helpers, START_MS);
  }),
);
