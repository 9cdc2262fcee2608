// A child's session file: the parent's conversation or none, and then the child's name.
import { randomBytes, randomUUID } from "node:crypto";
import { open } from "node:fs/promises";
import type { ExtensionContext, SessionEntry } from "@earendil-works/pi-coding-agent";
import { assistantIn } from "./transcript.ts";

/** Text is encoded and written in slices of about this length, so that Pi's thread is never held. */
const SLICE = 256 * 1024;

/** The same words for every sibling, so that they share a cached prefix beyond the parent's. */
const NOT_RUN = "This call belongs to the original agent, which has its result. Do not repeat it.";

export interface Conversation {
  readonly entries: readonly SessionEntry[];
  /** A prompt that an extension forced on the present run. The entries do not record it. */
  readonly forcedPrompt: string | undefined;
}

/** Where a child's own entries begin. */
export interface Boundary {
  readonly session: string;
  readonly entry: string;
  readonly byte: number;
}

/** The prompt as the session records it, by section. */
export function promptSections(ctx: ExtensionContext): Record<string, string> {
  const sections: Record<string, string> = {};
  for (const message of ctx.sessionManager.buildSessionProjection().messages) {
    for (const [name, text] of Object.entries((message.role === "system" && message.sections) || {})) {
      if (text === null) delete sections[name];
      else sections[name] = text;
    }
  }
  return sections;
}

function forcedPrompt(ctx: ExtensionContext): string | undefined {
  if (ctx.isIdle()) return undefined;
  const prompt = ctx.getSystemPrompt();
  const sections = Object.values(promptSections(ctx));
  const recorded =
    prompt.length === sections.join("\n\n").length && sections.every((s) => prompt.includes(s));
  return recorded ? undefined : prompt;
}

/** The conversation as it stands. Pi never changes an entry once it is added, so later turns cannot reach it. */
export function captureConversation(ctx: ExtensionContext): Conversation {
  return { entries: ctx.sessionManager.getBranch(), forcedPrompt: forcedPrompt(ctx) };
}

/** A result for each call that is still open, so that none runs twice. */
function closeCalls(entries: readonly SessionEntry[]): object[] {
  const at = entries.findLastIndex(assistantIn);
  const message = entries[at] && assistantIn(entries[at]);
  // Pi leaves a failed answer out of its requests, and a result without its call would be refused.
  if (!message || message.stopReason === "error" || message.stopReason === "aborted") return [];
  const later = entries.slice(at + 1).flatMap((entry) => (entry.type === "message" ? entry.message : []));
  if (later.some(({ role }) => role === "user")) return [];
  return message.content
    .filter((part) => part.type === "toolCall")
    .filter(({ id }) => !later.some((other) => other.role === "toolResult" && other.toolCallId === id))
    .map(({ id, name }) => ({
      type: "message",
      message: {
        role: "toolResult",
        toolCallId: id,
        toolName: name,
        content: [{ type: "text", text: NOT_RUN }],
        isError: false,
        timestamp: Date.now(),
      },
    }));
}

export async function writeSession(
  path: string,
  entries: readonly SessionEntry[],
  about: { cwd: string; title: string; parentSession: string | undefined; note?: string },
): Promise<Boundary> {
  const { cwd, title, parentSession, note } = about;
  const notes = note
    ? [{ type: "custom_message", customType: "replicate_note", content: note, display: true }]
    : [];
  const timestamp = new Date().toISOString();
  const header = { type: "session", version: 3, id: randomUUID(), timestamp, cwd, parentSession };
  let leaf = entries.at(-1)?.id ?? null;
  const added = [...closeCalls(entries), ...notes, { type: "session_info", name: title }].map((entry) => {
    const parentId = leaf;
    leaf = randomBytes(8).toString("hex");
    return { ...entry, id: leaf, parentId, timestamp };
  });
  const file = await open(path, "ax", 0o600);
  try {
    let slice = "";
    for (const entry of [header, ...entries, ...added]) {
      slice += `${JSON.stringify(entry)}\n`;
      if (slice.length < SLICE) continue;
      await file.appendFile(slice);
      slice = "";
    }
    await file.appendFile(slice);
    return { session: header.id, entry: leaf as string, byte: (await file.stat()).size };
  } finally {
    await file.close();
  }
}
