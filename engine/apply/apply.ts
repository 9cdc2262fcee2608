// The only writer of a parent's files: all of a list of steps, or none. The caller holds the checkout's lock.
import { existsSync, mkdirSync, renameSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { Fault, toFault } from "../fault.ts";
import { unlessAbsent } from "../git/files.ts";
import { folderOf, onDisk, type RepoPath } from "../git/path.ts";
import type { Repository } from "../git/repository.ts";
import { diskMode, sameContentStat, sameStat, statBlock } from "../snapshot/stat.ts";
import { rawIdOf } from "../snapshot/working-files.ts";
import {
  APPLIED,
  changedFolders,
  closeReversed,
  discardJournal,
  type Journal,
  journalFolder,
  openJournal,
  STAGED,
  stageFile,
} from "./journal.ts";
import type { Ground } from "./obstacles.ts";
import { type Kept, rollBack } from "./roll-back.ts";
import { stage } from "./stage.ts";
import type { Expected, Step } from "./step.ts";
import { isDiverted, place, removeIfEmpty, replace } from "./swap.ts";
import { syncAll } from "./syncs.ts";

export interface ApplyRequest extends Pick<Journal, "id" | "receipt"> {
  readonly home: string;
  readonly checkout: string;
  readonly repo: Repository;
  readonly steps: readonly Step[];
  readonly ground: Ground;
}

/** Someone changed `path` during the apply, which was rolled back. */
export interface Disturbance {
  readonly path: RepoPath;
  readonly kept: readonly Kept[];
}

function isUntouched(file: string | Buffer, { stat }: Expected): boolean {
  const now = statBlock(file);
  return now !== undefined && sameContentStat(now, stat) && diskMode(now) === diskMode(stat);
}

/** Returns the first path that is no longer as it was merged. */
function swapAll(folder: string, journal: Journal, steps: readonly Step[]): RepoPath | undefined {
  const { root } = journal;
  const swap = ({ path, before, after }: Step, index: number): boolean => {
    const file = onDisk(root, path);
    const staged = stageFile(folder, `${index}.new`);
    const old = stageFile(folder, `${index}.old`);
    if (!before) return place(staged, file);
    if (!isUntouched(file, before)) return false;
    if (!after) renameSync(file, old);
    return (!after || replace(staged, file, old)) && isUntouched(old, before);
  };
  // One path in each folder is enough to find a folder that has become a symlink.
  const diverted = (kind: readonly Step[]): RepoPath | undefined =>
    [...new Map(kind.map(({ path }) => [folderOf(path), path])).values()].find((path) =>
      isDiverted(root, path),
    );
  const removals = steps.filter(({ after }) => !after);
  const writes = steps.slice(removals.length);
  const run = (kind: readonly Step[], first: number): RepoPath | undefined =>
    kind.find((step, index) => !unlessAbsent(() => swap(step, first + index)))?.path;

  const disturbed =
    steps.find(({ path, before }) => before && !sameStat(statBlock(onDisk(root, path)), before.stat))?.path ??
    diverted(removals) ??
    run(removals, 0);
  if (disturbed !== undefined) return disturbed;
  for (const [path] of journal.emptied) removeIfEmpty(onDisk(root, path));
  const inTheWay = diverted(writes);
  if (inTheWay !== undefined) return inTheWay;
  for (const [path, mode] of journal.made) mkdirSync(onDisk(root, path), { mode, recursive: true });
  return run(writes, removals.length);
}

/** A program that had the old file open may have written to it since the swap. */
async function lateEdit(folder: string, steps: readonly Step[]): Promise<RepoPath | undefined> {
  for (const [index, { path, hash, before }] of steps.entries()) {
    const old = stageFile(folder, `${index}.old`);
    if (before && (!isUntouched(old, before) || (before.racy && (await rawIdOf(hash, old)) !== before.raw)))
      return path;
  }
  return undefined;
}

/** Stages the new files and makes the journal durable. The checkout is not touched. */
async function prepare(folder: string, request: ApplyRequest, steps: readonly Step[]): Promise<Journal> {
  const { repo, id, receipt, ground } = request;
  const { made, emptied } = ground;
  openJournal(folder, repo, id);
  const journal = { id, root: repo.root, steps: await stage(folder, steps), made, emptied, receipt };
  writeFileSync(join(folder, STAGED), JSON.stringify(journal), { mode: 0o600 });
  // Only now: a sync that is under way makes the file system wait before it creates the next file.
  const files = steps.flatMap(({ after }, index) =>
    after && !after.symlink ? [stageFile(folder, `${index}.new`)] : [],
  );
  await syncAll([...files, join(folder, STAGED), join(folder, "stage"), folder, dirname(folder)]);
  return journal;
}

/** Swaps every file in and marks the journal `applied`, or returns the first path that someone changed. */
async function carryOut(
  folder: string,
  journal: Journal,
  steps: readonly Step[],
): Promise<RepoPath | undefined> {
  const disturbed = swapAll(folder, journal, steps);
  if (disturbed !== undefined) return disturbed;
  const changed = [...changedFolders(journal)].map((each) => onDisk(journal.root, each));
  await syncAll([join(folder, "stage"), ...changed]);
  const late = await lateEdit(folder, steps);
  if (late !== undefined) return late;
  renameSync(join(folder, STAGED), join(folder, APPLIED));
  // Were this lost once the store had the receipt, recovery would reverse a join that was reported.
  await syncAll([folder]);
  return undefined;
}

function failure(root: string, cause: unknown, aftermath: string): Fault {
  const { code, message } = toFault(cause);
  return new Fault(code, `Cannot change the files in ${root}: ${message}\n${aftermath}`, { cause });
}

/** On success the journal stays open, as `applied`, until the store has its receipt. */
export async function apply(request: ApplyRequest): Promise<Disturbance | undefined> {
  const { home } = request;
  const { root } = request.repo;
  const folder = journalFolder(home, request.checkout);
  // Additions come last: after a disturbance, others have then seen no file come and go.
  const rank = ({ before, after }: Step): number => (!after ? 0 : before ? 1 : 2);
  const steps = request.steps.toSorted((a, b) => rank(a) - rank(b));
  const journal = await prepare(folder, request, steps).catch((error: unknown) => {
    discardJournal(folder);
    throw failure(root, error, "No file was changed.");
  });
  const takeBack = async (): Promise<Kept[]> => {
    try {
      if (existsSync(join(folder, APPLIED))) renameSync(join(folder, APPLIED), join(folder, STAGED));
      const kept = await rollBack(home, folder, journal);
      closeReversed(home, folder, journal, kept.length > 0);
      return kept;
    } catch (error) {
      throw failure(root, error, 'Some may be changed. Once that is put right, run "replicate recover".');
    }
  };
  const path = await carryOut(folder, journal, steps).catch(async (error: unknown) => {
    const notes = (await takeBack()).map(({ note }) => note);
    throw failure(root, error, ["Every change was taken back.", ...notes].join(" "));
  });
  return path === undefined ? undefined : { path, kept: await takeBack() };
}
