// The `ident` attribute: `$Id$` in a blob is `$Id: <the blob's id> $` in the working file.
import { Fault } from "../fault.ts";
import { chunksOf, type Content, LARGE_FILE_BYTES } from "./content.ts";
import type { Oid } from "./object.ts";
import { pathText, type RepoPath } from "./path.ts";

/** A keyword never spans lines, so only the end of a chunk's last line has to wait for the next chunk. */
async function* replaceKeywords(
  path: RepoPath,
  content: Content,
  keyword: RegExp,
  replacement: string,
): AsyncGenerator<Buffer> {
  const replaced = (text: string): Buffer =>
    Buffer.from(
      text.replace(keyword, () => replacement),
      "latin1",
    );
  let carried = "";
  for await (const chunk of chunksOf(content)) {
    if (carried.length > LARGE_FILE_BYTES) {
      throw new Fault(
        "limit",
        `${pathText(path)} has an $Id$ on a line of over ${LARGE_FILE_BYTES} bytes. Unset its ident attribute.`,
      );
    }
    const text = carried + chunk.toString("latin1");
    const lastLine = text.lastIndexOf("\n") + 1;
    const open = text.slice(lastLine).search(/\$(Id|I?$)/);
    carried = open === -1 ? "" : text.slice(lastLine + open);
    yield replaced(text.slice(0, text.length - carried.length));
  }
  yield replaced(carried);
}

export function cleanIdent(path: RepoPath, content: Content): AsyncIterable<Buffer> {
  return replaceKeywords(path, content, /\$Id:[^$\n]*\$/g, "$Id$");
}

/** A keyword with spaces inside belongs to another version control system, and stays. */
export function smudgeIdent(path: RepoPath, content: Content, id: Oid): AsyncIterable<Buffer> {
  return replaceKeywords(path, content, /\$Id(?::(?:[^$\n][^$\n ]* ?)?)?\$/g, `$Id: ${id} $`);
}
