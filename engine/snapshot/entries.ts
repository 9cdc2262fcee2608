// Decides what one name in a folder is to a snapshot, and whether its file has to be read.
import type { IndexEntry } from "../git/index-file.ts";
import type { Oid } from "../git/object.ts";
import { childPath, folderOf, nameOf, type RepoPath } from "../git/path.ts";
import { Mode, type Version } from "../git/tree.ts";
import { Flag } from "./flags.ts";
import type { Entry, Found } from "./listing.ts";
import { RULE_FILES } from "./rules.ts";
import { isFolder, isRacy, modifiedAt, NO_STAT, sameStat, sizeBits, type StatBlock } from "./stat.ts";
import type { Tracking } from "./tracking.ts";
import { conversionOf, gitMode, type WorkingFiles } from "./working-files.ts";

/** What every step of one scan consults. */
export interface ScanContext {
  readonly files: WorkingFiles;
  readonly tracking: Tracking;
  /** When the scan began. */
  readonly now: number;
  /** Whether one of our refs already reaches this object, so that it need not be stored. */
  isHeld(path: RepoPath, id: Oid): boolean;
}

/** What a folder's outdated listing can still say about one of its names. */
export interface Memory {
  readonly known: Entry | undefined;
  readonly sameIgnores: boolean;
  readonly sameConversions: boolean;
  /** Whether the listing's tree is held, and with it every id that the listing has. */
  readonly held: boolean;
}

const NEVER_FROM_CACHE =
  Flag.racy | Flag.leftOut | Flag.absent | Flag.hidden | Flag.nested | Flag.listed | Flag.included;

export function bareEntry(name: RepoPath, stat: StatBlock, flags: number, version?: Version): Entry {
  return { name, stat, flags, mode: version?.mode ?? 0, id: version?.id ?? "", raw: "" };
}

export function indexFlags(entry: IndexEntry | undefined): number {
  return (entry?.skipWorktree ? Flag.skipWorktree : 0) | (entry?.assumeUnchanged ? Flag.assumeUnchanged : 0);
}

/** The folder that holds a name, and that folder's flags. */
interface Within {
  readonly folder: RepoPath;
  readonly flags: number;
}

export function isIgnored({ files }: ScanContext, place: Within, path: RepoPath, folder: boolean): boolean {
  return (place.flags & Flag.ignored) !== 0 || files.rules.ignoreIn(place.folder).ignores(path, folder);
}

/** Whether something on disk is left out, to be listed, or a file of the snapshot. */
export function presentEntry(
  context: ScanContext,
  place: Within,
  name: RepoPath,
  stat: StatBlock,
  { known, sameIgnores }: Memory,
): Entry {
  const { tracking, now } = context;
  const path = childPath(place.folder, name);
  const folder = isFolder(stat);
  // No tree may hold ".GIT", which is the Git directory itself on some file systems.
  if (tracking.excludes(path) || name.toLowerCase() === ".git") return bareEntry(name, stat, Flag.leftOut);
  const decided =
    sameIgnores &&
    known &&
    known.flags & (Flag.ignored | Flag.watched) &&
    !(known.flags & (Flag.absent | Flag.included)) &&
    isFolder(known.stat) === folder;
  const ignored = decided ? known.flags & Flag.ignored : isIgnored(context, place, path, folder);
  const flags = ignored ? Flag.ignored : 0;
  const watched = Flag.watched | (isRacy(stat, now) ? Flag.racy : 0);
  if (ignored && !tracking.has(path, folder)) {
    return bareEntry(name, stat, flags | Flag.leftOut | (RULE_FILES.includes(name) ? watched : 0));
  }
  return bareEntry(name, stat, flags | (folder ? Flag.listed : watched));
}

/** A name that the index flags but the disk lacks is no ordinary deletion. */
export function absentEntry({ tracking }: ScanContext, path: RepoPath): Entry | undefined {
  if (tracking.unusualIn(path)) return bareEntry(nameOf(path), NO_STAT, Flag.absent | Flag.listed);
  const indexed = tracking.index.get(path);
  const flags = indexFlags(indexed);
  if (!flags) return undefined;
  const hidden = !indexed?.skipWorktree || tracking.wasHidden(path);
  return bareEntry(nameOf(path), NO_STAT, flags | Flag.absent | (hidden ? Flag.hidden : 0), indexed);
}

/** Gives a file its mode, and its ids where the cache or the index vouches for them. False if it must be read. */
export function recognise(context: ScanContext, { path, entry }: Found, memory: Memory): boolean {
  const { files, tracking, isHeld } = context;
  if (entry.flags & Flag.absent)
    return !(entry.flags & Flag.hidden) && (entry.mode === Mode.gitlink || isHeld(path, entry.id));
  entry.mode = gitMode(files.repo, entry.stat, () => tracking.modeOf(path));
  const flagged = tracking.unusualIn(folderOf(path)) ? indexFlags(tracking.index.get(path)) : 0;
  if (flagged || tracking.wasHidden(path)) {
    entry.flags |= flagged | Flag.hidden;
    return false;
  }
  return memory.known
    ? takeFromCache(context, path, entry, memory.known, memory)
    : takeFromIndex(context, path, entry);
}

/** Whether a file with these cached `flags` was converted, or would be now. Otherwise new attributes leave its id alone. */
export function involvesConversion(
  files: WorkingFiles,
  path: RepoPath,
  flags: number,
  mode: number,
): boolean {
  return (flags & Flag.converted) !== 0 || conversionOf(files, path, mode) !== undefined;
}

function takeFromCache(
  { files, isHeld }: ScanContext,
  path: RepoPath,
  entry: Entry,
  known: Entry,
  { sameConversions, held }: Memory,
): boolean {
  if (!sameStat(known.stat, entry.stat) || known.mode !== entry.mode) return false;
  // A file that has to be read again is still untouched.
  entry.flags |= known.flags & Flag.pristine;
  if (known.flags & NEVER_FROM_CACHE) return false;
  if (!sameConversions && involvesConversion(files, path, known.flags, entry.mode)) return false;
  if (!held && !isHeld(path, known.id)) return false;
  entry.flags |= known.flags & (Flag.converted | Flag.filtered);
  [entry.id, entry.raw] = [known.id, known.raw];
  return true;
}

function takeFromIndex({ files, tracking, isHeld }: ScanContext, path: RepoPath, entry: Entry): boolean {
  const { stat, mode } = entry;
  const indexed = tracking.index.get(path);
  if (!indexed || indexed.stage !== 0 || !sameStat(indexed.stat, stat)) return false;
  if (modifiedAt(stat) >= tracking.index.modified || conversionOf(files, path, mode)) return false;
  // The size catches a file that was checked out under a conversion which is no longer configured.
  if (!isHeld(path, indexed.id) || files.repo.objects.size(indexed.id) !== sizeBits(stat)) return false;
  [entry.id, entry.raw] = [indexed.id, indexed.id];
  return true;
}
