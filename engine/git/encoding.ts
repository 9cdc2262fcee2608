// The `working-tree-encoding` attribute. Like Git, it leaves the work to the system's iconv.
import { Fault } from "../fault.ts";
import { chunksOf, type Content } from "./content.ts";
import { pipeThrough, startHelper } from "./helper-process.ts";
import { pathText, type RepoPath } from "./path.ts";

const BYTE_ORDER_MARKS: Record<string, string> = {
  "16LE": "fffe",
  "16BE": "feff",
  "32LE": "fffe0000",
  "32BE": "0000feff",
};

/** `marked` is Git's own suffix, as in `UTF-16LE-BOM`. */
function unicodeForm(encoding: string): { bits?: string; order?: string; marked?: string } {
  return (
    /^UTF-?(?<bits>16|32)(?:(?<order>LE|BE)(?<marked>-BOM)?)?$/.exec(encoding.toUpperCase())?.groups ?? {}
  );
}

function iconv(path: RepoPath, content: Content, from: string, to: string): AsyncIterable<Buffer> {
  const [source = "", target = ""] = [from, to].map((name) =>
    /^latin-1$/i.test(name) ? "ISO-8859-1" : name,
  );
  const fault = (cause: string): Fault =>
    new Fault(
      "program",
      `iconv cannot convert ${pathText(path)} from ${from} to ${to}, as its working-tree-encoding asks: ${cause}`,
    );
  return pipeThrough(startHelper("/", "iconv", ["-f", source, "-t", target]), content, fault);
}

async function startOf(content: Content): Promise<string> {
  for await (const chunk of chunksOf(content)) return chunk.toString("hex", 0, 4);
  return "";
}

/** A working file's bytes as UTF-8. */
export async function* decode(path: RepoPath, content: Content, encoding: string): AsyncGenerator<Buffer> {
  const { bits, order, marked } = unicodeForm(encoding);
  if (bits && !marked) {
    const start = await startOf(content);
    const hasMark = ["LE", "BE"].some((each) => start.startsWith(BYTE_ORDER_MARKS[bits + each] as string));
    if (hasMark === Boolean(order)) {
      const advice = hasMark ? `UTF-${bits}` : `UTF-${bits}LE or UTF-${bits}BE`;
      throw new Fault(
        "invalid",
        `${pathText(path)} ${hasMark ? "has" : "lacks"} a byte order mark, so it is not ${encoding}. Set its working-tree-encoding to ${advice}.`,
      );
    }
  }
  yield* iconv(path, content, marked ? `UTF-${bits}` : encoding, "UTF-8");
}

/** A blob's UTF-8 in the working file's encoding. */
export async function* encode(path: RepoPath, content: Content, encoding: string): AsyncGenerator<Buffer> {
  const { bits, order, marked } = unicodeForm(encoding);
  if (marked) yield Buffer.from(BYTE_ORDER_MARKS[`${bits}${order}`] as string, "hex");
  yield* iconv(path, content, "UTF-8", marked ? `UTF-${bits}${order}` : encoding);
}
