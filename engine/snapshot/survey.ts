// The first step of a scan: decides what belongs in the snapshot and which files must be read.
// It reads no file's content, and lists only the folders whose cached listing no longer holds.
import { Fault, hasCode } from "../fault.ts";
import { fingerprintOf } from "../git/config.ts";
import { conversionFingerprint } from "../git/conversion.ts";
import { unlessAbsent } from "../git/files.ts";
import type { Oid } from "../git/object.ts";
import { childPath, nameOf, onDisk, type RepoPath } from "../git/path.ts";
import type { Repository } from "../git/repository.ts";
import { checkDepth } from "../git/tree.ts";
import { readNames } from "../platform/file-system.ts";
import {
  absentEntry,
  bareEntry,
  indexFlags,
  involvesConversion,
  isIgnored,
  presentEntry,
  recognise,
  type ScanContext,
} from "./entries.ts";
import { Flag } from "./flags.ts";
import { type Entry, type Found, Listing, type ListingHead } from "./listing.ts";
import type { ListingLookup } from "./listings.ts";
import { nestedRepository } from "./nested.ts";
import { RULE_FILES } from "./rules.ts";
import { isFolder, isFolderMode, isOrdinary, isRacy, NO_STAT, statBlock, type StatBlock } from "./stat.ts";
import type { Stale } from "./sweep.ts";

/** A folder whose listing has to be made again. */
export interface Draft {
  readonly head: Omit<ListingHead, "tree">;
  readonly entries: Entry[];
  readonly subfolders: Map<RepoPath, Surveyed>;
}

/** A folder that has the same names as before, and other contents under some of them. */
export interface Amendment {
  readonly old: Listing;
  /** By their index in `old`. */
  readonly entries: Map<number, Entry>;
  readonly subfolders: Map<RepoPath, Surveyed>;
}

export type Surveyed = Draft | Amendment | Listing;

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
type Visited = Surveyed | Entry | undefined;

/** A folder's names. One that only the index has, has no stat. */
type Names = Map<RepoPath, StatBlock | undefined>;

function beneath(place: Place, head: Draft["head"], folder: RepoPath, flags: number, heldTree?: Oid): Place {
  return {
    folder,
    depth: place.depth + 1,
    flags: flags & (Flag.ignored | Flag.absent),
    inherited: head.ignoreRules + head.conversionRules,
    heldTree,
  };
}

/** Nothing if the folder has just gone. */
function readFolder({ root, config }: Repository, folder: RepoPath): Names | undefined {
  const precompose = config.flag("core.precomposeUnicode", false);
  const names = unlessAbsent(() => readNames(onDisk(root, folder), precompose));
  return names && new Map(names.map((name) => [name, statBlock(onDisk(root, childPath(folder, name)))]));
}

/** Whether the entry depends on something that no stat of its folder shows. */
function isVolatile({ flags }: Entry): boolean {
  return (
    (flags & (Flag.leftOut | Flag.ignored)) === Flag.leftOut || (flags & (Flag.hidden | Flag.nested)) !== 0
  );
}

