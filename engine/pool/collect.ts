// A task on a large repository leaves tens of megabytes of garbage, and V8 lets that pile up several times
// over. Inside Pi it is the user's memory, so a thread collects it once it is idle.
import { getHeapStatistics, setFlagsFromString } from "node:v8";
import { runInNewContext } from "node:vm";

/** More than one task on a small repository leaves, so that those are seldom delayed. */
const GROWTH_BYTES = 32 * 1024 * 1024;
/** Long enough for the next step of the same operation to arrive first. */
const IDLE_MS = 10;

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
  if (!collectGarbage) setFlagsFromString("--expose-gc");
  (collectGarbage ??= runInNewContext("gc") as () => void)();
  least = Infinity;
}

export function thenCollect<Value>(task: () => Promise<Value>): Promise<Value> {
  clearTimeout(timer);
  least = Math.min(least, inUse());
  return task().finally(() => (timer = setTimeout(collect, IDLE_MS).unref()));
}
