// The first half of a scan: decides what belongs in the snapshot and which files must be read.
// It reads no file's content, and lists only the folders whose cached listing no longer holds.
import { hash } from "node:crypto";
import { Fault, hasCode } from "../fault.ts";
import { conversionFingerprint } from "../git/conversion.ts";
import { unlessAbsent } from "../git/files.ts";
import type { IndexEntry } from "../git/index-file.ts";
import type { Oid } from "../git/object.ts";
import { childPath, folderOf, nameOf, onDisk, type RepoPath } from "../git/path.ts";
import { checkDepth, isRegular, Mode, type Version } from "../git/tree.ts";
import { readNames } from "../platform/file-system.ts";
import { type Entry, Flag, Listing, type ListingHead, type ListingLookup } from "./listing.ts";
import { nestedRepository } from "./nested.ts";
import { RULE_FILES } from "./rules.ts";
import {
  diskMode,
  isFolder,
  isRacy,
  isSymlink,
  NO_STAT,
  sameStat,
  statBlock,
  type StatBlock,
} from "./stat.ts";
import type { Tracking } from "./tracking.ts";
import { conversionOf, gitMode, type WorkingFiles } from "./working-files.ts";

export interface SurveyInput {
  readonly files: WorkingFiles;
  readonly tracking: Tracking;
  readonly cached: ListingLookup;
  isFresh(listing: Listing): boolean;
  /** Whether one of our refs already reaches this object, so that it need not be stored. */
  isHeld(path: RepoPath, id: Oid): boolean;
}

/** A folder whose listing has to be made again. */
export interface Draft {
  readonly head: Omit<ListingHead, "tree">;
  readonly entries: Entry[];
  readonly subfolders: Map<RepoPath, Draft | Listing>;
}

export interface Unread {
  readonly path: RepoPath;
  readonly entry: Entry;
}

interface Place {
  readonly folder: RepoPath;
  readonly depth: number;
  /** `ignored` and `absent`, as its entry in the folder above has them. */
  readonly flags: number;
  readonly inherited: string;
  /** A tree for this folder that is known to be held. */
  readonly heldTree: Oid | undefined;
}

/** A folder that turns out to have no listing gives its entry instead, or nothing if it is gone. */
type Visited = Draft | Listing | Entry | undefined;

const NEVER_FROM_CACHE =
  Flag.racy | Flag.leftOut | Flag.absent | Flag.hidden | Flag.nested | Flag.listed | Flag.included;

function fingerprint(...parts: string[]): string {
  return hash("sha1", parts.join("\0"), "base64").slice(0, 12);
}

function bareEntry(name: RepoPath, stat: StatBlock, flags: number, version?: Version): Entry {
  return { name, stat, flags, mode: version?.mode ?? 0, id: version?.id ?? "", raw: "" };
}

function indexFlags(entry: IndexEntry | undefined): number {
  return (entry?.skipWorktree ? Flag.skipWorktree : 0) | (entry?.assumeUnchanged ? Flag.assumeUnchanged : 0);
}

