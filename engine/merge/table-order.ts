import type { RepoPath } from "../git/path.ts";

/**
 * Paths in the order in which Git lists them from a hash table (FNV-1, chained, newest first).
 * The order means nothing, but it decides which of two equally good renames Git picks.
 */
export function inTableOrder(paths: Iterable<RepoPath>): RepoPath[] {
  let size = 64;
  let entries: { path: RepoPath; hash: number }[] = [];
  const listed = (): typeof entries => entries.reverse().sort((a, b) => (a.hash % size) - (b.hash % size));
  for (const path of paths) {
    let hash = 0x811c9dc5;
    for (let at = 0; at < path.length; at++) hash = Math.imul(hash, 0x01000193) ^ path.charCodeAt(at);
    if (entries.push({ path, hash: hash >>> 0 }) > size * 0.8) {
      entries = listed();
      size *= 4;
    }
  }
  return listed().map((entry) => entry.path);
}
