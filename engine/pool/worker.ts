import { type Call, type Reply, toReply } from "./remote.ts";
import { tasks } from "./tasks.ts";

export default function answer({ name, input }: Call): Promise<Reply> {
  return toReply(() => (tasks as Record<string, (input: never) => unknown>)[name]?.(input as never));
}
