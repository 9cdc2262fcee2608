// A linked worktree's record in the Git directory. It appears and goes in one rename, since a Git
// command that met half a record would fail.
import { existsSync, renameSync, rmdirSync, symlinkSync, writeFileSync } from "node:fs";
import { dirname } from "node:path";
import { hasCode } from "../fault.ts";
import { readOptional, unlessAbsent } from "../git/files.ts";
import type { HeadTarget } from "../git/ref-store.ts";
import { setHead } from "../git/refs.ts";
import type { Repository } from "../git/repository.ts";
import { makeFolder } from "../git/sharing.ts";
import { removeTree } from "../platform/file-system.ts";

interface Record {
  readonly name: string;
  readonly root: string;
  readonly head: HeadTarget;
  readonly index: Buffer;
  readonly parentGitDir: string | undefined;
}

export function recordFolder(repo: Pick<Repository, "commonDir">, name: string): string {
  return `${repo.commonDir}/worktrees/${name}`;
}

/** Beside `worktrees/`, and as deep, so that the record's relative link holds in both places. */
function asideFolder(repo: Repository, name: string): string {
  return `${repo.commonDir}/${name}.tmp/record`;
}

/** Carries over what makes the parent sparse or able to decrypt. */
function inherit(parentGitDir: string, gitDir: string, repo: Repository): void {
  const sparse = readOptional(`${parentGitDir}/info/sparse-checkout`);
  if (sparse) {
    makeFolder(repo.config, `${gitDir}/info`);
    writeFileSync(`${gitDir}/info/sparse-checkout`, sparse);
  }
  const config = readOptional(`${parentGitDir}/config.worktree`)?.toString("latin1");
  // `core.worktree` and `core.bare` describe the parent's folder alone.
  if (config)
    writeFileSync(`${gitDir}/config.worktree`, config.replace(/^\s*(worktree|bare)\s*=.*$/gim, ""), "latin1");
  const keys = [`${repo.commonDir}/git-crypt`, `${parentGitDir}/git-crypt`].find(existsSync);
  if (keys) symlinkSync(keys, `${gitDir}/git-crypt`);
}

export function addRecord(repo: Repository, { name, root, head, index, parentGitDir }: Record): void {
  const gitDir = asideFolder(repo, name);
  makeFolder(repo.config, gitDir, false);
  writeFileSync(`${gitDir}/commondir`, "../..\n");
  writeFileSync(`${gitDir}/gitdir`, `${root}/.git\n`);
  writeFileSync(`${gitDir}/index`, index);
  if (parentGitDir) inherit(parentGitDir, gitDir, repo);
  setHead({ ...repo, root, gitDir }, head);
  for (;;) {
    makeFolder(repo.config, dirname(recordFolder(repo, name)));
    try {
      renameSync(gitDir, recordFolder(repo, name));
      break;
    } catch (error) {
      // `git gc` removes `worktrees/` whenever it is empty.
      if (!hasCode(error, "ENOENT") || !existsSync(gitDir)) throw error;
    }
  }
  rmdirSync(dirname(gitDir));
}

/** Also clears what an interrupted `addRecord` or `removeRecord` left. */
export function removeRecord(repo: Repository, name: string): void {
  const aside = dirname(asideFolder(repo, name));
  removeTree(aside);
  unlessAbsent(() => renameSync(recordFolder(repo, name), aside));
  removeTree(aside);
}

/** Git passes over a record that has no `gitdir` file, and its next `gc` removes the rest. */
export function hideRecord(repo: Repository, name: string): void {
  removeTree(dirname(asideFolder(repo, name)));
  unlessAbsent(() => removeTree(`${recordFolder(repo, name)}/gitdir`));
}
