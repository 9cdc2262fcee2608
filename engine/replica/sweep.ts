import { statSync } from "node:fs";
import * as Effect from "effect/Effect";
import type { Operation } from "../engine.ts";
import { cacheFile } from "../home.ts";
import { Store } from "../lineage/store.ts";
import { type Board, close, newBoard } from "../pool/board.ts";
import { Pool } from "../pool/pool.ts";

/** A file takes about 100 bytes of the stat cache, and 2.5 µs to check. */
const CACHE_BYTES_PER_MS = 40_000;

/** Runs a task that sweeps `root`, with other threads checking folders ahead of it. Nothing waits for them. */
export const withSweep = Effect.fnUntraced(function* <Value>(
  root: string,
  task: (board: Board) => Operation<Value>,
  included = false,
) {
  const [pool, { home }] = [yield* Pool, yield* Store];
  const request = { root, cacheFile: cacheFile(home, root), board: newBoard(), included };
  const size = statSync(request.cacheFile, { throwIfNoEntry: false })?.size ?? 0;
  pool.help("helpSweep", request, size / CACHE_BYTES_PER_MS);
  return yield* Effect.ensuring(
    task(request.board),
    Effect.sync(() => close(request.board)),
  );
});
