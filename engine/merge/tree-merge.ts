import type { ObjectStore, Oid } from "../git/object.ts";
import { foldersAbove, type RepoPath, toRepoPath } from "../git/path.ts";
import { editTree, isRegular, Mode, sameVersion, treeLookup, type Version } from "../git/tree.ts";
import { type Conflict, opposite, type Side, SIDES } from "./conflict.ts";
import { sameType, trivialMerge } from "./file-merge.ts";
import { followRenames } from "./follow-renames.ts";
import { beginMerge, type MergeOptions, type MergeState } from "./merge-state.ts";
import type { Slot, Trio } from "./survey.ts";

export type { Conflict, ConflictKind } from "./conflict.ts";
export type { MergeOptions } from "./merge-state.ts";

export interface TreeMerge {
  /** As Git's: a conflicted text file holds markers, and a displaced file is at `path~label`. */
  readonly tree: Oid;
  /** Sorted by path, one for each. */
  readonly conflicts: Conflict[];
}

type Edits = Map<RepoPath, Version | undefined>;

/** Merges as `git merge-tree --write-tree` does with default settings. It writes only to `objects`. */
export function mergeTrees(objects: ObjectStore, sides: Trio<Oid>, options: MergeOptions): TreeMerge {
  const trivial = trivialMerge(sides.base, sides.ours, sides.theirs);
  if (trivial !== undefined) return { tree: trivial, conflicts: [] };
  const state = beginMerge(objects, sides, options);
  followRenames(state);

  // The result is our tree, edited. A file whose path may be a folder's waits until that is known.
  const edits: Edits = new Map();
  const waiting: Edits = new Map();
  for (const [path, slot] of state.slots) {
    const version = resolve(state, path, slot, edits);
    if (state.clashes.has(path)) {
      if (version) waiting.set(path, version);
      if (state.lookUp.ours(path)?.mode !== Mode.folder) edits.set(path, undefined);
    } else if (state.moved.has(path) || !sameVersion(version, slot.ours)) edits.set(path, version);
  }
  for (const [path, { theirs }] of state.oneSided.theirs) {
    edits.set(path, theirs === undefined ? undefined : { mode: Mode.folder, id: theirs });
  }
  let tree = editTree(objects, sides.ours, edits);
  if (waiting.size > 0) tree = editTree(objects, tree, placeBesideFolders(state, tree, waiting));
  return { tree, conflicts: [...state.conflicts.values()].sort((a, b) => (a.path < b.path ? -1 : 1)) };
}

/** The file that belongs at `path`. One that cannot share the path is added to `edits` under another name. */
function resolve(state: MergeState, path: RepoPath, slot: Slot, edits: Edits): Version | undefined {
  const { base, ours, theirs } = slot;
  const { labels } = state;
  if (sameVersion(ours, theirs) || sameVersion(base, theirs)) return ours;
  if (sameVersion(base, ours)) return theirs;
  if (!ours || !theirs) {
    const keeper = ours ? "ours" : "theirs";
    state.report(
      path,
      "modify/delete",
      `${labels[keeper]} changed this file, and ${labels[opposite(keeper)]} deleted it.`,
    );
    return slot[keeper];
  }
  if (!sameType(ours, theirs)) {
    state.report(
      path,
      "type",
      `This is ${typeName(ours)} in ${labels.ours} and ${typeName(theirs)} in ${labels.theirs}.`,
    );
    const stays = isRegular(ours.mode) ? "theirs" : isRegular(theirs.mode) ? "ours" : undefined;
    for (const side of SIDES) if (side !== stays) edits.set(asidePath(state, path, side), slot[side]);
    return stays && slot[stays];
  }
  const merged = state.merge(path, { base, ours, theirs }, slot.origins);
  if (merged.trouble) state.report(path, merged.trouble.kind, merged.trouble.detail);
  return merged;
}

function placeBesideFolders(state: MergeState, tree: Oid, files: Edits): Edits {
  const find = treeLookup(state.objects, tree);
  const folders = new Set([...files.keys()].flatMap(foldersAbove));
  const edits: Edits = new Map();
  for (const [path, version] of files) {
    if (!folders.has(path) && find(path)?.mode !== Mode.folder) {
      edits.set(path, version);
      continue;
    }
    const side = state.lookUp.ours(path)?.mode === Mode.folder ? "theirs" : "ours";
    const { [side]: withFile, [opposite(side)]: withFolder } = state.labels;
    state.conflicts.delete(path);
    state.report(
      path,
      "file/directory",
      `This is ${typeName(version!)} in ${withFile} and a folder in ${withFolder}.`,
    );
    edits.set(asidePath(state, path, side), version);
  }
  return edits;
}

/** A name beside `path` that no tree uses. */
function asidePath(state: MergeState, path: RepoPath, side: Side): RepoPath {
  const stem = `${path}~${toRepoPath(state.labels[side]).replaceAll("/", "_")}`;
  const isTaken = (name: RepoPath): boolean => Object.values(state.lookUp).some((find) => find(name));
  let name = stem;
  for (let suffix = 0; isTaken(name); suffix++) name = `${stem}_${suffix}`;
  return name;
}

function typeName({ mode }: Version): string {
  return isRegular(mode) ? "a file" : mode === Mode.symlink ? "a symlink" : "a submodule";
}
