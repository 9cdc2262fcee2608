// The shortcut that spares a join a sweep of the parent: it reads only the paths that the copy changed.
import { readIndex } from "../git/index-file.ts";
import type { Oid } from "../git/object.ts";
import { childPath, foldersAbove, nameOf, onDisk, type RepoPath } from "../git/path.ts";
import { type Change, editTree, isRegular, Mode, readTree, sameVersion, treeLookup } from "../git/tree.ts";
import { Flag } from "../snapshot/flags.ts";
import type { Entry } from "../snapshot/listing.ts";
import { diskMode, inspect, isRacy, isSymlink, statBlock } from "../snapshot/stat.ts";
import { type BlobSink, gitMode, identify, type WorkingFiles } from "../snapshot/working-files.ts";
import type { Scratch } from "./trees.ts";

/** The parent's side of a join. */
export interface Ours {
  readonly tree: Oid;
  /** The file on disk behind a path of the tree. */
  entryAt(path: RepoPath): Entry | undefined;
}

export interface ProbeRequest {
  readonly files: WorkingFiles;
  readonly objects: Scratch;
  readonly store: BlobSink;
  readonly base: Oid;
  readonly theirs: Oid;
  readonly changes: readonly Change[];
}

/**
 * The base with the parent's present files at the changed paths, which merges as the parent's whole tree
 * would. Gives nothing wherever a rename, an ignore rule or a change of type could make the rest matter.
 */
export async function probe({
  files,
  objects,
  store,
  base,
  theirs,
  changes,
}: ProbeRequest): Promise<Ours | undefined> {
  const { repo } = files;
  const inBase = treeLookup(objects, base);
  const inTheirs = treeLookup(objects, theirs);
  const now = Date.now();

  const holdsBaseFile = (folder: RepoPath, tree: Oid): boolean =>
    readTree(objects, tree).some(({ name, mode, id }) => {
      const stats = inspect(onDisk(repo.root, childPath(folder, name)));
      if (mode === Mode.folder) return stats?.isDirectory() && holdsBaseFile(childPath(folder, name), id);
      return mode !== Mode.gitlink && (stats?.isFile() || stats?.isSymbolicLink());
    });

  // A folder that either side emptied or replaced may have been renamed.
  const receiving = new Set(
    changes.filter(({ before }) => !before).flatMap(({ path }) => foldersAbove(path)),
  );
  for (const folder of new Set(changes.flatMap(({ path }) => foldersAbove(path)))) {
    const based = inBase(folder);
    const stats = inspect(onDisk(repo.root, folder));
    if (stats ? !stats.isDirectory() : based) return undefined;
    if (!based) continue;
    if (based.mode !== Mode.folder || inTheirs(folder)?.mode !== Mode.folder) return undefined;
    if (receiving.has(folder) && !holdsBaseFile(folder, based.id)) return undefined;
  }

  // Under these settings the disk alone cannot say whether the parent has a name.
  const unsure = repo.config.flag("core.ignoreCase", false) || repo.config.flag("core.sparseCheckout", false);
  const entries = new Map<RepoPath, Entry>();
  for (const { path, before, after } of changes) {
    if (unsure && !(before && after)) return undefined;
    const stat = statBlock(onDisk(repo.root, path));
    if (!before && !stat && !inBase(path)) continue;
    if (!before || !stat || !(isSymlink(stat) || isRegular(diskMode(stat)))) return undefined;
    const mode = gitMode(repo, stat, () => readIndex(repo).get(path)?.mode ?? before.mode);
    if (isRegular(mode) !== isRegular(before.mode)) return undefined;
    entries.set(path, {
      name: nameOf(path),
      stat,
      mode,
      id: "",
      raw: "",
      flags: isRacy(stat, now) ? Flag.racy : 0,
    });
  }
  for (const [path, entry] of entries) {
    const unlessInBase: BlobSink = async (blob, id) => (id === inBase(path)?.id ? id : store(blob, id));
    if (!(await identify(files, path, entry, unlessInBase))) return undefined;
  }
  const edits = [...entries].filter(([path, entry]) => !sameVersion(entry, inBase(path)));
  return {
    tree: edits.length === 0 ? base : editTree(objects, base, edits),
    entryAt: (path) => entries.get(path),
  };
}
