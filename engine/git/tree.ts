// Whole trees: finding paths, comparing and editing.
import { Fault } from "../fault.ts";
import type { ObjectReader, ObjectStore, Oid } from "./object.ts";
import { childPath, folderOf, nameOf, pathText, type RepoPath } from "./path.ts";
import { Mode, Tree, type TreeEntry, type Version } from "./tree-object.ts";

export { compareEntries, encodeTree, isRegular, Mode, type TreeEntry, type Version } from "./tree-object.ts";

/** Folders may nest this deep. Deeper trees are refused before they can overflow the stack. */
export const MAX_TREE_DEPTH = 512;

/** A file, symlink or gitlink that differs between two trees. */
export interface Change {
  readonly path: RepoPath;
  readonly before: Version | undefined;
  readonly after: Version | undefined;
}

export function sameVersion(a: Version | undefined, b: Version | undefined): boolean {
  return a?.id === b?.id && a?.mode === b?.mode;
}

export function checkDepth(path: RepoPath, depth: number): void {
  if (depth > MAX_TREE_DEPTH) {
    throw new Fault("limit", `${pathText(path)} is nested more than ${MAX_TREE_DEPTH} folders deep.`);
  }
}

/** The entries of a tree, in Git's order. `undefined` stands for an empty tree. */
export function readTree(objects: ObjectReader, id: Oid | undefined): TreeEntry[] {
  return Tree.read(objects, id).entries();
}

function subtreeOf(version: Version | undefined): Oid | undefined {
  return version?.mode === Mode.folder ? version.id : undefined;
}

/** A function that finds paths in one tree. */
export function treeLookup(objects: ObjectReader, tree: Oid): (path: RepoPath) => Version | undefined {
  const folders = new Map<RepoPath, Tree>();
  const find = (path: RepoPath): Version | undefined => {
    if (path === "") return { mode: Mode.folder, id: tree };
    const folder = folderOf(path);
    let above = folders.get(folder);
    if (!above) folders.set(folder, (above = Tree.read(objects, subtreeOf(find(folder)))));
    return above.get(nameOf(path));
  };
  return find;
}

/** Every file that differs, sorted by path. Equal subtrees are skipped by id. */
export function diffTrees(objects: ObjectReader, before: Oid | undefined, after: Oid | undefined): Change[] {
  const changes: Change[] = [];
  const leaf = (entry?: TreeEntry): Version | undefined =>
    entry && entry.mode !== Mode.folder ? { mode: entry.mode, id: entry.id } : undefined;
  const visit = (folder: RepoPath, old: Oid | undefined, now: Oid | undefined, depth: number): void => {
    if (old === now) return;
    checkDepth(folder, depth);
    for (const [name, [a, b]] of Tree.read(objects, old).differences(Tree.read(objects, now))) {
      const change = { path: childPath(folder, name), before: leaf(a), after: leaf(b) };
      if (change.before || change.after) changes.push(change);
      visit(change.path, subtreeOf(a), subtreeOf(b), depth + 1);
    }
  };
  visit("", before, after, 0);
  return changes.sort((a, b) => (a.path < b.path ? -1 : 1));
}

export type TreeEdits = Iterable<readonly [RepoPath, Version | undefined]>;

/**
 * Sets each path to a version, or removes it, and rewrites only the folders above. Emptied folders
 * go. Entries set beneath a path replace a file at that path.
 */
export function editTree(objects: ObjectStore, tree: Oid | undefined, edits: TreeEdits): Oid {
  return editFolder(objects, tree, edits) ?? objects.write("tree", Buffer.alloc(0));
}

function editFolder(objects: ObjectStore, id: Oid | undefined, edits: TreeEdits): Oid | undefined {
  const tree = Tree.read(objects, id);
  const own = new Map<RepoPath, Version | undefined>();
  const beneath = new Map<RepoPath, [RepoPath, Version | undefined][]>();
  for (const [path, version] of edits) {
    const slash = path.indexOf("/");
    if (slash === -1) own.set(path, version);
    else {
      const name = path.slice(0, slash);
      if (!beneath.has(name)) beneath.set(name, []);
      beneath.get(name)?.push([path.slice(slash + 1), version]);
    }
  }
  for (const [name, inner] of beneath) {
    const old = subtreeOf(own.has(name) ? own.get(name) : tree.get(name));
    const edited = editFolder(objects, old, inner);
    if (edited !== undefined) own.set(name, { mode: Mode.folder, id: edited });
    else if (old !== undefined) own.set(name, undefined);
  }
  const data = tree.with(own);
  return data.length === 0 ? undefined : objects.write("tree", data);
}
