// Git's `.lock` protocol. Each of our locks is a hard link of a temporary file that names its process,
// which proves later that a leftover lock is ours and that its owner is dead.
import { existsSync, linkSync, readdirSync, renameSync } from "node:fs";
import { dirname } from "node:path";
import { Fault, hasCode } from "../fault.ts";
import { namesIn, removeFile, statOf, syncFolder, unlessAbsent, writeDurably } from "./files.ts";
import type { Repository } from "./repository.ts";
import { makeFolder, sharedMode } from "./sharing.ts";
import { abandonedIn, temporaryName } from "./temporary.ts";

type Home = Pick<Repository, "commonDir" | "config">;

const WAIT_MS = 3000;
const sleeper = new Int32Array(new SharedArrayBuffer(4));

function locksUnder(folder: string): string[] {
  return (unlessAbsent(() => readdirSync(folder, { withFileTypes: true })) ?? []).flatMap((entry) => {
    const path = `${folder}/${entry.name}`;
    return entry.isDirectory() ? locksUnder(path) : path.endsWith(".lock") ? [path] : [];
  });
}

/** Removes the locks that our own dead processes left, and no others. */
export function removeAbandonedRefLocks({ commonDir }: Pick<Repository, "commonDir">): void {
  for (const abandoned of abandonedIn(commonDir)) {
    // Only one process wins the rename, so no slower one can remove a lock that was taken anew.
    const claimed = `${commonDir}/${temporaryName()}`;
    unlessAbsent(() => renameSync(abandoned, claimed));
    const stats = statOf(claimed);
    if (stats && stats.nlink > 1n) {
      const heads = namesIn(`${commonDir}/worktrees`).map(
        (name) => `${commonDir}/worktrees/${name}/HEAD.lock`,
      );
      for (const lock of [`${commonDir}/packed-refs.lock`, ...heads, ...locksUnder(`${commonDir}/refs`)]) {
        if (statOf(lock)?.ino === stats.ino) removeFile(lock);
      }
    }
    removeFile(claimed);
  }
}

/** Runs `use` on a durable temporary file in the repository. */
export function withTemporary<T>(repo: Home, content: Buffer | string, use: (path: string) => T): T {
  const path = `${repo.commonDir}/${temporaryName()}`;
  try {
    writeDurably(path, content, sharedMode(repo.config));
    return use(path);
  } finally {
    removeFile(path);
  }
}

function acquire(repo: Home, lock: string, proof: string, content: string): void {
  const deadline = performance.now() + WAIT_MS;
  for (let pause = 1; ; pause = Math.min(2 * pause, 50)) {
    try {
      makeFolder(repo.config, dirname(lock));
      try {
        return linkSync(proof, lock);
      } catch (error) {
        if (!hasCode(error, "EPERM", "ENOTSUP", "ENOSYS")) throw error;
        // This file system has no hard links, so the lock is a plain one like Git's.
        return writeDurably(lock, content, sharedMode(repo.config));
      }
    } catch (error) {
      const held = hasCode(error, "EEXIST") && (error as NodeJS.ErrnoException).syscall !== "mkdir";
      // Git removes empty folders under `refs` at any time.
      if (!held && !(hasCode(error, "ENOENT") && existsSync(proof))) throw error;
    }
    if (performance.now() > deadline) {
      throw new Fault(
        "busy",
        `${lock} is held by another Git process. If none is running, remove that file.`,
      );
    }
    removeAbandonedRefLocks(repo);
    Atomics.wait(sleeper, 0, 0, pause);
  }
}

/** Runs `use` while holding the lock of `file`. Calling `commit` makes `content` the file, durably. */
export function withLock<T>(repo: Home, file: string, content: string, use: (commit: () => void) => T): T {
  const lock = `${file}.lock`;
  return withTemporary(repo, content, (proof) => {
    acquire(repo, lock, proof, content);
    let held = true;
    try {
      return use(() => {
        renameSync(lock, file);
        held = false;
        syncFolder(dirname(file));
      });
    } finally {
      if (held) removeFile(lock);
    }
  });
}
