// A task on a large repository leaves tens of megabytes of garbage, and V8 lets that pile up several times
// over. Inside Pi it is the user's memory, so a thread collects it once it is idle.
import { getHeapStatistics, setFlagsFromString } from "node:v8";
import { runInNewContext } from "node:vm";

/** No small repository reaches this. */
const THRESHOLD_BYTES = 48 * 1024 * 1024;
/** Long enough for the next step of the same operation to arrive first. */
const IDLE_MS = 10;

let collectGarbage: (() => void) | undefined;
let timer: NodeJS.Timeout | undefined;

function collect(): void {
  const { used_heap_size, external_memory } = getHeapStatistics();
  if (used_heap_size + external_memory < THRESHOLD_BYTES || process.versions.bun) return;
  if (!collectGarbage) setFlagsFromString("--expose-gc");
  (collectGarbage ??= runInNewContext("gc") as () => void)();
}

export function thenCollect<Value>(task: () => Promise<Value>): Promise<Value> {
  clearTimeout(timer);
  return task().finally(() => (timer = setTimeout(collect, IDLE_MS).unref()));
}
