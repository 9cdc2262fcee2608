// Reading what a session holds.
import { createReadStream } from "node:fs";
import { createInterface } from "node:readline";
import type { AssistantMessage } from "@earendil-works/pi-ai";
import type { ExtensionContext, SessionEntry } from "@earendil-works/pi-coding-agent";

export function assistantIn(entry: SessionEntry): AssistantMessage | undefined {
  return entry.type === "message" && entry.message.role === "assistant" ? entry.message : undefined;
}

export function textOf(message: AssistantMessage): string {
  return message.content
    .flatMap((part) => (part.type === "text" ? part.text : []))
    .join("\n")
    .trim();
}

/** The current branch, newest first, back to but without the entry `since`. */
export function* entriesSince(ctx: ExtensionContext, since: string | undefined): Generator<SessionEntry> {
  let entry = ctx.sessionManager.getLeafEntry();
  while (entry && entry.id !== since) {
    yield entry;
    entry = entry.parentId === null ? undefined : ctx.sessionManager.getEntry(entry.parentId);
  }
}

/** The entries of a session file from byte `start` on. As in Pi, a line that a crash cut short is skipped. */
export async function* readEntries(
  file: string,
  start: number,
  containing = "",
): AsyncGenerator<SessionEntry> {
  for await (const line of createInterface(createReadStream(file, { start }))) {
    if (!line.includes(containing)) continue;
    try {
      yield JSON.parse(line);
    } catch (error) {
      if (!(error instanceof SyntaxError)) throw error;
    }
  }
}
