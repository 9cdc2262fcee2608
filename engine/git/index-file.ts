import { crc32 } from "node:zlib";
import { parsedFiles, stampOf } from "./files.ts";
import { expandSparse, joinSplit, tableOf } from "./index-expansion.ts";
import { checksumOf, type EntryTable, type IndexEntry, parseIndexTable } from "./index-table.ts";
import type { RepoPath } from "./path.ts";
import type { Repository } from "./repository.ts";

export { type IndexEntry, STAT_BYTES } from "./index-table.ts";

/** Git's index, with a split or sparse one read as if it were plain. Of a conflict, it gives the lowest stage. */
export interface Index {
  /** Changes whenever the file does. */
  readonly signature: string;
  /** The file's `mtimeMs`. An entry that is no older may be stale although its stat matches. */
  readonly modified: number;
  /** Every gitlink, skip-worktree and assume-unchanged entry. */
  readonly unusual: readonly IndexEntry[];
  get(path: RepoPath): IndexEntry | undefined;
  /** Whether some entry lies beneath the path. */
  hasFolder(path: RepoPath): boolean;
}

const indexes = parsedFiles<Index>();

function indexOver(table: EntryTable, signature: string, modified: number): Index {
  /** The first position whose path does not sort before `path`. */
  const seek = (path: RepoPath): number => {
    let low = 0;
    for (let high = table.count; low < high;) {
      const middle = (low + high) >>> 1;
      if (table.pathAt(middle) < path) low = middle + 1;
      else high = middle;
    }
    return low;
  };
  const pathAt = (position: number): RepoPath | undefined =>
    position < table.count ? table.pathAt(position) : undefined;
  const prefixOf = (folder: RepoPath): RepoPath => (folder === "" ? "" : `${folder}/`);
  return {
    signature,
    modified,
    unusual: table.unusual,
    get(path) {
      const position = seek(path);
      return pathAt(position) === path ? table.entryAt(position) : undefined;
    },
    hasFolder: (path) => pathAt(seek(prefixOf(path)))?.startsWith(prefixOf(path)) ?? false,
  };
}

const EMPTY = indexOver(tableOf([]), "absent", 0);

/** A repository with no index file has an empty index. */
export function readIndex({ gitDir, hash, objects }: Repository): Index {
  const path = `${gitDir}/index`;
  const index = indexes(path, (data, stats) => {
    const table = expandSparse(joinSplit(path, parseIndexTable(path, data, hash), hash), objects);
    const content = checksumOf(data, hash)?.toString("hex") ?? crc32(data);
    // The same arithmetic as Node's, so that equal times compare equal with a file's `mtimeMs`.
    const modified =
      Number(stats.mtimeNs / 1_000_000_000n) * 1000 + Number(stats.mtimeNs % 1_000_000_000n) / 1e6;
    return indexOver(table, `${stampOf(stats)}:${content}`, modified);
  });
  return index ?? EMPTY;
}
