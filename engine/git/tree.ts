import { Fault } from "../fault.ts";
import type { ObjectReader, ObjectStore, Oid } from "./object.ts";
import { childPath, pathText, type RepoPath } from "./path.ts";

export const Mode = {
  folder: 0o040000,
  file: 0o100644,
  executable: 0o100755,
  symlink: 0o120000,
  gitlink: 0o160000,
} as const;

/** Folders may nest this deep. Deeper trees are refused before they can overflow the stack. */
export const MAX_TREE_DEPTH = 512;

/** What a tree holds at one path. */
export interface Version {
  readonly mode: number;
  readonly id: Oid;
}

export interface TreeEntry extends Version {
  readonly name: RepoPath;
}

/** A file, symlink or gitlink that differs between two trees. */
export interface Change {
  readonly path: RepoPath;
  readonly before: Version | undefined;
  readonly after: Version | undefined;
}

export function isRegular(mode: number): boolean {
  return (mode & 0o170000) === 0o100000;
}

export function sameVersion(a: Version | undefined, b: Version | undefined): boolean {
  return a?.id === b?.id && a?.mode === b?.mode;
}

export function checkDepth(path: RepoPath, depth: number): void {
  if (depth > MAX_TREE_DEPTH) {
    throw new Fault("limit", `${pathText(path)} is nested more than ${MAX_TREE_DEPTH} folders deep.`);
  }
}

/** Git's order: a folder sorts as if its name ended in a slash. */
export function compareEntries(a: Omit<TreeEntry, "id">, b: Omit<TreeEntry, "id">): number {
  const left = a.mode === Mode.folder ? `${a.name}/` : a.name;
  const right = b.mode === Mode.folder ? `${b.name}/` : b.name;
  return left < right ? -1 : left > right ? 1 : 0;
}

/** The entries of a tree, in Git's order. `undefined` stands for an empty tree. */
export function readTree(objects: ObjectReader, id: Oid | undefined): TreeEntry[] {
  if (id === undefined) return [];
  const { type, data } = objects.read(id);
  if (type !== "tree") throw new Fault("corrupt", `Object ${id} is a ${type}, not a tree.`);
  const text = data.toString("latin1");
  const entries: TreeEntry[] = [];
  for (let at = 0; at < text.length;) {
    const space = text.indexOf(" ", at);
    const nul = text.indexOf("\0", space);
    const end = nul + 1 + objects.hash.bytes;
    const mode = Number.parseInt(text.slice(at, space), 8);
    const name = text.slice(space + 1, nul);
    if (space < 0 || nul < 0 || end > text.length || !(mode > 0) || name === "" || name.includes("/")) {
      throw new Fault("corrupt", `Tree ${id} is damaged.`);
    }
    // Old trees hold modes such as 100664, which Git reads as one of the two that it writes.
    const canonical = isRegular(mode) ? (mode & 0o100 ? Mode.executable : Mode.file) : mode & 0o170000;
    entries.push({ name, mode: canonical, id: data.toString("hex", nul + 1, end) });
    at = end;
  }
  return entries;
}

export function encodeTree(entries: readonly TreeEntry[]): Buffer {
  const sorted = entries.toSorted(compareEntries);
  const data = Buffer.allocUnsafe(sorted.reduce((sum, e) => sum + 8 + e.name.length + e.id.length / 2, 0));
  let at = 0;
  for (const { mode, name, id } of sorted) {
    at += data.write(`${mode.toString(8)} ${name}\0`, at, "latin1");
    at += data.write(id, at, "hex");
  }
  return data.subarray(0, at);
}

/** A function that finds paths in one tree, parsing each folder once. */
export function treeLookup(objects: ObjectReader, tree: Oid): (path: RepoPath) => Version | undefined {
  const folders = new Map<Oid, Map<RepoPath, TreeEntry>>();
  return (path) => {
    let found: Version | undefined = { mode: Mode.folder, id: tree };
    for (const name of path === "" ? [] : path.split("/")) {
      if (found?.mode !== Mode.folder) return undefined;
      const entries: Map<RepoPath, TreeEntry> = folders.get(found.id) ?? entriesByName(objects, found.id);
      folders.set(found.id, entries);
      found = entries.get(name);
    }
    return found;
  };
}

function entriesByName(objects: ObjectReader, tree: Oid | undefined): Map<RepoPath, TreeEntry> {
  return new Map(readTree(objects, tree).map((entry) => [entry.name, entry]));
}

/** Every file that differs, sorted by path. Equal subtrees are skipped by id. */
export function diffTrees(objects: ObjectReader, before: Oid | undefined, after: Oid | undefined): Change[] {
  const changes: Change[] = [];
  const leaf = (entry?: TreeEntry): Version | undefined =>
    entry && entry.mode !== Mode.folder ? { mode: entry.mode, id: entry.id } : undefined;
  const subtree = (entry?: TreeEntry): Oid | undefined =>
    entry?.mode === Mode.folder ? entry.id : undefined;
  const visit = (folder: RepoPath, old: Oid | undefined, now: Oid | undefined, depth: number): void => {
    if (old === now) return;
    checkDepth(folder, depth);
    const left = entriesByName(objects, old);
    const right = entriesByName(objects, now);
    for (const name of new Set([...left.keys(), ...right.keys()])) {
      const a = left.get(name);
      const b = right.get(name);
      if (sameVersion(a, b)) continue;
      const path = childPath(folder, name);
      if (leaf(a) || leaf(b)) changes.push({ path, before: leaf(a), after: leaf(b) });
      visit(path, subtree(a), subtree(b), depth + 1);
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

function editFolder(objects: ObjectStore, tree: Oid | undefined, edits: TreeEdits): Oid | undefined {
  const entries = entriesByName(objects, tree);
  const beneath = new Map<RepoPath, [RepoPath, Version | undefined][]>();
  for (const [path, version] of edits) {
    const slash = path.indexOf("/");
    if (slash !== -1) {
      const name = path.slice(0, slash);
      if (!beneath.has(name)) beneath.set(name, []);
      beneath.get(name)?.push([path.slice(slash + 1), version]);
    } else if (version) entries.set(path, { name: path, mode: version.mode, id: version.id });
    else entries.delete(path);
  }
  for (const [name, inner] of beneath) {
    const entry = entries.get(name);
    const old = entry?.mode === Mode.folder ? entry.id : undefined;
    const id = editFolder(objects, old, inner);
    if (id !== undefined) entries.set(name, { name, mode: Mode.folder, id });
    else if (old !== undefined) entries.delete(name);
  }
  return entries.size === 0 ? undefined : objects.write("tree", encodeTree([...entries.values()]));
}
