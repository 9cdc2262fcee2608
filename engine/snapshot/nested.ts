import { Fault } from "../fault.ts";
import { pathText, type RepoPath, toRepoPath } from "../git/path.ts";
import { readHead } from "../git/refs.ts";
import { openRepository, type Repository } from "../git/repository.ts";
import { Mode, type Version } from "../git/tree.ts";
import type { Tracking } from "./tracking.ts";

/** The absolute folder of a part of the checkout at `root`. */
export function partRoot(root: string, prefix: RepoPath): string {
  if (toRepoPath(pathText(prefix)) !== prefix) {
    throw new Fault(
      "unsupported",
      `The path of the nested repository ${pathText(prefix)} is not UTF-8. Rename or ignore it.`,
    );
  }
  return prefix === "" ? root : `${root}/${pathText(prefix)}`;
}

/** The repository whose work tree starts exactly at `root`, if there is one. */
export function repositoryAt(root: string): Repository | undefined {
  try {
    const repo = openRepository(root);
    return repo.root === root ? repo : undefined;
  } catch (error) {
    if (error instanceof Fault && (error.code === "invalid" || error.code === "missing")) return undefined;
    throw error;
  }
}

/**
 * Whether Git would stop at `folder`: it is a repository of its own, or the place of a submodule.
 * A repository with no commit has no gitlink.
 */
export function nestedRepository(
  repo: Repository,
  tracking: Tracking,
  folder: RepoPath,
  hasGit: boolean,
): { gitlink: Version | undefined } | undefined {
  const indexed = tracking.index.unusual.length > 0 ? tracking.index.get(folder) : undefined;
  const recorded = indexed?.mode === Mode.gitlink ? indexed : undefined;
  const ordinary =
    !hasGit || tracking.index.hasFolder(folder) || tracking.inBase(folder)?.mode === Mode.folder;
  const inner = ordinary ? undefined : repositoryAt(partRoot(repo.root, folder));
  if (!inner) return recorded && { gitlink: recorded };
  const id = inner.hash === repo.hash ? readHead(inner).commit : undefined;
  return { gitlink: id === undefined ? recorded : { mode: Mode.gitlink, id } };
}
