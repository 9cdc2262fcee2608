// The names under which a copy appears in the user's repository. Recovery finds everything by them.
import { hash } from "node:crypto";
import type { RepoPath } from "../git/path.ts";

export interface CopyName {
  readonly id: string;
  readonly name: string;
}

export const REF_ROOT = "refs/replicate/";
export const BRANCH_ROOT = "replica/";

/** A nested part may be another worktree of the same repository, so each part has names of its own. */
export function partSuffix(prefix: RepoPath): string {
  return prefix === "" ? "" : `.${hash("sha1", prefix).slice(0, 8)}`;
}

/** `start` holds the snapshot that a copy began with; `saved` its latest checkpoint, and through it the rest. */
export function refOf(kind: "start" | "saved", { id, name }: CopyName, prefix: RepoPath): string {
  return `${REF_ROOT}${kind}/${name}-${id}${partSuffix(prefix)}`;
}

/** The copy behind one of our refs in its top repository. */
export function copyOfRef(ref: string): CopyName | undefined {
  const [, name, id] = /\/([a-z0-9-]+)-([0-9a-f]{12})$/.exec(ref) ?? [];
  return name && id ? { id, name } : undefined;
}

/** The name of a copy's record under `worktrees/` in the Git directory. */
export function recordOf(id: string, prefix: RepoPath): string {
  return `replica-${id}${partSuffix(prefix)}`;
}

export function copyOfRecord(gitDir: string): string | undefined {
  return /\/worktrees\/replica-([0-9a-f]{12})$/.exec(gitDir)?.[1];
}
