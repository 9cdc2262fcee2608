import { hash } from "node:crypto";
import { realpathSync } from "node:fs";
import { relative } from "node:path";
import { statOf } from "../git/files.ts";
import { readHead } from "../git/refs.ts";
import { openRepository, type Repository } from "../git/repository.ts";
import type { Target } from "../lineage/child.ts";
import { copyOfRecord } from "./names.ts";

export interface Location {
  readonly target: Target;
  /** The common Git directory. */
  readonly repository: string;
  /** From the checkout's root to the folder that was asked about. */
  readonly subfolder: string;
  readonly hasCommit: boolean;
}

/**
 * A copy's checkout has the copy's id. Git writes a linked worktree's `commondir` file once, so its time
 * tells that worktree from a later one of the same name.
 */
export function checkoutId({ gitDir }: Repository): string {
  return (
    copyOfRecord(gitDir) ?? hash("sha1", `${gitDir} ${statOf(`${gitDir}/commondir`)?.mtimeMs}`).slice(0, 16)
  );
}

export function locate(folder: string): Location {
  const repo = openRepository(folder);
  return {
    target: { id: checkoutId(repo), root: repo.root },
    repository: repo.commonDir,
    subfolder: relative(repo.root, realpathSync.native(folder)),
    hasCommit: readHead(repo).commit !== undefined,
  };
}
