// A copy's own part of its session. Only the newest entries are read, and older ones as the user scrolls to them.
import type { SessionEntry, Theme } from "@earendil-works/pi-coding-agent";
import type { Brief } from "../../../engine/agent/brief.ts";
import { childFile, readIfWritten } from "../../../engine/agent/files.ts";
import { readLatest, subjectOf } from "../../../engine/agent/transcript.ts";
import { counted } from "../../../engine/text.ts";
import { RESULT_MESSAGE } from "../tool.ts";
import { resultHeadline } from "./cards.ts";
import { bounded, codeLine, drawn, oneLine, painted, paragraph, prose } from "./lines.ts";
import type { Blocks } from "./pager.ts";

const PAGE = 100;
const OUTPUT_LINES = 4;

type Draw = (width: number) => string[];
type Content = string | readonly { readonly type: string; readonly text?: string }[];

function contentText(content: Content): string {
  const text =
    typeof content === "string" ? content : content.map((part) => part.text ?? `[${part.type}]`).join("\n");
  return text.trim();
}

function quoted(theme: Theme, text: string): Draw {
  return (width) => ["", ...paragraph(text, width - 2).map((line) => `${theme.fg("accent", "▌")} ${line}`)];
}

/** A command's last lines say the most, and any other tool's first. */
function output(theme: Theme, text: string, fromEnd: boolean, failed: boolean): Draw {
  const all = text.split("\n");
  const lines = (fromEnd ? all.slice(-OUTPUT_LINES) : all.slice(0, OUTPUT_LINES)).map(codeLine);
  const more = all.length > lines.length ? [`… ${counted(all.length - lines.length, "more line")}`] : [];
  const shown = fromEnd ? [...more, ...lines] : [...lines, ...more];
  return () => painted(theme, failed ? "error" : "dim", shown).map((line) => `  ${line}`);
}

function drawsOf(theme: Theme, entry: SessionEntry, assignment: string, task: string): Draw[] {
  const note = (text: string, color: "dim" | "error" = "dim"): Draw[] => {
    const kept = bounded(text, 2000);
    return [(width) => ["", ...painted(theme, color, paragraph(kept, width))]];
  };
  if (entry.type === "compaction") return note("Its context was compacted.");
  if (entry.type === "custom_message") {
    if (entry.customType === RESULT_MESSAGE)
      return [(width) => ["", resultHeadline(theme, entry.details as never, width)]];
    return entry.display ? note(contentText(entry.content)) : [];
  }
  if (entry.type !== "message") return [];
  const { message } = entry;
  if (message.role === "user") {
    const text = contentText(message.content);
    return [quoted(theme, text === assignment.trim() ? task : text)];
  }
  if (message.role === "toolResult")
    return [output(theme, contentText(message.content), message.toolName === "bash", message.isError)];
  if (message.role !== "assistant") return [];
  const parts = message.content.flatMap((part): Draw[] => {
    if (part.type === "thinking")
      return part.thinking.trim() ? [() => ["", theme.italic(theme.fg("dim", oneLine(part.thinking)))]] : [];
    if (part.type === "text") return part.text.trim() ? [(width) => ["", ...prose(part.text, width)]] : [];
    const subject = oneLine(subjectOf(part.arguments) ?? "");
    return [
      () => ["", `${theme.fg("toolTitle", theme.bold(oneLine(part.name)))} ${theme.fg("accent", subject)}`],
    ];
  });
  return [...parts, ...(message.errorMessage ? note(message.errorMessage, "error") : [])];
}

export class TranscriptBlocks implements Blocks {
  first = 0;
  readonly #theme: Theme;
  readonly #folder: string;
  readonly #task: string;
  #blocks: ReturnType<typeof drawn>[] = [];
  #brief: Brief | undefined;
  /** The bytes of the session that `#blocks` show. */
  #from = 0;
  #to = 0;
  #reading = false;
  /** Closes the transcript: what the copy does now, or how it ended. */
  ending: Draw = () => [""];

  constructor(theme: Theme, folder: string, task: string) {
    this.#theme = theme;
    this.#folder = folder;
    this.#task = task;
  }

  get end(): number {
    return this.first + this.#blocks.length + 1;
  }

  get hasEarlier(): boolean {
    return this.#brief !== undefined && this.#from > this.#brief.boundary.byte;
  }

  lines(index: number, width: number): readonly string[] {
    return this.#blocks[index - this.first]?.render(width) ?? this.ending(width);
  }

  invalidate(): void {
    for (const block of this.#blocks) block.invalidate();
  }

  /** Reads what has been added. If that is more than a page, it starts afresh from the newest. */
  readNew(): Promise<void> {
    return this.#read(async (brief) => {
      const after = Math.max(this.#to, brief.boundary.byte);
      const { blocks, from, to } = await this.#page(brief, after, Infinity);
      if (from > this.#to) [this.first, this.#blocks, this.#from] = [this.end - 1, [], from];
      this.#blocks.push(...blocks);
      this.#to = to;
    });
  }

  readEarlier(): Promise<void> {
    return this.#read(async (brief) => {
      const { blocks, from } = await this.#page(brief, brief.boundary.byte, this.#from);
      this.#blocks.unshift(...blocks);
      this.first -= blocks.length;
      this.#from = from;
    });
  }

  async #read(step: (brief: Brief) => Promise<void>): Promise<void> {
    // A copy has no brief until its checkout is ready, or once it has been pruned.
    this.#brief ??= readIfWritten(childFile(this.#folder, "brief"));
    if (this.#reading || !this.#brief) return;
    this.#reading = true;
    await step(this.#brief).finally(() => (this.#reading = false));
  }

  async #page(
    { assignment }: Brief,
    start: number,
    end: number,
  ): Promise<{ blocks: ReturnType<typeof drawn>[]; from: number; to: number }> {
    const { entries, from, to } = await readLatest(childFile(this.#folder, "session"), start, end, PAGE);
    const draws = entries.flatMap((entry): Draw[] =>
      entry
        ? drawsOf(this.#theme, entry, assignment, this.#task)
        : [() => ["", this.#theme.fg("dim", "(an entry too large to show)")]],
    );
    return { blocks: draws.map(drawn), from, to };
  }
}
