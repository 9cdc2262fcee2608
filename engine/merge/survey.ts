// Walks the three trees together, and only as deep as both sides' changes meet.
import type { ObjectReader, Oid } from "../git/object.ts";
import { childPath, type RepoPath } from "../git/path.ts";
import { checkDepth, compareEntries, Mode, sameVersion, type TreeEntry, type Version } from "../git/tree.ts";
import { Tree } from "../git/tree-object.ts";
import { opposite, type Side, SIDES } from "./conflict.ts";
import { inTableOrder } from "./table-order.ts";

export type Trio<T> = Record<"base" | Side, T>;

/** The files that meet at one path. Renames move versions between slots. */
export interface Slot extends Trio<Version | undefined> {
  /** Where each side's version came from, if a rename brought one here. */
  origins?: Record<Side, RepoPath>;
}

export interface File extends Version {
  readonly path: RepoPath;
}

export interface DeletedFile extends File {
  /** Why the merge needs to know whether it was renamed: the other side changed it, or added to its folder. */
  readonly needed: "content" | "folder" | undefined;
}

/** Why a removed folder's new name is needed: for a file that the other side added in it, or above it. */
export type FolderNeed = "itself" | "above" | undefined;

/** What one side did that may add up to renames. The lists are in Git's order, which breaks ties. */
export interface Moves {
  readonly deleted: DeletedFile[];
  readonly added: File[];
  readonly removedFolders: Map<RepoPath, FolderNeed>;
}

export interface Survey {
  /** Files that differ, outside the one-sided folders. */
  readonly slots: Map<RepoPath, Slot>;
  /** Paths of slots at which a side has a folder. */
  readonly clashes: Set<RepoPath>;
  /** Folders that only one side changed, with that side's version. They are taken whole. */
  readonly oneSided: Record<Side, Map<RepoPath, Trio<Oid | undefined>>>;
  /** A side's moves, or nothing if no rename of its could change the outcome. Call it once per side. */
  movesOf(side: Side): Moves | undefined;
}

export function surveyTrees(objects: ObjectReader, roots: Trio<Oid>): Survey {
  const slots = new Map<RepoPath, Slot>();
  const clashes = new Set<RepoPath>();
  const oneSided: Survey["oneSided"] = { ours: new Map(), theirs: new Map() };
  const noMoves = (): Moves => ({ deleted: [], added: [], removedFolders: new Map() });
  const moves = { ours: noMoves(), theirs: noMoves() };

  const noteMoves = (path: RepoPath, files: Slot, inMovedFolder: boolean): void => {
    for (const side of SIDES) {
      const { base, [side]: now, [opposite(side)]: other } = files;
      if (now && !base) moves[side].added.push({ path, mode: now.mode, id: now.id });
      if (base && !now) {
        const needed = !sameVersion(base, other) ? "content" : inMovedFolder ? "folder" : undefined;
        moves[side].deleted.push({ path, mode: base.mode, id: base.id, needed });
      }
    }
  };

  /** `inMovedFolder`: this folder or one above was removed by one side and got a new file from the other. */
  const visit = (
    folder: RepoPath,
    trees: Trio<Oid | undefined>,
    depth: number,
    inMovedFolder: boolean,
    movesOnly: boolean,
  ): void => {
    checkDepth(folder, depth);
    const rows = differingEntries(objects, trees);
    for (const side of SIDES) {
      if (!trees.base || trees[side]) continue;
      const gainedFile = rows.some(({ files }) => !files.base && files[opposite(side)]);
      moves[side].removedFolders.set(folder, gainedFile ? "itself" : inMovedFolder ? "above" : undefined);
      inMovedFolder ||= gainedFile;
    }
    for (const { name, files, folders } of rows) {
      const path = childPath(folder, name);
      const hasFile = files.base || files.ours || files.theirs;
      if (hasFile) {
        noteMoves(path, files, inMovedFolder);
        if (!movesOnly) slots.set(path, files);
      }
      if (!folders.base && !folders.ours && !folders.theirs) continue;
      if (hasFile && !movesOnly) clashes.add(path);
      const idle = SIDES.find(
        (side) => folders[side] === folders.base && sameVersion(files[side], files.base),
      );
      if (idle && !inMovedFolder && !movesOnly) oneSided[opposite(idle)].set(path, folders);
      else visit(path, folders, depth + 1, inMovedFolder, movesOnly);
    }
  };
  visit("", roots, 0, false, false);

  const movesOf = (side: Side): Moves | undefined => {
    if (!moves[side].deleted.some((file) => file.needed)) return undefined;
    for (const folder of inTableOrder(oneSided[side].keys())) {
      const trees = oneSided[side].get(folder)!;
      visit(folder, trees, folder.split("/").length, false, true);
    }
    return moves[side];
  };
  return { slots, clashes, oneSided, movesOf };
}

/** One name in the three trees. */
interface Row {
  readonly name: RepoPath;
  readonly files: Slot;
  readonly folders: Trio<Oid | undefined>;
}

/** The names at which the three trees are not all the same, in tree order. */
function differingEntries(objects: ObjectReader, trees: Trio<Oid | undefined>): Row[] {
  const base = Tree.read(objects, trees.base);
  const rows = new Map<RepoPath, Row>();
  const order: TreeEntry[] = [];
  const place = (row: Row, who: keyof Trio<unknown>, entry: TreeEntry | undefined): void => {
    row.files[who] = entry?.mode === Mode.folder ? undefined : entry;
    row.folders[who] = entry?.mode === Mode.folder ? entry.id : undefined;
  };
  const rowFor = (entry: TreeEntry, old: TreeEntry | undefined): Row => {
    let row = rows.get(entry.name);
    if (!row) {
      const file = old?.mode === Mode.folder ? undefined : old;
      const folder = old?.mode === Mode.folder ? old.id : undefined;
      row = {
        name: entry.name,
        files: { base: file, ours: file, theirs: file },
        folders: { base: folder, ours: folder, theirs: folder },
      };
      rows.set(entry.name, row);
      order.push(entry);
    }
    return row;
  };
  for (const side of SIDES) {
    if (trees[side] === trees.base) continue;
    for (const [old, entry] of base.differences(Tree.read(objects, trees[side])).values()) {
      place(rowFor((entry ?? old) as TreeEntry, old), side, entry);
    }
  }
  return order.sort(compareEntries).map((entry) => rows.get(entry.name)!);
}
