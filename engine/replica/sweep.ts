import { statSync } from "node:fs";
import * as Effect from "effect/Effect";
import type { Operation } from "../engine.ts";
import { cacheFile } from "../home.ts";
import { Store } from "../lineage/store.ts";
import { type Board, close, newBoard } from "../pool/board.ts";
import { Pool } from "../pool/pool.ts";
import { LEAST_BYTES } from "../snapshot/listing.ts";

/** A file takes about 100 bytes of the stat cache, and 2.5 µs to check. */
const CACHE_BYTES_PER_MS = 40_000;

/** Runs a task that sweeps `root`, with other threads checking folders ahead of it. Nothing waits for them. */
export const withSweep = Effect.fnUntraced(function* <Value>(
  root: string,
  task: (board: Board) => Operation<Value>,
  included = false,
) {
  const [pool, { home }] = [yield* Pool, yield* Store];
  const file = cacheFile(home, root);
  const size = statSync(file, { throwIfNoEntry: false })?.size ?? 0;
  const request = { root, cacheFile: file, board: newBoard(Math.ceil(size / LEAST_BYTES)), included };
  pool.help("helpSweep", request, size / CACHE_BYTES_PER_MS);
  return yield* Effect.ensuring(
    task(request.board),
    Effect.sync(() => close(request.board)),
  );
});
