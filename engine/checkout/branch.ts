// A copy's `replica/<origin>/<name>` branch, which exists only while the copy is in use.
import { Fault } from "../fault.ts";
import { isAncestor } from "../git/commit.ts";
import type { Oid } from "../git/object.ts";
import { createRef, deleteRef, listRefs, readHead, readRef, setHead } from "../git/refs.ts";
import { openGitDirectory, type Repository } from "../git/repository.ts";
import { BRANCH_ROOT } from "../snapshot/names.ts";

const HEADS = "refs/heads/";
const MAX_ORIGIN_LENGTH = 40;

async function originSlug(origin: string): Promise<string> {
  // It builds large tables as it loads, and only a fork needs it.
  const { default: slugify } = await import("@sindresorhus/slugify");
  return slugify(origin, { decamelize: false }).slice(0, MAX_ORIGIN_LENGTH).replace(/-$/, "") || "parent";
}

export interface BranchRequest {
  readonly repository: string;
  readonly origin: string;
  readonly name: string;
  readonly commit: Oid;
}

/** Creates the branch, with a numeric suffix if its name is taken. */
export async function reserveBranch({ repository, origin, name, commit }: BranchRequest): Promise<string> {
  const slug = await originSlug(origin);
  const repo = openGitDirectory(repository);
  const numbered = (text: string, attempt: number): string => (attempt === 1 ? text : `${text}-${attempt}`);
  for (let attempt = 1, originAttempt = 1; ;) {
    const folder = BRANCH_ROOT + numbered(slug, originAttempt);
    const branch = `${folder}/${numbered(name, attempt)}`;
    if (createRef(repo, HEADS + branch, commit)) return branch;
    if (readRef(repo, HEADS + BRANCH_ROOT.slice(0, -1))) {
      throw new Fault(
        "invalid",
        `A branch named "replica" leaves no room for ${branch}. Rename it with "git branch -m".`,
      );
    }
    if (readRef(repo, HEADS + folder)) originAttempt++;
    else attempt++;
  }
}

/** Removes a branch that a crash left before its name was recorded. Only its copy's commit can identify it. */
export function dropBranchesAt(repo: Repository, commit: Oid): void {
  for (const [ref, id] of listRefs(repo, HEADS + BRANCH_ROOT)) if (id === commit) deleteRef(repo, ref, id);
}

/**
 * Removes the branch, after detaching the worktree that is on it. A branch that `saved` does not reach
 * stays: it has commits that no checkpoint holds, or is another copy's by now.
 */
export function dropBranch(repo: Repository, branch: string, saved: Oid, worktree?: Repository): void {
  const tip = readRef(repo, HEADS + branch);
  if (tip === undefined || !isAncestor(repo, tip, saved)) return;
  if (worktree && readHead(worktree).branch === HEADS + branch) setHead(worktree, { commit: tip });
  deleteRef(repo, HEADS + branch, tip);
}
