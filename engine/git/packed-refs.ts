// The `packed-refs` file is searched as bytes, because it may hold a million refs that we never need.
import { renameSync } from "node:fs";
import { damaged, parsedFiles, syncFolder } from "./files.ts";
import type { Oid } from "./object.ts";
import { withLock, withTemporary } from "./ref-lock.ts";
import type { RefHome } from "./ref-store.ts";

interface PackedRef {
  readonly name: string;
  readonly id: Oid;
  /** The byte range of its line. */
  readonly start: number;
  readonly end: number;
}

const NEWLINE = 10;
const files = parsedFiles<Buffer>();

function load({ commonDir }: RefHome): Buffer {
  const path = `${commonDir}/packed-refs`;
  const check = (data: Buffer): Buffer => {
    if (data.length > 0 && data.at(-1) !== NEWLINE) throw damaged(path, "it is cut short");
    return data;
  };
  return files(path, check) ?? Buffer.alloc(0);
}

/** The refs whose names start with `prefix`. A newline after a name finds that name alone. */
export function* packedRefs(
  repo: RefHome,
  prefix: string,
  data = load(repo),
): Generator<PackedRef, undefined> {
  const needle = Buffer.from(` ${prefix}`);
  for (let at = data.indexOf(needle); at !== -1; at = data.indexOf(needle, at + 1)) {
    const start = data.lastIndexOf(NEWLINE, at) + 1;
    const end = data.indexOf(NEWLINE, at) + 1;
    const id = data.toString("latin1", start, at);
    if (id.startsWith("#")) continue;
    if (id.length !== 2 * repo.hash.bytes || !/^[0-9a-f]+$/.test(id)) {
      throw damaged(`${repo.commonDir}/packed-refs`, `the line at byte ${start} has no object id`);
    }
    yield { name: data.toString("utf8", at + 1, end - 1), id, start, end };
  }
}

/**
 * Removes a ref from the file, then runs `removeLoose`. The lock is held throughout even if the ref is
 * not packed, or else a running `git pack-refs` could bring it back.
 */
export function removePackedRef(repo: RefHome, name: string, removeLoose: () => void): void {
  const path = `${repo.commonDir}/packed-refs`;
  withLock(repo, path, "", () => {
    const data = load(repo);
    const ref = packedRefs(repo, `${name}\n`, data).next().value;
    if (ref) {
      // A line that starts with a caret belongs to the tag above it.
      const end = data[ref.end] === 0x5e ? data.indexOf(NEWLINE, ref.end) + 1 : ref.end;
      const rest = Buffer.concat([data.subarray(0, ref.start), data.subarray(end)]);
      withTemporary(repo, rest, (temporary) => renameSync(temporary, path));
      syncFolder(repo.commonDir);
    }
    removeLoose();
  });
}
