// The trees that a join merges. They hold the real content of hidden files, so they are never stored.
import type { ObjectStore, Oid } from "../git/object.ts";
import type { PendingPack } from "../git/pack-writer.ts";
import { type Change, diffTrees, editTree, Mode } from "../git/tree.ts";
import type { Base } from "../snapshot/tracking.ts";
import type { Blobs, Vault } from "../snapshot/vault.ts";

export type Scratch = ObjectStore & Blobs;

/** Reads from the vault and the repository, and writes to a pack that the caller will discard. */
export function scratchOver(pack: PendingPack, vault: Vault): Scratch {
  return { ...vault.over(pack), write: pack.write };
}

export function realTree(objects: ObjectStore, { tree, unseen }: Base): Oid {
  return unseen.hidden.size === 0 ? tree : editTree(objects, tree, unseen.hidden);
}

/** The side with every nested repository as the base has it, since those are joined as parts of their own. */
export function withoutGitlinkChanges(
  objects: ObjectStore,
  base: Oid,
  side: Oid,
): { tree: Oid; changes: Change[] } {
  const changes = diffTrees(objects, base, side);
  const moved = changes.filter(
    ({ before, after }) => before?.mode === Mode.gitlink || after?.mode === Mode.gitlink,
  );
  if (moved.length === 0) return { tree: side, changes };
  const tree = editTree(
    objects,
    side,
    moved.map(({ path, before }) => [path, before]),
  );
  return { tree, changes: diffTrees(objects, base, tree) };
}
