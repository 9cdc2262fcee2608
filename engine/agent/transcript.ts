// Reading what a session holds.
import { createReadStream } from "node:fs";
import { open } from "node:fs/promises";
import { createInterface } from "node:readline";
import type { AssistantMessage } from "@earendil-works/pi-ai";
import type { ExtensionContext, SessionEntry } from "@earendil-works/pi-coding-agent";

const CHUNK = 256 * 1024;
/** Parsing a longer line would hold up the caller's thread. */
const MAX_ENTRY_BYTES = 2 * 1024 * 1024;

/** What a tool call is about: the argument that says the most, or else its first text. */
export function subjectOf(input: unknown): string | undefined {
  const given = (input ?? {}) as Record<string, unknown>;
  const likeliest = [given.command, given.pattern, given.path, given.name, ...Object.values(given)];
  return likeliest.find((value) => typeof value === "string")?.slice(0, 300);
}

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

function parseEntry(line: string): SessionEntry | undefined {
  try {
    return JSON.parse(line);
  } catch {
    return undefined;
  }
}

/** The entries of a session file from byte `start` on. As in Pi, a line that a crash cut short is skipped. */
export async function* readEntries(
  file: string,
  start: number,
  containing = "",
): AsyncGenerator<SessionEntry> {
  for await (const line of createInterface(createReadStream(file, { start }))) {
    const entry = line.includes(containing) && parseEntry(line);
    if (entry) yield entry;
  }
}

/**
 * The last `limit` whole lines between two offsets of a session file, oldest first, and the bytes that they
 * span. `start` is the start of a line. A line that is too long, or that a crash cut short, is `undefined`.
 */
export async function readLatest(
  file: string,
  start: number,
  end: number,
  limit: number,
): Promise<{ entries: (SessionEntry | undefined)[]; from: number; to: number }> {
  const handle = await open(file);
  const read = async (from: number, to: number): Promise<Buffer> =>
    (await handle.read(Buffer.alloc(to - from), 0, to - from, from)).buffer;
  try {
    // The offsets at which lines begin and end, newest first.
    const bounds: number[] = [];
    for (
      let to = Math.min(end, (await handle.stat()).size);
      to > start && bounds.length <= limit;
      to -= CHUNK
    ) {
      const from = Math.max(start, to - CHUNK);
      const chunk = await read(from, to);
      for (let at = chunk.lastIndexOf(10); at >= 0; at = chunk.subarray(0, at).lastIndexOf(10))
        bounds.push(from + at + 1);
    }
    const [first = start, ...ends] = [...bounds, start].slice(0, limit + 1).reverse();
    const entries: (SessionEntry | undefined)[] = [];
    let from = first;
    for (const to of ends) {
      entries.push(to - from > MAX_ENTRY_BYTES ? undefined : parseEntry((await read(from, to)).toString()));
      from = to;
    }
    return { entries, from: first, to: from };
  } finally {
    await handle.close();
  }
}
