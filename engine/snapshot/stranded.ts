// Work in a copy that no checkpoint or join carries, in sentences. While there is any, its checkout stays.
import { namesIn } from "../git/files.ts";
import type { Oid } from "../git/object.ts";
import { childPath, onDisk, pathText, type RepoPath } from "../git/path.ts";
import { type Change, Mode } from "../git/tree.ts";
import type { Fork, Part } from "../lineage/child.ts";
import { partAt } from "../lineage/parts.ts";
import { canList } from "../platform/file-system.ts";
import { entriesWith, type Scan } from "./found.ts";
import { Flag } from "./flags.ts";
import { partRoot, repositoryAt } from "./nested.ts";
import { isFolder } from "./stat.ts";

export function removedRepository(prefix: RepoPath): string {
  return `The copy removed or replaced the nested repository ${pathText(prefix)}, which is left as it was.`;
}

export function movedHead({ prefix, commit }: Part, head: Oid | undefined): string[] {
  if (prefix === "" || head === commit) return [];
  return [
    `The copy moved the HEAD of the nested repository ${pathText(prefix)} to ${head ?? "an empty branch"}. Only its files are joined.`,
  ];
}

export function madeRepositories(fork: Fork, root: string, prefix: RepoPath, found: Scan): string[] {
  const amongTrackedFiles = found.listings
    .filter(
      ({ folder, flags }) => flags & Flag.nested && repositoryAt(partRoot(root, childPath(prefix, folder))),
    )
    .map(({ folder }) => folder);
  return [...entriesWith(found.listings, Flag.nested).map(({ path }) => path), ...amongTrackedFiles]
    .map((path) => childPath(prefix, path))
    .filter((path) => !partAt(fork.start, path) && namesIn(partRoot(root, path)).length > 0)
    .map((path) => `The copy made the repository ${pathText(path)}, which is not joined.`);
}

export function closedFolders(root: string, prefix: RepoPath, found: Scan): string[] {
  return entriesWith(found.listings, Flag.leftOut)
    .filter(({ entry }) => !(entry.flags & Flag.ignored) && isFolder(entry.stat))
    .map(({ path }) => childPath(prefix, path))
    .filter((path) => !canList(onDisk(root, path)))
    .map((path) => `The copy made the folder ${pathText(path)}, which cannot be read and is not joined.`);
}

/** Those that were never initialised, and so are no parts of their own. */
export function movedSubmodules(fork: Fork, prefix: RepoPath, changes: readonly Change[]): string[] {
  return changes
    .filter(({ before, after }) => before?.mode === Mode.gitlink && before.id !== after?.id)
    .map(({ path }) => childPath(prefix, path))
    .filter((path) => !partAt(fork.start, path))
    .map((path) => `The copy moved or removed the submodule ${pathText(path)}, which is left as it was.`);
}
