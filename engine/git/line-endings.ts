import type { Attributes } from "./attributes.ts";
import type { Config } from "./config.ts";
import { chunksOf, type Content, sizeOf } from "./content.ts";

/** How Git treats a file's line endings. The blob always gets LF. */
export interface LineEndings {
  /** Whether Git first guesses from the content that the file is text. */
  readonly guess: boolean;
  /** Whether the working file gets CRLF. */
  readonly crlf: boolean;
}

interface Survey {
  readonly crlf: number;
  readonly loneLf: number;
  readonly binary: boolean;
}

const CR = 13;
const LF = 10;
const END_OF_FILE = 26;
/** Backspace, tab, form feed and escape count as text. */
const TEXT_CONTROLS = [8, 9, 12, 27, CR, LF];
const UNPRINTABLE = Uint8Array.from({ length: 256 }, (_, byte) =>
  byte === 127 || (byte < 32 && !TEXT_CONTROLS.includes(byte)) ? 1 : 0,
);

export function lineEndingsFor(config: Config, attributes: Attributes): LineEndings | undefined {
  // `crlf` is the old name of `text`.
  const text = [attributes.get("text"), attributes.get("crlf")].find(
    (value) => typeof value === "boolean" || value === "auto" || value === "input",
  );
  if (text === false) return undefined;
  const eol = attributes.get("eol");
  if (eol === "lf" || eol === "crlf") return { guess: text === "auto", crlf: eol === "crlf" };
  if (text === "input") return { guess: false, crlf: false };
  const input = config.get("core.autocrlf")?.toLowerCase() === "input";
  const autocrlf = !input && config.flag("core.autocrlf", false);
  if (text === undefined && !input && !autocrlf) return undefined;
  return {
    guess: text !== true,
    crlf: autocrlf || (!input && config.get("core.eol")?.toLowerCase() === "crlf"),
  };
}

async function survey(content: Content): Promise<Survey> {
  const counts = { cr: 0, lf: 0, crlf: 0, unprintable: 0, last: 0 };
  const count = (chunk: Buffer): void => {
    let { cr, lf, crlf, unprintable, last } = counts;
    for (let at = 0; at < chunk.length; at++) {
      const byte = chunk[at] as number;
      if (byte === LF) {
        lf++;
        if (last === CR) crlf++;
      } else if (byte === CR) cr++;
      else unprintable += UNPRINTABLE[byte] as number;
      last = byte;
    }
    Object.assign(counts, { cr, lf, crlf, unprintable, last });
  };
  let nul = false;
  for await (const chunk of chunksOf(content)) {
    nul ||= chunk.includes(0);
    count(chunk);
  }
  const { cr, lf, crlf, unprintable, last } = counts;
  const printable = sizeOf(content) - cr - lf - unprintable;
  const noisy = unprintable - (last === END_OF_FILE ? 1 : 0) > Math.floor(printable / 128);
  return { crlf, loneLf: lf - crlf, binary: nul || cr > crlf || noisy };
}

/** Writes `ending` in place of each LF or CRLF. */
async function* rewrite(content: Content, ending: "lf" | "crlf"): AsyncGenerator<Buffer> {
  const crlf = ending === "crlf";
  /** A CR is written only once the next byte, which may be in the next chunk, shows that it stands alone. */
  let heldCr = false;
  const convert = (chunk: Buffer): Buffer => {
    const output = Buffer.allocUnsafe((crlf ? 2 : 1) * chunk.length + 1);
    let held = heldCr;
    let end = 0;
    for (let at = 0; at < chunk.length; at++) {
      const byte = chunk[at] as number;
      if (byte === LF ? crlf : held) output[end++] = CR;
      held = byte === CR;
      if (!held) output[end++] = byte;
    }
    heldCr = held;
    return output.subarray(0, end);
  };
  for await (const chunk of chunksOf(content)) yield convert(chunk);
  if (heldCr) yield Buffer.of(CR);
}

/** The bytes for the blob, or `undefined` if they are unchanged. `stored` gives the blob in the index. */
export async function cleanLineEndings(
  { guess }: LineEndings,
  content: Content,
  stored: () => Content | undefined,
): Promise<AsyncIterable<Buffer> | undefined> {
  if (Buffer.isBuffer(content) && !content.includes(CR)) return undefined;
  const found = await survey(content);
  if (found.crlf === 0 || (guess && found.binary)) return undefined;
  // A guess never normalises a text that was committed with CRLF.
  const blob = guess ? stored() : undefined;
  const committed = blob && (await survey(blob));
  if (committed && committed.crlf > 0 && !committed.binary) return undefined;
  return rewrite(content, "lf");
}

/** The bytes for the working file, or `undefined` if they are unchanged. */
export async function smudgeLineEndings(
  { guess, crlf }: LineEndings,
  content: Content,
): Promise<AsyncIterable<Buffer> | undefined> {
  if (!crlf) return undefined;
  const found = await survey(content);
  if (found.loneLf === 0 || (guess && (found.binary || found.crlf > 0))) return undefined;
  return rewrite(content, "crlf");
}
