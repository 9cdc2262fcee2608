import type { Oid } from "../git/object.ts";
import type { RepoPath } from "../git/path.ts";
import type { Change, Version } from "../git/tree.ts";
import type { FileFacts } from "../snapshot/facts.ts";
import type { Vault } from "../snapshot/vault.ts";
import type { WorkingFiles } from "../snapshot/working-files.ts";
import type { Ours } from "./probe.ts";
import type { Scratch } from "./trees.ts";

/** Everything known about both sides of one repository's merge. Paths are relative to that repository. */
export interface Sides {
  /** The parent's. */
  readonly files: WorkingFiles;
  readonly objects: Scratch;
  readonly vault: Vault;
  readonly ours: Ours;
  inBase(path: RepoPath): Version | undefined;
  /** The raw ids that filtered files had in the base. */
  readonly baseFiltered: ReadonlyMap<RepoPath, Oid>;
  /** What the copy changed. Where a filter hides all of it, `before` and `after` are equal. */
  readonly changes: ReadonlyMap<RepoPath, Change>;
  /** The copy's checkout of this repository, if it still exists. */
  readonly copyRoot: string | undefined;
  factsOf(path: RepoPath): Partial<FileFacts>;
}
