// The journal of one apply. With the files beside it, it says enough to finish or reverse the apply at any point.
//
//   journals/<checkout>/staged.json    the journal, renamed to applied.json once every file is in place,
//                                      or to reversed.json after a rollback that left files to keep
//   journals/<checkout>/stage/N.new    what step N will put in place; gone once it has
//   journals/<checkout>/stage/N.old    the inode that step N displaced
//   journals/<checkout>/stage/written  the new bytes again, end to end, as the base of an undo
//
// `stage` is a symlink when the checkout is on another file system. A closed journal moves to its copy's folder.
import { cpSync, existsSync, lstatSync, mkdirSync, readlinkSync, renameSync, symlinkSync } from "node:fs";
import { dirname, join } from "node:path";
import { Fault } from "../fault.ts";
import { namesIn, readOptional } from "../git/files.ts";
import type { HashFormat, Oid } from "../git/object.ts";
import { folderOf, type RepoPath } from "../git/path.ts";
import type { Repository } from "../git/repository.ts";
import { childFolder, journalsFolder, privateFolder } from "../home.ts";
import type { ForkChange } from "../lineage/transactions.ts";
import { removeTree, shareFileSystem } from "../platform/file-system.ts";
import type { Form } from "../snapshot/working-files.ts";

export interface FileState extends Form {
  readonly raw: Oid;
}

export interface JournalStep {
  readonly path: RepoPath;
  /** Of the repository that the path belongs to. */
  readonly hash: HashFormat;
  readonly before?: FileState | undefined;
  /** `at` is its place in `written`. A large file has none. */
  readonly after?: (FileState & { readonly at?: number | undefined; readonly size: number }) | undefined;
}

export type Folder = readonly [path: RepoPath, permissions: number];

export interface Journal {
  readonly id: string;
  readonly root: string;
  /** Removals come first. */
  readonly steps: readonly JournalStep[];
  /** Folders to make, outermost first. */
  readonly made: readonly Folder[];
  /** Folders to remove if they end up empty, innermost first. */
  readonly emptied: readonly Folder[];
  /** What the store must record once the apply is whole. */
  readonly receipt: ForkChange;
}

export const STAGED = "staged.json";
export const APPLIED = "applied.json";
export const REVERSED = "reversed.json";

/** The folders whose entries an apply changes. */
export function changedFolders({ steps, made, emptied }: Journal): Set<RepoPath> {
  return new Set(
    [...steps.map(({ path }) => path), ...[...made, ...emptied].map(([path]) => path)].map(folderOf),
  );
}

export function journalFolder(home: string, checkout: string): string {
  return join(journalsFolder(home), checkout);
}

export function closedJournalFolder(home: string, copy: string, apply: string): string {
  return join(childFolder(home, copy), "joins", apply);
}

/** Whether a rollback left files with this copy, which may be the only ones with an edit. */
export function hasKeptFiles(home: string, copy: string): boolean {
  const folder = closedJournalFolder(home, copy, "");
  return namesIn(folder).some((apply) => existsSync(join(folder, apply, REVERSED)));
}

export function stageFile(folder: string, name: string): string {
  return `${folder}/stage/${name}`;
}

/** Makes the journal's folder, with a stage outside the work tree but on its file system. */
export function openJournal(folder: string, repo: Repository, id: string): void {
  const stage = join(privateFolder(folder), "stage");
  if (shareFileSystem(folder, repo.root)) return mkdirSync(stage);
  const near = [repo.gitDir, dirname(repo.root)].find((each) => shareFileSystem(each, repo.root));
  if (!near) {
    throw new Fault(
      "unsupported",
      `Nothing outside ${repo.root} is on its file system, so files cannot be swapped in safely. Set REPLICATE_HOME to a folder that is.`,
    );
  }
  symlinkSync(join(near, `.replicate-stage-${id}`), stage);
  mkdirSync(readlinkSync(stage), { mode: 0o700 });
}

export function readJournal(folder: string, name: string): Journal | undefined {
  const text = readOptional(join(folder, name))?.toString();
  try {
    return text === undefined ? undefined : (JSON.parse(text) as Journal);
  } catch (cause) {
    // No file is displaced until the journal is on disk, so a torn one has nothing to reverse.
    if (!namesIn(join(folder, "stage")).some((each) => each.endsWith(".old"))) return undefined;
    throw new Fault(
      "corrupt",
      `The journal in ${folder} is damaged. The files that it displaced are in its stage folder; move the journal's folder away once you have what you need.`,
      { cause },
    );
  }
}

function distantStage(folder: string): string | undefined {
  const stage = join(folder, "stage");
  return lstatSync(stage, { throwIfNoEntry: false })?.isSymbolicLink() ? readlinkSync(stage) : undefined;
}

/** Keeps the journal and the displaced files with the copy. Safe to repeat after a crash. */
export function closeJournal(home: string, folder: string, journal: Journal): void {
  const closed = closedJournalFolder(home, journal.receipt.id, journal.id);
  const distant = distantStage(folder);
  const near = join(folder, "stage.near");
  if (distant && existsSync(distant) && !existsSync(near)) {
    removeTree(`${near}.part`);
    cpSync(distant, `${near}.part`, { recursive: true, verbatimSymlinks: true });
    renameSync(`${near}.part`, near);
  }
  if (distant) for (const path of [distant, join(folder, "stage")]) removeTree(path);
  if (existsSync(near)) renameSync(near, join(folder, "stage"));
  privateFolder(dirname(closed));
  renameSync(folder, closed);
}

/** Ends a journal that has been rolled back. With `keep`, its files move to the copy's folder. */
export function closeReversed(home: string, folder: string, journal: Journal, keep: boolean): void {
  if (!keep) return discardJournal(folder);
  renameSync(join(folder, STAGED), join(folder, REVERSED));
  closeJournal(home, folder, journal);
}

/** For a journal whose apply has left no trace in the checkout. */
export function discardJournal(folder: string): void {
  // Without its staged files, a journal would read as one that had swapped them all in.
  removeTree(join(folder, STAGED));
  const distant = distantStage(folder);
  if (distant) removeTree(distant);
  removeTree(folder);
}
