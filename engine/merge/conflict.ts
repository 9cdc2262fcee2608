import type { RepoPath } from "../git/path.ts";

export type Side = "ours" | "theirs";

export const SIDES: readonly Side[] = ["ours", "theirs"];

export function opposite(side: Side): Side {
  return side === "ours" ? "theirs" : "ours";
}

/** What people call each side, in markers and messages. */
export type Labels = Readonly<Record<Side, string>>;

export type ConflictKind =
  | "content"
  | "binary"
  | "add/add"
  | "modify/delete"
  | "rename/rename"
  | "rename/delete"
  | "file/directory"
  | "directory-rename"
  | "mode"
  | "type"
  | "symlink"
  | "submodule"
  | "too-large";

export interface Conflict {
  readonly path: RepoPath;
  readonly kind: ConflictKind;
  /** One sentence for people. For text, the conflicting lines follow it, and may hold control characters. */
  readonly detail: string;
}