export function survey(
  scan: ScanContext,
  cached: ListingLookup,
  sweep: (listing: Listing) => Stale,
  trees: { finish(draft: Draft): Listing; keep(listing: Listing): Listing },
): { root: Surveyed; unread: Found[] } {
  const { files, tracking, now, isHeld } = scan;
  const { repo, rules } = files;
  const { index } = tracking;
  const unread: Found[] = [];
  const conversionConfig = conversionFingerprint(repo);
  const modesFromIndex = !repo.config.flag("core.fileMode", true) || !repo.config.flag("core.symlinks", true);

  const rulesIn = (folder: RepoPath): Pick<ListingHead, "ignoreRules" | "conversionRules"> => ({
    ignoreRules: rules.ignoreIn(folder).fingerprint,
    conversionRules: fingerprintOf(rules.attributesIn(folder).fingerprint, conversionConfig),
  });

  function visit(place: Place): Visited {
    const { folder } = place;
    checkDepth(folder, place.depth);
    const followsIndex = modesFromIndex || tracking.unusualIn(folder) !== undefined;
    const context = `${place.inherited}${place.flags}${followsIndex ? index.signature : ""}`;
    const old = cached(folder);
    const held =
      old !== undefined && (old.tree === place.heldTree || old.tree === "" || isHeld(folder, old.tree));
    const sound = held && !(old.flags & Flag.volatile) && tracking.stillHolds(old);
    return (sound ? reuse(place, context, old) : undefined) ?? relist(place, context, old, held);
  }

  function reuse(place: Place, context: string, old: Listing): Visited {
    const current = old.context === context ? old : underNewRules(place, context, old);
    // Helpers know the listing by its place in the cache, which only `old` has.
    const stale = current && (place.flags & Flag.absent ? [] : sweep(old));
    return current && stale && amend(place, current, stale);
  }

  /** The listing for other rules above it, if they decide each name as before. A new rule seldom matters far. */
  function underNewRules(place: Place, context: string, old: Listing): Listing | undefined {
    const { folder, inherited } = place;
    const now = rulesIn(folder);
    const sameIgnores = now.ignoreRules === old.ignoreRules;
    const sameConversions = now.conversionRules === old.conversionRules;
    const sameOtherwise = old.context.slice(inherited.length) === context.slice(inherited.length);
    if (!sameOtherwise) return undefined;
    const decidedAlike = old.unpackNames().every((name, index) => {
      const flags = old.flagsOf(index);
      if (flags === 0 || flags & Flag.absent) return true;
      const path = childPath(folder, name);
      if (!sameConversions && involvesConversion(files, path, flags, old.modeOf(index))) return false;
      const wasIgnored = (flags & Flag.ignored) !== 0;
      return sameIgnores || isIgnored(scan, place, path, isFolderMode(old.diskModeOf(index))) === wasIgnored;
    });
    return decidedAlike ? trees.keep(old.withRules({ context, ...now })) : undefined;
  }

  /** Looks only at the files that the sweep found changed, and at the subfolders. Nothing if that will not do. */
  function amend(place: Place, old: Listing, stale: readonly number[]): Visited {
    let amendment: Amendment | undefined;
    const change = (index: number, entry: Entry): Amendment => {
      amendment ??= { old, entries: new Map(), subfolders: new Map() };
      amendment.entries.set(index, entry);
      return amendment;
    };
    const changed: Found[] = [];
    for (const index of stale) {
      const known = old.entry(index);
      const path = childPath(place.folder, known.name);
      const stat =
        known.flags & Flag.leftOut || RULE_FILES.includes(known.name)
          ? undefined
          : statBlock(onDisk(repo.root, path));
      if (!stat || isFolder(stat) || !isOrdinary(stat)) return undefined;
      const memory = { known, sameIgnores: true, sameConversions: true, held: true };
      const file = { path, entry: presentEntry(scan, place, known.name, stat, memory) };
      change(index, file.entry);
      if (!recognise(scan, file, memory)) changed.push(file);
    }
    for (const { index, path, tree, flags } of old.subfolders) {
      const found = visit(beneath(place, old, path, flags, tree));
      if (!found || "name" in found) return undefined;
      if (!(found instanceof Listing) || found.tree !== tree)
        change(index, old.entry(index)).subfolders.set(path, found);
    }
    for (const file of changed) unread.push(file);
    return amendment ?? old;
  }

  /** Reads a folder from disk, unless it is one that a snapshot does not enter. */
  function relist(place: Place, context: string, old: Listing | undefined, held: boolean): Visited {
    const { folder } = place;
    const absent = place.flags & Flag.absent;
    // The stat comes first, so that a change during the listing shows next time.
    const stat = absent ? NO_STAT : statBlock(onDisk(repo.root, folder));
    if (!stat || (!absent && !isFolder(stat))) return undefined;
    let names: Names | undefined;
    try {
      names = absent ? new Map() : readFolder(repo, folder);
    } catch (error) {
      // Git skips a folder that it cannot open. Skipping a tracked one would look like a deletion.
      if (!hasCode(error, "EACCES") || folder === "" || tracking.has(folder, true)) throw error;
      return bareEntry(nameOf(folder), stat, Flag.leftOut);
    }
    if (!names) return undefined;

    const hasGit = names.delete(".git") && folder !== "";
    const nested = folder !== "" && nestedRepository(repo, tracking, folder, hasGit);
    if (nested)
      return bareEntry(nameOf(folder), stat, Flag.nested | indexFlags(index.get(folder)), nested.gitlink);
    for (const name of tracking.unusualIn(folder) ?? []) if (!names.has(name)) names.set(name, undefined);

    // A listing that stands must account for every name, or a recycled checkout would keep the others.
    const skipsNames = hasGit || [...names.values()].some((each) => each && !isOrdinary(each));
    const flags =
      absent |
      (hasGit ? Flag.nested : 0) |
      (!absent && isRacy(stat, now) ? Flag.racy : 0) |
      (skipsNames ? Flag.volatile : 0);
    const waiting = unread.length;
    const draft = draftOf(place, { folder, context, ...rulesIn(folder), stat, flags }, names, old, held);
    // A draft takes many times a listing's memory, and a first scan makes one of every folder.
    return unread.length === waiting ? trees.finish(draft) : draft;
  }

  /** Gives each name its entry, visits the subfolders, and queues the files that must be read. */
  function draftOf(
    place: Place,
    head: Draft["head"],
    names: Names,
    old: Listing | undefined,
    held: boolean,
  ): Draft {
    const before = new Map(old?.entries().map((entry) => [entry.name, entry]));
    const sameIgnores = old?.context === head.context && old.ignoreRules === head.ignoreRules;
    const sameConversions = old?.conversionRules === head.conversionRules;
    const entries: Entry[] = [];
    const subfolders: Draft["subfolders"] = new Map();

    for (const [name, stat] of names) {
      const path = childPath(place.folder, name);
      const memory = { known: before.get(name), sameIgnores, sameConversions, held };
      let entry =
        stat && isOrdinary(stat) ? presentEntry(scan, place, name, stat, memory) : absentEntry(scan, path);
      if (!entry) continue;
      if (entry.flags & Flag.listed) {
        const inner = visit(beneath(place, head, path, entry.flags, held ? memory.known?.id : undefined));
        if (!inner) continue;
        if ("name" in inner) entry = { ...inner, flags: inner.flags | (entry.flags & Flag.ignored) };
        else subfolders.set(path, inner);
      } else if (!(entry.flags & Flag.leftOut)) {
        const file = { path, entry };
        if (!recognise(scan, file, memory)) unread.push(file);
      }
      entries.push(entry);
    }
    const flags = head.flags | (entries.some(isVolatile) ? Flag.volatile : 0);
    return { head: { ...head, flags }, entries, subfolders };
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
