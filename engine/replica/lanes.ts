// Spreads one sweep or one checkout over the pool.
import { availableParallelism } from "node:os";
import * as Effect from "effect/Effect";
import type { Operation } from "../engine.ts";
import { Store } from "../lineage/store.ts";
import { type Board, close, newBoard } from "../pool/board.ts";
import { Pool, POOL_THREADS } from "../pool/pool.ts";
import { cacheFile } from "../home.ts";

/** How many threads one job can keep busy. */
export const LANES = Math.min(POOL_THREADS, availableParallelism());

/** Runs a task that sweeps `root`, with other threads checking folders ahead of it. Nothing waits for them. */
export const withSweep = Effect.fnUntraced(function* <Value>(
  root: string,
  task: (board: Board) => Operation<Value>,
  included = false,
) {
  const [pool, { home }] = [yield* Pool, yield* Store];
  const board = newBoard();
  const help = Effect.ignore(
    pool.run("helpSweep", { root, cacheFile: cacheFile(home, root), board, included }),
  );
  // They start after the task has taken its thread.
  for (let lane = 1; lane < LANES; lane++) yield* Effect.forkDetach(help);
  return yield* Effect.ensuring(
    task(board),
    Effect.sync(() => close(board)),
  );
});
