// Managed worktrees: an exact commit on a branch that the caller names. Nothing joins or removes them by
// itself, and their state is whatever Git says, so these few operations run Git.
import { existsSync } from "node:fs";
import { dirname } from "node:path";
import { Fault } from "../fault.ts";
import { commitsBetween } from "../git/commit.ts";
import { runGit } from "../git/program.ts";
import { createRef, deleteRef, readHead, resolveRevision } from "../git/refs.ts";
import { openRepository } from "../git/repository.ts";
import { privateFolder } from "../home.ts";
import type { Checkout } from "../lineage/child.ts";
import { repositoryAt } from "../snapshot/nested.ts";

export interface ManagedRequest {
  readonly cwd: string;
  readonly root: string;
  readonly branch: string;
  readonly base: string | undefined;
}

export function planManaged({ cwd, root, branch, base }: ManagedRequest): Checkout {
  const repo = openRepository(cwd);
  if (branch.startsWith("-") || branch === "HEAD")
    throw new Fault("invalid", `${JSON.stringify(branch)} is not a valid branch name.`);
  return {
    root,
    branch,
    attached: false,
    repository: repo.commonDir,
    start: resolveRevision(repo, base ?? "HEAD"),
    present: false,
  };
}

export function addManaged({
  cwd,
  checkout: { root, branch, start },
}: {
  cwd: string;
  checkout: Checkout;
}): void {
  const repo = openRepository(cwd);
  if (!createRef(repo, `refs/heads/${branch}`, start)) {
    throw new Fault("invalid", `The branch ${branch} already exists. Choose another name.`);
  }
  try {
    privateFolder(dirname(root));
    runGit(repo.root, ["-c", "checkout.workers=0", "worktree", "add", "--quiet", "--", root, branch]);
  } catch (error) {
    deleteRef(repo, `refs/heads/${branch}`, start);
    throw error;
  }
}

export interface ManagedState {
  readonly head: string;
  readonly commitsAhead: number;
  readonly clean: boolean;
  readonly conflicted: boolean;
  /** Committed or not, against the commit that it started from. */
  readonly changedFiles: string[];
  readonly untrackedFiles: string[];
}

/** Nothing when Git cannot say: unknown is never reported as clean. */
export function inspectManaged({ root, start }: Checkout): ManagedState | undefined {
  try {
    const repo = repositoryAt(root);
    const head = repo && readHead(repo).commit;
    if (!repo || !head) return undefined;
    const list = (...args: string[]): string[] =>
      runGit(root, ["--no-optional-locks", ...args])
        .toString()
        .split("\0")
        .slice(0, -1);
    const status = list(
      "status",
      "--porcelain",
      "-z",
      "--no-renames",
      "--untracked-files=all",
      "--ignore-submodules=none",
    );
    const untrackedFiles = status.filter((line) => line.startsWith("??")).map((line) => line.slice(3));
    return {
      head,
      commitsAhead: commitsBetween(repo, start, head).length,
      clean: status.length === 0,
      conflicted: status.some((line) => /^(U.|.U|AA|DD)/.test(line)),
      changedFiles: [
        ...new Set([
          ...list("diff", "--name-only", "-z", "--no-renames", start, head),
          ...status.map((line) => line.slice(3)),
        ]),
      ].sort(),
      untrackedFiles,
    };
  } catch (error) {
    if (error instanceof Fault) return undefined;
    throw error;
  }
}

/** Removes the folder and keeps the branch. With `preserve`, uncommitted work is first committed there. */
export function removeManaged({ checkout, preserve }: { checkout: Checkout; preserve: boolean }): void {
  const { root, branch, repository } = checkout;
  if (existsSync(root)) {
    const state = inspectManaged(checkout);
    if (!state) throw new Fault("busy", `Git cannot tell what ${root} holds, so it stays.`);
    if (readHead(openRepository(root)).branch === undefined) {
      throw new Fault(
        "busy",
        `${root} is on no branch, so its commits would be lost. Switch it to ${branch} first.`,
      );
    }
    if (state.conflicted) throw new Fault("busy", `${root} has unresolved conflicts.`);
    if (!state.clean && !preserve)
      throw new Fault("busy", `${root} has uncommitted work. Commit it, or ask to preserve it.`);
    if (!state.clean) {
      runGit(root, ["add", "--all"]);
      const identity = ["-c", "user.name=pi-replicate", "-c", "user.email=pi-replicate@localhost"];
      runGit(root, [
        ...identity,
        "commit",
        "--quiet",
        "--no-gpg-sign",
        "--message",
        "Preserve uncommitted work",
      ]);
    }
  }
  runGit(repository, ["worktree", "remove", "--", root]);
}
