// The ignored files that a copy made. No join carries them, so they are named, and the small ones kept.
import { type BigIntStats, copyFileSync, mkdirSync } from "node:fs";
import { join } from "node:path";
import { hasCode } from "../fault.ts";
import { childPath, folderOf, foldersAbove, onDisk, pathText, type RepoPath } from "../git/path.ts";
import { childFolder } from "../home.ts";
import { readNames } from "../platform/file-system.ts";
import { inspect } from "../snapshot/stat.ts";

const MAX_FILE_BYTES = 1024 * 1024;
const MAX_TOTAL_BYTES = 16 * 1024 * 1024;
/** A folder with more entries than this is taken for build output, and none of it is kept. */
const MAX_FOLDER_ENTRIES = 200;
const MAX_KEPT_FILES = 1000;
const NAMED = 10;

export interface LeftoversRequest {
  readonly home: string;
  readonly id: string;
  readonly root: string;
  readonly ignored: readonly RepoPath[];
  readonly included: readonly RepoPath[];
}

export function leftoversFolder(home: string, id: string): string {
  return join(childFolder(home, id), "ignored");
}

/** Returns a sentence for the result, if there are any. */
export function keepLeftovers({ home, id, root, ignored, included }: LeftoversRequest): string | undefined {
  const given = new Set(included);
  const aboveGiven = new Set(included.flatMap(foldersAbove));
  const forkedAt = inspect(`${root}/.git`)?.ctimeNs ?? 0n;
  const made: [RepoPath, BigIntStats][] = [];
  const sort = (path: RepoPath): void => {
    const stats = inspect(onDisk(root, path));
    if (stats?.isDirectory() && aboveGiven.has(path))
      for (const name of readNames(onDisk(root, path))) sort(childPath(path, name));
    // Of what the copy was given, only a file that it edited counts.
    else if (stats && (!given.has(path) || (stats.isFile() && stats.ctimeNs > forkedAt)))
      made.push([path, stats]);
  };
  ignored.forEach(sort);
  if (made.length === 0) return undefined;

  const filesIn = (top: [RepoPath, BigIntStats]): [RepoPath, BigIntStats][] => {
    const found = [top];
    for (const [path, stats] of found) {
      const names = stats.isDirectory() ? readNames(onDisk(root, path)) : [];
      if (found.length + names.length > MAX_FOLDER_ENTRIES) return [];
      for (const name of names) {
        const inner = inspect(onDisk(root, childPath(path, name)));
        if (inner) found.push([childPath(path, name), inner]);
      }
    }
    return found.filter(([, stats]) => stats.isFile() && stats.size <= MAX_FILE_BYTES);
  };

  const folder = leftoversFolder(home, id);
  let [count, bytes] = [0, 0];
  for (const top of made.toSorted(([a], [b]) => a.split("/").length - b.split("/").length)) {
    try {
      for (const [path, { size }] of count < MAX_KEPT_FILES ? filesIn(top) : []) {
        if (bytes + Number(size) > MAX_TOTAL_BYTES) continue;
        mkdirSync(onDisk(folder, folderOf(path)), { recursive: true, mode: 0o700 });
        copyFileSync(onDisk(root, path), onDisk(folder, path));
        [count, bytes] = [count + 1, bytes + Number(size)];
      }
    } catch (error) {
      // What cannot be read, or has just gone, is still named.
      if (!hasCode(error, "EACCES", "ENOENT", "ENOTDIR", "EISDIR", "EEXIST")) throw error;
    }
  }
  const names = made
    .slice(0, NAMED)
    .map(([path, stats]) => pathText(path) + (stats.isDirectory() ? "/" : ""));
  const more = made.length > NAMED ? ` and ${made.length - NAMED} more` : "";
  const kept = count > 0 ? `The small ones are kept in ${folder}.` : "None is small enough to keep.";
  return `The copy made ignored files, which are not joined: ${names.join(", ")}${more}. ${kept}`;
}
