import { thenCollect } from "./collect.ts";
import type { Call, Reply } from "./remote.ts";
import { runTask } from "./tasks.ts";

export default function answer(call: Call): Promise<Reply> {
  return thenCollect(() => runTask(call));
}
