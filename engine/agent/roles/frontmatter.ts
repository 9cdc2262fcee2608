// Role files are YAML, but many were written for readers that take the rest of a line as its value.
import { isScalar, LineCounter, parseDocument } from "yaml";

const BLOCK = /^\s*---[ \t]*\n(.*?)(?<=\n)---[ \t]*(?:\n|$)/s;
/** A key, the rest of its line, and the indented lines that continue it. */
const ENTRY = /^([\w-]+):([^\n]*)((?:\n+[ \t]+[^\s#][^\n]*)*)/gm;

/** The keys whose values we read as YAML. The others are prose. */
const STRUCTURED =
  /^(name|model|thinking|(deny-)?tools|skills?|spawning|auto-exit|interactive|persistent|session-mode|system-prompt|disable-model-invocation)$/;

export interface Frontmatter {
  /** The text between the fences, and the number in the file of its first line. */
  readonly header: string;
  readonly firstLine: number;
  readonly body: string;
}

export function splitFrontmatter(text: string): Frontmatter | undefined {
  const clean = text.replace(/\r\n?/g, "\n");
  const match = BLOCK.exec(clean);
  if (!match) return undefined;
  return {
    header: match[1] ?? "",
    firstLine: clean.slice(0, clean.indexOf("---")).split("\n").length + 1,
    body: clean.slice(match[0].length).trim(),
  };
}

/** Whether `value` is wholly in quotes, or the start of a block: the signs that its writer meant YAML. */
function isMarkedUp(value: string): boolean {
  if (!/^["'|>]/.test(value)) return false;
  const { errors, contents } = parseDocument(value);
  return errors.length === 0 && isScalar(contents);
}

/** Quotes prose, in which a colon or a hash is just text, and supplies the space after a key. Lines keep their numbers. */
function asYaml(header: string): string {
  return header.replace(ENTRY, (entry, key: string, first: string, rest: string) => {
    const value = first.trim();
    if (!value) return entry;
    if (STRUCTURED.test(key) || isMarkedUp(value + rest)) return `${key}: ${value}${rest}`;
    const lines = (value + rest).split("\n").map((line) => line.trim());
    return `${key}: ${JSON.stringify(lines.join(" "))}${"\n".repeat(lines.length - 1)}`;
  });
}

/** The keys and values, with every scalar as a string. Throws, naming the line, unless all of it can be read. */
export function readFields({ header, firstLine }: Frontmatter): Map<unknown, unknown> {
  const lineCounter = new LineCounter();
  const document = parseDocument(asYaml(header), { schema: "failsafe", prettyErrors: false, lineCounter });
  const [problem] = [...document.errors, ...document.warnings];
  if (problem)
    throw new Error(`line ${lineCounter.linePos(problem.pos[0]).line + firstLine - 1}: ${problem.message}`);
  const fields: unknown = document.toJS({ mapAsMap: true }) ?? new Map();
  if (!(fields instanceof Map)) throw new Error('its frontmatter must be lines of "key: value"');
  return fields;
}
