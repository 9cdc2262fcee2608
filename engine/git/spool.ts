import { closeSync, openSync, unlinkSync, writeFileSync } from "node:fs";
import type { OpenFile } from "./byte-file.ts";
import { readAt } from "./files.ts";
import { temporaryName } from "./temporary.ts";

/** Saves a stream in a file with no name, so that neither other users nor a crash can keep it. */
export async function spool(
  folder: string,
  chunks: AsyncIterable<Buffer> | Iterable<Buffer>,
): Promise<OpenFile> {
  const path = `${folder}/${temporaryName()}`;
  let fd = openSync(path, "wx+", 0o600);
  let size = 0;
  const close = (): void => {
    closeSync(fd);
    // The number may be reused, and a late read must fail rather than see another file.
    fd = -1;
  };
  try {
    unlinkSync(path);
    for await (const chunk of chunks) {
      writeFileSync(fd, chunk);
      size += chunk.length;
    }
  } catch (error) {
    close();
    throw error;
  }
  return { path, size, read: (position, length) => readAt(fd, position, length), close };
}
