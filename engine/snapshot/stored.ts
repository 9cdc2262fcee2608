// Reading snapshots back.
import { readCommit } from "../git/commit.ts";
import type { Oid } from "../git/object.ts";
import { readRef } from "../git/refs.ts";
import type { Repository } from "../git/repository.ts";
import type { Part } from "../lineage/child.ts";
import type { Base } from "./tracking.ts";
import { type Blobs, readUnseen } from "./vault.ts";

export function readPart(blobs: Blobs, part: Part): Base {
  return { tree: readCommit(blobs, part.commit).tree, unseen: readUnseen(blobs, part.unseen) };
}

/** The trees of those refs that still exist. */
export function treesOf(repo: Repository, refs: readonly string[]): Oid[] {
  return refs
    .flatMap((ref) => readRef(repo, ref) ?? [])
    .map((commit) => readCommit(repo.objects, commit).tree);
}
