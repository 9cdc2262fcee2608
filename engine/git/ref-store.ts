import type { Oid } from "./object.ts";
import type { Repository } from "./repository.ts";

/** Enough of a repository for its refs. A worktree record that has no HEAD yet can supply this much. */
export type RefHome = Pick<Repository, "root" | "gitDir" | "commonDir" | "refFormat" | "hash" | "config">;

export interface Head {
  /** Such as `refs/heads/main`, unless HEAD is detached. */
  readonly branch: string | undefined;
  /** `undefined` on a branch with no commit yet. */
  readonly commit: Oid | undefined;
}

export type HeadTarget = { readonly branch: string } | { readonly commit: Oid };

/** One of Git's ways to store refs. Names are valid, and `refs.ts` says what each call means. */
export interface RefStore {
  head(repo: RefHome): Head;
  read(repo: RefHome, name: string): Oid | undefined;
  list(repo: RefHome, prefix: string): Map<string, Oid>;
  create(repo: RefHome, name: string, id: Oid): boolean;
  update(repo: RefHome, name: string, id: Oid): void;
  delete(repo: RefHome, name: string, expected: Oid | undefined): boolean;
  setHead(repo: RefHome, target: HeadTarget): void;
}

/** The rules of `git check-ref-format`, for a name under `refs/` or one such as `HEAD`. */
export function isRefName(name: string): boolean {
  const forbidden = /[^!-~\u0080-\uffff]|[~^:?*[\\]|\.\.|@\{|\/[./]|\.lock(\/|$)|[./]$/;
  return /^([A-Z_]+$|refs\/)/.test(name) && !forbidden.test(name);
}
