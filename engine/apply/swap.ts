// The two moves that put a file into a checkout. Neither drops an inode that it finds there.
import { renameSync, rmdirSync, unlinkSync } from "node:fs";
import { hasCode } from "../fault.ts";
import { foldersAbove, onDisk, type RepoPath } from "../git/path.ts";
import { hardLink } from "../platform/file-system.ts";
import { inspect } from "../snapshot/stat.ts";

type File = string | Buffer;

/** Moves `from` to a free name. False if the name is taken. */
export function place(from: File, to: File): boolean {
  try {
    if (hardLink(from, to)) unlinkSync(from);
    else if (inspect(to)) return false;
    else renameSync(from, to);
    return true;
  } catch (error) {
    if (hasCode(error, "EEXIST")) return false;
    throw error;
  }
}

/**
 * Replaces `file` with `from` and keeps its inode as `keepAs`. With hard links, a reader never finds the
 * name missing. False if an editor replaced the file first.
 */
export function replace(from: File, file: File, keepAs: File): boolean {
  if (!hardLink(file, keepAs)) {
    renameSync(file, keepAs);
    return place(from, file);
  }
  const kept = inspect(keepAs)?.ino;
  if (inspect(file)?.ino !== kept) return false;
  renameSync(from, file);
  return true;
}

/** Whether reaching `path` would pass through a symlink or a file. */
export function isDiverted(root: string, path: RepoPath): boolean {
  return foldersAbove(path).some((folder) => inspect(onDisk(root, folder))?.isDirectory() === false);
}

export function removeIfEmpty(folder: File): void {
  try {
    rmdirSync(folder);
  } catch (error) {
    if (!hasCode(error, "ENOTEMPTY", "EEXIST", "ENOENT", "ENOTDIR", "EBUSY", "EACCES")) throw error;
  }
}
