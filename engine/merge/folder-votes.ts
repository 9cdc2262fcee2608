// A removed folder was renamed to wherever most of its files went.
import { folderOf, nameOf, type RepoPath } from "../git/path.ts";
import type { DeletedFile, FolderNeed } from "./survey.ts";
import { inTableOrder } from "./table-order.ts";

export interface FolderVotes {
  count(from: RepoPath, to: RepoPath): void;
  /** The likeliest new name of `folder` so far. */
  guess(folder: RepoPath): RepoPath | undefined;
  /** Those of the unmatched files whose fate can still change the merge. */
  stillNeeded(unmatched: DeletedFile[]): DeletedFile[];
  /** The new names of each folder whose name the merge needs: one, or several that tie. */
  winners(): Map<RepoPath, RepoPath[]>;
}

export function createFolderVotes(removedFolders: ReadonlyMap<RepoPath, FolderNeed>): FolderVotes {
  const votes = new Map<RepoPath, Map<RepoPath, number>>();
  const leaders = (folder: RepoPath): RepoPath[] => {
    const tally = [...(votes.get(folder) ?? [])];
    const most = tally.reduce((max, [, count]) => Math.max(max, count), 0);
    return tally.filter(([, count]) => count === most).map(([name]) => name);
  };
  const neededAbove = (path: RepoPath): RepoPath[] => {
    const folders: RepoPath[] = [];
    while (path !== "" && removedFolders.get((path = folderOf(path)))) folders.push(path);
    return folders;
  };

  return {
    count(from, to) {
      // a/b/c/file -> x/b/c/file also votes for a/b -> x/b and a -> x.
      for (let old = folderOf(from), now = folderOf(to); removedFolders.has(old);) {
        const need = removedFolders.get(old);
        if (need === "itself" || old === folderOf(from)) {
          const tally = votes.get(old) ?? new Map<RepoPath, number>();
          votes.set(old, tally.set(now, (tally.get(now) ?? 0) + 1));
        }
        if (!need || now === "" || nameOf(old) !== nameOf(now)) break;
        [old, now] = [folderOf(old), folderOf(now)];
      }
    },
    guess: (folder) => inTableOrder(leaders(folder))[0],
    stillNeeded(unmatched) {
      const uncounted = new Map<RepoPath, number>();
      for (const folder of unmatched.flatMap((file) => neededAbove(file.path))) {
        uncounted.set(folder, (uncounted.get(folder) ?? 0) + 1);
      }
      const open = new Set<RepoPath>();
      for (const [folder, left] of uncounted) {
        const [first = 0, second = 0] = [...(votes.get(folder)?.values() ?? [])].sort((a, b) => b - a);
        if (removedFolders.get(folder) === "itself" && first <= second + left) open.add(folder);
      }
      return unmatched.filter(
        (file) => file.needed === "content" || neededAbove(file.path).some((folder) => open.has(folder)),
      );
    },
    winners: () =>
      new Map(
        [...votes.keys()]
          .filter((folder) => removedFolders.get(folder))
          .map((folder) => [folder, leaders(folder)]),
      ),
  };
}
