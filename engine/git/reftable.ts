// Refs in the reftable format, through the `git` program.
import { existsSync, writeFileSync } from "node:fs";
import type { Oid } from "./object.ts";
import { foldersAbove } from "./path.ts";
import { askGit, gitFault, runGit, tryGit } from "./program.ts";
import type { RefHome, RefStore } from "./ref-store.ts";
import { makeFolder } from "./sharing.ts";

// Commands run in the Git directory, because a new worktree's folder may not exist yet.
const READ = ["--git-dir=."];
const WRITE = [...READ, "-c", "core.fsync=reference", "-c", "reftable.lockTimeout=10000"];
const UPDATE = [...WRITE, "update-ref", "--no-deref"];

function list(repo: RefHome, prefix: string): Map<string, Oid> {
  const args = [...READ, "for-each-ref", "--format=%(refname) %(objectname)", `${prefix}*`, `${prefix}*/**`];
  const lines = runGit(repo.gitDir, args).toString().split("\n").slice(0, -1);
  return new Map(lines.map((line) => line.split(" ") as [string, Oid]));
}

function read(repo: RefHome, name: string): Oid | undefined {
  if (name === "HEAD") return askGit(repo.gitDir, [...READ, "rev-parse", "--quiet", "--verify", name]);
  // Unlike `rev-parse`, this never takes a branch or a tag for the name.
  return askGit(repo.gitDir, [...READ, "show-ref", "--quiet", "--verify", name]) === undefined
    ? undefined
    : askGit(repo.gitDir, [...READ, "rev-parse", "--quiet", "--verify", name]);
}

/** False when Git refused and `explained` confirms that the refs are the reason. */
function change(repo: RefHome, args: string[], explained: () => boolean): boolean {
  const result = tryGit(repo.gitDir, [...UPDATE, ...args]);
  if (result.status === 0 || explained()) return result.status === 0;
  throw gitFault(repo.gitDir, ["update-ref", ...args], result);
}

export const reftable: RefStore = {
  read,
  list,
  head: (repo) => ({
    branch: askGit(repo.gitDir, [...READ, "symbolic-ref", "--quiet", "HEAD"]),
    commit: read(repo, "HEAD"),
  }),
  create: (repo, name, id) =>
    change(
      repo,
      [name, id, ""],
      () =>
        list(repo, `${name}/`).size > 0 ||
        [name, ...foldersAbove(name).slice(1)].some((taken) => read(repo, taken)),
    ),
  update: (repo, name, id) => void change(repo, [name, id], () => false),
  delete: (repo, name, expected) =>
    change(
      repo,
      ["-d", name, ...(expected ? [expected] : [])],
      () => expected !== undefined && read(repo, name) !== expected,
    ),
  setHead(repo, target) {
    if (!existsSync(`${repo.gitDir}/HEAD`)) {
      // Git recognises its directory by these stand-ins for the files that reftable replaces.
      makeFolder(repo.config, `${repo.gitDir}/reftable`);
      makeFolder(repo.config, `${repo.gitDir}/refs`);
      writeFileSync(`${repo.gitDir}/HEAD`, "ref: refs/heads/.invalid\n");
    }
    runGit(
      repo.gitDir,
      "branch" in target
        ? [...WRITE, "symbolic-ref", "HEAD", target.branch]
        : [...UPDATE, "HEAD", target.commit],
    );
  },
};