export function survey({ files, tracking, cached, isFresh, isHeld }: SurveyInput): {
  root: Draft | Listing;
  unread: Unread[];
} {
  const { repo, rules } = files;
  const { index } = tracking;
  const now = Date.now();
  const unread: Unread[] = [];
  const conversionConfig = conversionFingerprint(repo);
  const precompose = repo.config.flag("core.precomposeUnicode", false);
  const modesFromIndex = !repo.config.flag("core.fileMode", true) || !repo.config.flag("core.symlinks", true);

  const rulesIn = (folder: RepoPath): Pick<ListingHead, "ignoreRules" | "conversionRules"> => ({
    ignoreRules: fingerprint(rules.ignoreIn(folder).fingerprint),
    conversionRules: fingerprint(rules.attributesIn(folder).fingerprint, conversionConfig),
  });

  const beneath = (
    place: Place,
    head: Draft["head"],
    folder: RepoPath,
    flags: number,
    heldTree?: Oid,
  ): Place => ({
    folder,
    depth: place.depth + 1,
    flags: flags & (Flag.ignored | Flag.absent),
    inherited: head.ignoreRules + head.conversionRules,
    heldTree,
  });

  function visit(place: Place): Visited {
    const { folder } = place;
    checkDepth(folder, place.depth);
    const followsIndex = modesFromIndex || tracking.unusualIn(folder) !== undefined;
    const context = `${place.inherited}${place.flags}${followsIndex ? index.signature : ""}`;
    const old = cached(folder);
    const held =
      old !== undefined && (old.tree === place.heldTree || old.tree === "" || isHeld(folder, old.tree));
    const holds =
      held &&
      old.context === context &&
      !(old.flags & Flag.volatile) &&
      tracking.stillHolds(old) &&
      (place.flags & Flag.absent || isFresh(old));
    return (holds ? reuse(place, old) : undefined) ?? relist(place, context, old, held);
  }

  /** The folder's own files are as cached, but a subfolder's may not be. */
  function reuse(place: Place, old: Listing): Visited {
    let changed: Draft["subfolders"] | undefined;
    for (const { path, tree, flags } of old.subfolders) {
      const found = visit(beneath(place, old, path, flags, tree));
      if (!found || "name" in found) return undefined;
      if (!(found instanceof Listing) || found.tree !== tree) (changed ??= new Map()).set(path, found);
    }
    return changed ? { head: old, entries: old.entries(), subfolders: changed } : old;
  }

  function relist(place: Place, context: string, old: Listing | undefined, held: boolean): Visited {
    const { folder } = place;
    const name = nameOf(folder);
    const absent = place.flags & Flag.absent;
    // The stat comes first, so that a change during the listing shows next time.
    const stat = absent ? NO_STAT : statBlock(onDisk(repo.root, folder));
    if (!stat || (!absent && !isFolder(stat))) return undefined;
    let found: Map<RepoPath, StatBlock | undefined>;
    try {
      const names = absent ? [] : unlessAbsent(() => readNames(onDisk(repo.root, folder), precompose));
      if (!names) return undefined;
      found = new Map(names.map((each) => [each, statBlock(onDisk(repo.root, childPath(folder, each)))]));
    } catch (error) {
      // Git skips a folder that it cannot open. Skipping a tracked one would look like a deletion.
      if (!hasCode(error, "EACCES") || folder === "" || tracking.has(folder, true)) throw error;
      return bareEntry(name, stat, Flag.leftOut);
    }

    const hasGit = found.delete(".git") && folder !== "";
    const nested = folder !== "" && nestedRepository(repo, tracking, folder, hasGit);
    if (nested) return bareEntry(name, stat, Flag.nested | indexFlags(index.get(folder)), nested.gitlink);
    for (const each of tracking.unusualIn(folder) ?? []) if (!found.has(each)) found.set(each, undefined);

    const head = { folder, context, ...rulesIn(folder), stat, flags: absent };
    if (!absent && isRacy(stat, now)) head.flags |= Flag.racy;
    if (hasGit) head.flags |= Flag.volatile;
    const before = new Map(old?.entries().map((entry) => [entry.name, entry]));
    const draft: Draft = { head, entries: [], subfolders: new Map() };
    const sameIgnores = old?.context === context && old.ignoreRules === head.ignoreRules;
    const sameConversions = old?.conversionRules === head.conversionRules;

    for (const [each, onIt] of found) {
      const path = childPath(folder, each);
      const known = before.get(each);
      // Sockets, FIFOs and devices are not files to Git.
      const present =
        onIt && (isFolder(onIt) || isSymlink(onIt) || isRegular(diskMode(onIt))) ? onIt : undefined;
      let entry = present
        ? placeEntry(place, path, each, present, sameIgnores ? known : undefined)
        : absentEntry(path, each);
      // A listing that stands must account for every name, or a recycled checkout would keep this one.
      if (onIt && !present) head.flags |= Flag.volatile;
      if (!entry) continue;
      if (entry.flags & Flag.listed) {
        const inner = visit(beneath(place, head, path, entry.flags, held ? known?.id : undefined));
        if (!inner) continue;
        if ("name" in inner) entry = { ...inner, flags: inner.flags | (entry.flags & Flag.ignored) };
        else draft.subfolders.set(path, inner);
      } else if (present && !(entry.flags & Flag.leftOut)) {
        describeFile(path, entry, known, sameConversions, held);
      }
      const unexplained = (entry.flags & (Flag.leftOut | Flag.ignored)) === Flag.leftOut;
      if (unexplained || entry.flags & (Flag.hidden | Flag.nested)) head.flags |= Flag.volatile;
      draft.entries.push(entry);
    }
    return draft;
  }

  /** Whether something on disk is left out, to be listed, or a file of the snapshot. */
  function placeEntry(
    place: Place,
    path: RepoPath,
    name: RepoPath,
    stat: StatBlock,
    known: Entry | undefined,
  ): Entry {
    const folder = isFolder(stat);
    // No tree may hold ".GIT", which is the Git directory itself on some file systems.
    if (tracking.excludes(path) || name.toLowerCase() === ".git") return bareEntry(name, stat, Flag.leftOut);
    const decided =
      known && !(known.flags & (Flag.absent | Flag.included)) && isFolder(known.stat) === folder;
    const ignored =
      decided && known.flags & (Flag.ignored | Flag.watched)
        ? known.flags & Flag.ignored
        : place.flags & Flag.ignored || rules.ignoreIn(place.folder).ignores(path, folder);
    const flags = ignored ? Flag.ignored : 0;
    const watched = Flag.watched | (isRacy(stat, now) ? Flag.racy : 0);
    if (ignored && !tracking.has(path, folder)) {
      return bareEntry(name, stat, flags | Flag.leftOut | (RULE_FILES.includes(name) ? watched : 0));
    }
    return bareEntry(name, stat, flags | (folder ? Flag.listed : watched));
  }

  /** A name that the index flags but the disk lacks is no ordinary deletion. */
  function absentEntry(path: RepoPath, name: RepoPath): Entry | undefined {
    if (tracking.unusualIn(path)) return bareEntry(name, NO_STAT, Flag.absent | Flag.listed);
    const indexed = index.get(path);
    const flags = indexFlags(indexed);
    if (!flags) return undefined;
    const hidden = !indexed?.skipWorktree || tracking.wasHidden(path);
    const entry = bareEntry(name, NO_STAT, flags | Flag.absent | (hidden ? Flag.hidden : 0), indexed);
    if (hidden || (entry.mode !== Mode.gitlink && !isHeld(path, entry.id))) unread.push({ path, entry });
    return entry;
  }

  /** Takes the file's ids from the cache or the index where its stat allows, or else queues it to be read. */
  function describeFile(
    path: RepoPath,
    entry: Entry,
    known: Entry | undefined,
    sameConversions: boolean,
    held: boolean,
  ): void {
    entry.mode = gitMode(repo, entry.stat, () => tracking.modeOf(path));
    const flagged = tracking.unusualIn(folderOf(path)) ? indexFlags(index.get(path)) : 0;
    if (flagged || tracking.wasHidden(path)) {
      entry.flags |= flagged | Flag.hidden;
    } else if (
      known &&
      !(known.flags & NEVER_FROM_CACHE) &&
      sameStat(known.stat, entry.stat) &&
      known.mode === entry.mode
    ) {
      const alike =
        sameConversions || (!(known.flags & Flag.converted) && !conversionOf(files, path, entry.mode));
      if (alike && (held || isHeld(path, known.id))) {
        entry.flags |= known.flags & (Flag.converted | Flag.filtered | Flag.pristine);
        [entry.id, entry.raw] = [known.id, known.raw];
        return;
      }
    } else if (!known) {
      const id = vouchedByIndex(path, entry);
      if (id) return void ([entry.id, entry.raw] = [id, id]);
    }
    unread.push({ path, entry });
  }

  /**
   * The index's id, if it is surely that of the file's bytes. The size check catches a file that was
   * checked out under a conversion which is no longer configured.
   */
  function vouchedByIndex(path: RepoPath, { stat, mode }: Entry): Oid | undefined {
    const indexed = index.get(path);
    if (!indexed || indexed.stage !== 0 || !sameStat(indexed.stat, stat)) return undefined;
    const modified = stat.readUInt32BE(8) * 1e3 + stat.readUInt32BE(12) / 1e6;
    const trusted = modified < index.modified && !conversionOf(files, path, mode) && isHeld(path, indexed.id);
    return trusted && repo.objects.size(indexed.id) === stat.readUInt32BE(36) ? indexed.id : undefined;
  }

  const { ignoreRules, conversionRules } = rulesIn("");
  const root = visit({
    folder: "",
    depth: 0,
    flags: 0,
    inherited: ignoreRules + conversionRules,
    heldTree: undefined,
  });
  if (!root || "name" in root) throw new Fault("missing", `The checkout ${repo.root} is gone.`);
  return { root, unread };
}
