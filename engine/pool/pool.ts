import { availableParallelism } from "node:os";
import * as Context from "effect/Context";
import * as Effect from "effect/Effect";
import * as Layer from "effect/Layer";
import type { Fault } from "../fault.ts";
import type { Tasks } from "./tasks.ts";
import { openThreads } from "./threads.ts";

/** Two at least, so that one long checkout does not hold up a join; more than four gain little. */
export const POOL_THREADS = Math.max(2, Math.min(4, availableParallelism()));

/** The threads that do all work on repositories and working files. */
export class Pool extends Context.Service<
  Pool,
  {
    run<Name extends keyof Tasks>(
      name: Name,
      input: Parameters<Tasks[Name]>[0],
    ): Effect.Effect<Awaited<ReturnType<Tasks[Name]>>, Fault>;
  }
>()("pi-replicate/Pool") {}

export const threadedPool: Layer.Layer<Pool> = Layer.effect(
  Pool,
  Effect.map(openThreads("pool-worker.js", POOL_THREADS), (send) =>
    Pool.of({ run: (name, input) => send({ name, input }) }),
  ),
);
