// Reverses an apply from what is on disk alone, so it works alike after an error, a race and a crash.
import { mkdirSync, renameSync, unlinkSync } from "node:fs";
import { folderOf, onDisk, pathText, type RepoPath } from "../git/path.ts";
import { inspect } from "../snapshot/stat.ts";
import { rawIdOf } from "../snapshot/working-files.ts";
import { changedFolders, closedJournalFolder, type Journal, type JournalStep, stageFile } from "./journal.ts";
import { syncAll } from "./syncs.ts";
import { isDiverted, place, removeIfEmpty, replace } from "./swap.ts";

/** A file that was edited after the apply wrote it, and so was not put back. */
export interface Kept {
  readonly note: string;
  /** Whether an edit now exists only in the file that the note names. */
  readonly stranded: boolean;
}

interface Edited {
  readonly path: RepoPath;
  /** The staged file that holds its other version. */
  readonly other: string | undefined;
  readonly stranded: boolean;
}

/** Takes back what one step did, unless the file has been edited since. Safe to repeat at any point. */
async function reverse(
  root: string,
  folder: string,
  { path, hash, before, after }: JournalStep,
  index: number,
): Promise<Edited | undefined> {
  const file = onDisk(root, path);
  const old = stageFile(folder, `${index}.old`);
  const undone = stageFile(folder, `${index}.undone`);
  const [displaced, takenOut] = [inspect(old), inspect(undone)];
  const edited = async (): Promise<Edited> => ({
    path,
    other: before && `${index}.old`,
    stranded: before !== undefined && (await rawIdOf(hash, old)) !== before.raw,
  });
  /** Our file may have been edited in the moment before it was taken out. */
  const checkTakenOut = async (): Promise<Edited | undefined> =>
    (await rawIdOf(hash, undone)) === after?.raw
      ? undefined
      : { path, other: `${index}.undone`, stranded: true };

  // The step never began, or an earlier rollback finished with it.
  if (before ? !displaced : takenOut) return takenOut && checkTakenOut();
  if (isDiverted(root, path)) return before && edited();
  const now = inspect(file);
  if (now && now.ino === displaced?.ino) return takenOut && checkTakenOut();

  const waiting = inspect(stageFile(folder, `${index}.new`));
  const neverPlaced = !after || (waiting && waiting.ino !== now?.ino);
  if (neverPlaced || (!now && (takenOut || !before))) {
    // Nothing of ours is there. If a replaced file's name is taken, it is by a later save.
    if (!before || (now && after)) return undefined;
    mkdirSync(onDisk(root, folderOf(path)), { recursive: true });
    return place(old, file) ? takenOut && checkTakenOut() : edited();
  }
  if ((await rawIdOf(hash, file)) !== after.raw) return edited();
  // An earlier rollback got only as far as giving our file its second name.
  if (takenOut) unlinkSync(undone);
  if (!before) renameSync(file, undone);
  else if (!replace(old, file, undone)) return edited();
  return checkTakenOut();
}

/** The caller then ends the journal with `closeReversed`, and keeps its files if any note names them. */
export async function rollBack(home: string, folder: string, journal: Journal): Promise<Kept[]> {
  const { root } = journal;
  const edited: Edited[] = [];
  const reverseAll = async (writes: boolean): Promise<void> => {
    for (const [index, step] of [...journal.steps.entries()].reverse()) {
      const found = writes === Boolean(step.after) ? await reverse(root, folder, step, index) : undefined;
      if (found) edited.push(found);
    }
  };
  await reverseAll(true);
  for (const [path] of journal.made.toReversed())
    if (!isDiverted(root, path)) removeIfEmpty(onDisk(root, path));
  for (const [path, mode] of journal.emptied.toReversed()) {
    if (!isDiverted(root, path) && !inspect(onDisk(root, path)))
      mkdirSync(onDisk(root, path), { mode, recursive: true });
  }
  await reverseAll(false);
  // The displaced files are about to lose their names in the stage.
  await syncAll([...changedFolders(journal)].map((each) => onDisk(root, each)));

  const closed = closedJournalFolder(home, journal.receipt.id, journal.id);
  return edited.map(({ path, other, stranded }) => ({
    note: `${pathText(path)} was edited in the meantime and is left as it is.${other ? ` Its other version is ${stageFile(closed, other)}.` : ""}`,
    stranded,
  }));
}
