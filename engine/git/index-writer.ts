import { createHash } from "node:crypto";
import { copyWords, putText, viewOf } from "./bytes.ts";
import { ExtendedFlag, Flag, INDEX_HEADER_BYTES, MODE_AT, paddedLength, STAT_BYTES } from "./index-table.ts";
import type { HashFormat, Oid } from "./object.ts";
import { nameOf, type RepoPath } from "./path.ts";

/** A folder's tree, which spares Git from hashing it again. */
export interface CachedTree {
  readonly path: RepoPath;
  readonly id: Oid;
  /** The index entries beneath it, at any depth. A negative count marks the tree as unknown. */
  readonly entries: number;
  /** The folders directly in it. */
  readonly subtrees: number;
}

export interface IndexWriter {
  /** Call in index order. `folder` is empty or ends in a slash. The stat block and the raw id are copied out of `source`. */
  add(
    folder: RepoPath,
    name: RepoPath,
    mode: number,
    source: DataView,
    statAt: number,
    idAt: number,
    flags?: { skipWorktree?: boolean; assumeUnchanged?: boolean },
  ): void;
  /** `trees` lists each folder before those in it, starting with the root. */
  finish(trees?: readonly CachedTree[]): Buffer;
}

/** Builds a plain index: version 2, or 3 if an entry is skip-worktree. It starts in `memory`, and may outgrow it. */
export function indexWriter(hash: HashFormat, memory: Buffer = Buffer.alloc(0)): IndexWriter {
  // Zero-filled, which supplies the padding.
  let data = memory.fill(0);
  let view = viewOf(data);
  let end = INDEX_HEADER_BYTES;
  let count = 0;
  let version = 2;

  /** Extends the file by `length` bytes, and returns where they start. */
  const reserve = (length: number): number => {
    if (end + length > data.length) {
      const larger = Buffer.alloc(2 * (end + length));
      data.copy(larger, 0, 0, end);
      data = larger;
      view = viewOf(data);
    }
    return (end += length) - length;
  };
  const append = (text: string, encoding: "latin1" | "hex"): void => {
    const at = reserve(Buffer.byteLength(text, encoding));
    data.write(text, at, encoding);
  };

  return {
    add(folder, name, mode, source, statAt, idAt, flags) {
      const flagsAt = STAT_BYTES + hash.bytes;
      const nameAt = flagsAt + (flags?.skipWorktree ? 4 : 2);
      const length = folder.length + name.length;
      const at = reserve(paddedLength(nameAt + length));
      copyWords(source, statAt, view, at, STAT_BYTES);
      copyWords(source, idAt, view, at + STAT_BYTES, hash.bytes);
      putText(name, data, putText(folder, data, at + nameAt));
      view.setUint32(at + MODE_AT, mode);
      let bits = Math.min(length, Flag.length) | (flags?.assumeUnchanged ? Flag.assumeUnchanged : 0);
      if (flags?.skipWorktree) {
        version = 3;
        bits |= Flag.extended;
        view.setUint16(at + flagsAt + 2, ExtendedFlag.skipWorktree);
      }
      view.setUint16(at + flagsAt, bits);
      count++;
    },
    finish(trees = []) {
      if (trees.length > 0) {
        append("TREE", "latin1");
        const lengthAt = reserve(4);
        for (const { path, id, entries, subtrees } of trees) {
          append(`${nameOf(path)}\0${entries} ${subtrees}\n`, "latin1");
          if (entries >= 0) append(id, "hex");
        }
        data.writeUInt32BE(end - lengthAt - 4, lengthAt);
      }
      data.write("DIRC", 0, "latin1");
      data.writeUInt32BE(version, 4);
      data.writeUInt32BE(count, 8);
      append(createHash(hash.name).update(data.subarray(0, end)).digest("hex"), "hex");
      return data.subarray(0, end);
    },
  };
}
