// What a copy changed between two of its snapshots, for people to read.
import { commitsBetween } from "../git/commit.ts";
import { type Oid, scratchObjects } from "../git/object.ts";
import { childPath, pathText } from "../git/path.ts";
import { openGitDirectory } from "../git/repository.ts";
import type { Part } from "../lineage/child.ts";
import { countLines, renderPatch } from "../merge/patch.ts";
import { partAt } from "../lineage/parts.ts";
import { readPart } from "../snapshot/stored.ts";
import { openVault } from "../snapshot/vault.ts";
import { realTree, withoutGitlinkChanges } from "./trees.ts";

export interface ChangedFile {
  readonly path: string;
  readonly status: "added" | "modified" | "deleted";
  /** Lines. A binary or very large file has no counts. */
  readonly added?: number;
  readonly removed?: number;
}

export interface Changes {
  readonly patch: Uint8Array;
  readonly files: ChangedFile[];
}

export interface ChangesRequest {
  readonly home: string;
  readonly id: string;
  readonly from: readonly Part[];
  readonly to: readonly Part[];
  readonly withPatch: boolean;
}

export function describeChanges({ home, id, from, to, withPatch }: ChangesRequest): Changes {
  const parts = from.map((part) => {
    const repo = openGitDirectory(part.repository);
    const blobs = openVault(home, id, repo.hash).over(repo.objects);
    const objects = scratchObjects(blobs);
    const base = realTree(objects, readPart(blobs, part));
    const side = withoutGitlinkChanges(
      objects,
      base,
      realTree(objects, readPart(blobs, partAt(to, part.prefix) ?? part)),
    );
    const changes = side.changes.map((change) => ({
      ...change,
      path: childPath(part.prefix, change.path),
    }));
    const files = changes.map((change): ChangedFile => ({
      path: pathText(change.path),
      status: !change.before ? "added" : change.after ? "modified" : "deleted",
      ...countLines(objects, change),
    }));
    return { files, patch: withPatch ? [renderPatch(objects, changes)] : [] };
  });
  return {
    patch: Buffer.concat(parts.flatMap(({ patch }) => patch)),
    files: parts.flatMap(({ files }) => files),
  };
}

export function listCommits({
  repository,
  start,
  head,
}: Record<"repository" | "start" | "head", string>): { id: Oid; subject: string }[] {
  return commitsBetween(openGitDirectory(repository), start, head);
}
