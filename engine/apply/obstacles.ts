// What stands between a list of steps and the checkout: things in the way, and folders to make or remove.
import { Fault } from "../fault.ts";
import { childPath, foldersAbove, onDisk, pathText, type RepoPath } from "../git/path.ts";
import { readNames } from "../platform/file-system.ts";
import { inspect, sameContentStat, toStatBlock } from "../snapshot/stat.ts";
import type { Folder } from "./journal.ts";
import type { Step } from "./step.ts";

export interface Ground {
  /** For each path that cannot be written, what is in its way. */
  readonly blocked: Map<RepoPath, RepoPath>;
  readonly made: Folder[];
  readonly emptied: Folder[];
}

export interface GroundOptions {
  /** The permissions for a folder that has to be made. */
  modeFor(folder: RepoPath): number;
  /** Someone's working folder, which stays even when empty. */
  readonly occupied: RepoPath;
}

export function surveyGround(
  root: string,
  steps: readonly Step[],
  { modeFor, occupied }: GroundOptions,
): Ground {
  const removals = steps.filter(({ after }) => !after);
  const removed = new Set(removals.map(({ path }) => path));
  const removedInAnyCase = new Map(removals.map(({ path, before }) => [path.toLowerCase(), before]));
  const blocked = new Map<RepoPath, RepoPath>();
  const made = new Map<RepoPath, number>();
  const emptied = new Map<RepoPath, number>();
  const standing = new Map<RepoPath, number>();

  /** The first thing at or under `path` that the steps do not remove. Empty folders there must go too. */
  const survivorAt = (path: RepoPath): RepoPath | undefined => {
    const stats = inspect(onDisk(root, path));
    if (!stats || removed.has(path)) return undefined;
    if (!stats.isDirectory()) {
      // Where names ignore case, a file that is being renamed answers to both.
      const renamed = removedInAnyCase.get(path.toLowerCase());
      return renamed && sameContentStat(toStatBlock(stats), renamed.stat) ? undefined : path;
    }
    emptied.set(path, Number(stats.mode) & 0o777);
    for (const name of readNames(onDisk(root, path))) {
      const survivor = survivorAt(childPath(path, name));
      if (survivor !== undefined) return survivor;
    }
    return undefined;
  };

  const obstacleTo = ({ path, before }: Step): RepoPath | undefined => {
    let fresh = false;
    for (const folder of foldersAbove(path)) {
      if (standing.has(folder)) continue;
      const absent: boolean = fresh || made.has(folder) || removed.has(folder);
      const stats: ReturnType<typeof inspect> = absent ? undefined : inspect(onDisk(root, folder));
      if (stats && !stats.isDirectory()) return folder;
      if (stats) standing.set(folder, Number(stats.mode) & 0o777);
      else if (!made.has(folder)) made.set(folder, modeFor(folder));
      fresh = !stats;
    }
    return before || fresh ? undefined : survivorAt(path);
  };

  for (const step of steps) {
    if (/(^|\/)(\.\.?|\.git|)(\/|$)/i.test(step.path)) {
      throw new Fault(
        "unsupported",
        `Refusing to write ${pathText(step.path)}, which is not an ordinary path in the checkout.`,
      );
    }
    const obstacle = obstacleTo(step);
    if (obstacle !== undefined) blocked.set(step.path, obstacle);
  }
  const needed = new Set([
    ...steps.flatMap(({ path, after }) => (after ? foldersAbove(path) : [])),
    ...foldersAbove(`${occupied}/`),
  ]);
  for (const folder of new Set(removals.flatMap(({ path }) => foldersAbove(path)))) {
    if (!needed.has(folder)) emptied.set(folder, standing.get(folder) ?? 0o755);
  }
  return { blocked, made: [...made], emptied: [...emptied].sort(([a], [b]) => b.length - a.length) };
}
