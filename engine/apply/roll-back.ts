// Reverses an apply from what is on disk alone, so it works alike after an error, a race and a crash.
import { mkdirSync, renameSync } from "node:fs";
import { folderOf, onDisk, pathText, type RepoPath } from "../git/path.ts";
import { inspect } from "../snapshot/stat.ts";
import { rawIdOf } from "../snapshot/working-files.ts";
import { closeJournal, discardJournal, type Journal, type JournalStep, stageFile } from "./journal.ts";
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

async function reverse(
  root: string,
  folder: string,
  step: JournalStep,
  index: number,
): Promise<Edited | undefined> {
  const { path, hash, before, after } = step;
  const file = onDisk(root, path);
  const old = stageFile(folder, `${index}.old`);
  const displaced = inspect(old);
  // A crash may have cut an earlier rollback short.
  const resumed = inspect(stageFile(folder, `${index}.undone`)) !== undefined;
  const edited = async (): Promise<Edited> => ({
    path,
    other: before && `${index}.old`,
    stranded: before !== undefined && (await rawIdOf(hash, old)) !== before.raw,
  });
  if (before && !displaced) return undefined;
  if (isDiverted(root, path)) return before && edited();
  const now = inspect(file);
  if (now && now.ino === displaced?.ino) return undefined;

  const waiting = inspect(stageFile(folder, `${index}.new`));
  if (!after || (waiting && waiting.ino !== now?.ino) || (resumed && !now)) {
    // Nothing of ours is there. If a replaced file's name is taken, it is by a later save.
    if (!before || (now && after)) return undefined;
    mkdirSync(onDisk(root, folderOf(path)), { recursive: true });
    return place(old, file) ? undefined : edited();
  }
  if (!now && !before) return undefined;
  if ((await rawIdOf(hash, file)) !== after.raw) return edited();
  const other = `${index}.undone${resumed ? Date.now() : ""}`;
  const aside = stageFile(folder, other);
  if (!before) renameSync(file, aside);
  else if (!replace(old, file, aside)) return edited();
  return (await rawIdOf(hash, aside)) === after.raw ? undefined : { path, other, stranded: true };
}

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

  if (edited.length === 0) {
    discardJournal(folder);
    return [];
  }
  const closed = closeJournal(home, folder, journal);
  return edited.map(({ path, other, stranded }) => ({
    note: `${pathText(path)} was edited in the meantime and is left as it is.${other ? ` Its other version is ${stageFile(closed, other)}.` : ""}`,
    stranded,
  }));
}
