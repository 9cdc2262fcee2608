import type { ManagedState } from "../../../engine/checkout/managed.ts";
import type { Checkout } from "../../../engine/lineage/child.ts";
import { counted } from "../../../engine/text.ts";

/** The text names this many files; the details hold them all. */
const MAX_LISTED = 30;

/** Null is unknown. */
export interface WorktreeDetails {
  readonly path: string;
  readonly branch: string;
  readonly baseSha: string;
  readonly headSha: string | null;
  readonly commitsAhead: number | null;
  readonly clean: boolean | null;
  readonly conflicted: boolean | null;
  readonly changedFiles: readonly string[] | null;
  readonly untrackedFiles: readonly string[] | null;
}

export function worktreeDetails(
  { root, branch, start }: Checkout,
  state: ManagedState | undefined,
): WorktreeDetails {
  const {
    head = null,
    commitsAhead = null,
    clean = null,
    conflicted = null,
    changedFiles = null,
    untrackedFiles = null,
  } = state ?? {};
  return {
    path: root,
    branch,
    baseSha: start,
    headSha: head,
    commitsAhead,
    clean,
    conflicted,
    changedFiles,
    untrackedFiles,
  };
}

export function describeWorktree({
  path,
  branch,
  baseSha,
  commitsAhead,
  clean,
  conflicted,
  changedFiles,
}: WorktreeDetails): string {
  if (commitsAhead === null || !changedFiles) return `${branch} in ${path}; Git cannot tell its state.`;
  const state = conflicted ? "has conflicts" : clean ? "nothing uncommitted" : "has uncommitted work";
  const more = changedFiles.length > MAX_LISTED ? ` and ${changedFiles.length - MAX_LISTED} more` : "";
  const files =
    changedFiles.length > 0 ? `; changed ${changedFiles.slice(0, MAX_LISTED).join(", ")}${more}` : "";
  return `${branch} in ${path}; ${counted(commitsAhead, "commit")} ahead of ${baseSha.slice(0, 12)}; ${state}${files}.`;
}
