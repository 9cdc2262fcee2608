// A task on a large repository leaves tens of megabytes of garbage, and V8 lets that pile up several times
// over. Inside Pi it is the user's memory, so a thread collects it once it is idle.
import { createHash } from "node:crypto";
import { lstatSync } from "node:fs";
import { getHeapStatistics, setFlagsFromString } from "node:v8";
import { runInNewContext } from "node:vm";
import { newBoard } from "./board.ts";

/** More than one task on a small repository leaves, so that those are seldom delayed. */
const GROWTH_BYTES = 32 * 1024 * 1024;
/** Long enough for the next step of the same operation to arrive first. */
const IDLE_MS = 10;

/** V8 drops the compiled code for a kind of object once none of that kind is left, and the sweep would start cold. */
const specimens: unknown[] = [];
let collectGarbage: (() => void) | undefined;
/** The least that was in use since the last collection. */
let least = Infinity;
let timer: NodeJS.Timeout | undefined;

function inUse(): number {
  const { used_heap_size, external_memory } = getHeapStatistics();
  return used_heap_size + external_memory;
}

function collect(): void {
  if (inUse() < least + GROWTH_BYTES || process.versions.bun) return;
  if (!collectGarbage) {
    setFlagsFromString("--expose-gc");
    collectGarbage = runInNewContext("gc") as () => void;
    specimens.push(
      lstatSync("/"),
      lstatSync("/", { bigint: true }),
      createHash("sha1"),
      structuredClone(newBoard(1)),
    );
  }
  collectGarbage();
  least = Infinity;
}

export function thenCollect<Value>(task: () => Promise<Value>): Promise<Value> {
  clearTimeout(timer);
  least = Math.min(least, inUse());
  return task().finally(() => (timer = setTimeout(collect, IDLE_MS).unref()));
}
