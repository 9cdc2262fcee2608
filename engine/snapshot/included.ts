// The ignored files that `.worktreeinclude` asks to have in each copy. They never enter a snapshot.
import { randomBytes } from "node:crypto";
import { readdirSync } from "node:fs";
import { unlessAbsent } from "../git/files.ts";
import { patternRules } from "../git/ignore.ts";
import type { Oid } from "../git/object.ts";
import { childPath, foldersAbove, nameOf, onDisk, type RepoPath } from "../git/path.ts";
import type { Repository } from "../git/repository.ts";
import { checkDepth } from "../git/tree.ts";
import { cacheFile } from "../home.ts";
import { canList, readNames } from "../platform/file-system.ts";
import { Flag } from "./flags.ts";
import { encodeListing, type Entry, type Listing } from "./listing.ts";
import type { ListingLookup } from "./listings.ts";
import { extendCache, loadCache } from "./listing-cache.ts";
import { readRuleFile } from "./rules.ts";
import { entriesWith, type Scan } from "./found.ts";
import { isFolder, isFolderMode, isOrdinary, isRacy, statBlock, type StatBlock } from "./stat.ts";
import { isFresh } from "./sweep.ts";

export interface Included {
  /** The outermost paths that matched. */
  readonly paths: RepoPath[];
  /** For each ignored entry of the scan that is or holds a match, its entry as the copy gets it. */
  readonly entries: Map<RepoPath, Entry>;
  readonly listings: Listing[];
}

/** Whether any pattern could match beneath `folder`. One with a slash inside is tied to the root. */
function reachTest(patterns: Buffer, ignoreCase: boolean): (folder: RepoPath) => boolean {
  const fold = (text: string): string => (ignoreCase ? text.toLowerCase() : text);
  const prefixes = patterns
    .toString("latin1")
    .replace(/^\xef\xbb\xbf/, "")
    .split("\n")
    .map((line) => line.trimEnd())
    .filter((line) => /^[^#!]/.test(line))
    .map((line) => (line.slice(0, -1).includes("/") ? fold(line.replace(/^\/|[*?[\\].*$/g, "")) : ""));
  return (folder) =>
    prefixes.some((prefix) => fold(`${folder}/`).startsWith(prefix) || prefix.startsWith(fold(`${folder}/`)));
}

interface Selection {
  matches(path: RepoPath, folder: boolean): boolean;
  /** Whether anything beneath `folder` could match. */
  reaches(folder: RepoPath): boolean;
  skips(path: RepoPath): boolean;
}

interface Collector {
  readonly included: Included;
  /** The listings that are new to the cache. */
  readonly made: Listing[];
  /** Takes what is selected at or beneath `path`: all of it if a folder above matched. */
  collect(path: RepoPath, flags: number, inside: boolean): void;
}

function collector(repo: Repository, selection: Selection, cached: ListingLookup): Collector {
  const included: Included = { paths: [], entries: new Map(), listings: [] };
  const made: Listing[] = [];
  const now = Date.now();

  /** Stands in for a hash of the file: no other bytes have had this inode, size and ctime. */
  const identity = (stat: StatBlock): Oid =>
    (isRacy(stat, now)
      ? randomBytes(16)
      : Buffer.concat([stat.subarray(0, 8), stat.subarray(20, 24), stat.subarray(36)])
    ).toString("hex");

  /** Like Git, the search skips a folder that it cannot open, such as a database's. */
  const isSearched = (folder: RepoPath): boolean =>
    selection.reaches(folder) && canList(onDisk(repo.root, folder));

  /** The names that may be or hold a match. A search passes far more files than it takes, so they get no stat. */
  function candidatesIn(folder: RepoPath): RepoPath[] {
    const found = readdirSync(onDisk(repo.root, folder), { encoding: "latin1", withFileTypes: true });
    // An ignored checkout, such as another tool's worktree, is not searched.
    if (found.some(({ name }) => name === ".git")) return [];
    return found
      .filter((each) => each.isDirectory() || selection.matches(childPath(folder, each.name), false))
      .map(({ name }) => name);
  }

  function take(
    path: RepoPath,
    name: RepoPath,
    stat: StatBlock,
    inside: boolean,
    depth: number,
  ): Entry | undefined {
    const folder = isFolder(stat);
    if (selection.skips(path) || !isOrdinary(stat)) return undefined;
    const matches = inside || selection.matches(path, folder);
    if (matches && !inside) included.paths.push(path);
    const entry = { name, stat, mode: 0, id: "", raw: "", flags: Flag.included as number };
    if (folder) return (matches || isSearched(path)) && list(path, matches, depth + 1) ? entry : undefined;
    const flags = entry.flags | Flag.watched | (isRacy(stat, now) ? Flag.racy : 0);
    return matches ? { ...entry, raw: identity(stat), flags } : undefined;
  }

  /** Lists what is included in a folder: all of it if `whole`. False if that is nothing. */
  function list(folder: RepoPath, whole: boolean, depth: number): boolean {
    checkDepth(folder, depth);
    const old = cached(folder);
    if (whole && old?.context === "whole" && isFresh(repo.root, old)) {
      included.listings.push(old);
      for (let index = 0; index < old.count; index++) {
        if (isFolderMode(old.diskModeOf(index))) list(childPath(folder, old.nameOf(index)), true, depth + 1);
      }
      return true;
    }
    const stat = statBlock(onDisk(repo.root, folder));
    const names =
      stat && unlessAbsent(() => (whole ? readNames(onDisk(repo.root, folder)) : candidatesIn(folder)));
    if (!names) return false;
    const entries = names.flatMap((name) => {
      const found = statBlock(onDisk(repo.root, childPath(folder, name)));
      return (found && take(childPath(folder, name), name, found, whole, depth)) ?? [];
    });
    if (!whole && entries.length === 0) return false;
    const flags = Flag.included | (isRacy(stat, now) ? Flag.racy : 0);
    const head = {
      folder,
      context: whole ? "whole" : "",
      ignoreRules: "",
      conversionRules: "",
      tree: "",
      stat,
      flags,
    };
    const listing = encodeListing(repo.hash, head, entries);
    included.listings.push(listing);
    if (whole) made.push(listing);
    return true;
  }

  function collect(path: RepoPath, flags: number, inside: boolean): void {
    const stat = statBlock(onDisk(repo.root, path));
    const taken = stat && take(path, nameOf(path), stat, inside, 0);
    if (taken && inside) included.paths.push(path);
    if (taken) included.entries.set(path, { ...taken, flags: taken.flags | flags });
  }

  return { included, made, collect };
}

/** `inherited` is what a parent that is itself a copy was given; it passes that on. */
export function findIncluded(
  home: string,
  repo: Repository,
  scan: Scan,
  inherited: readonly RepoPath[],
): Included {
  const patterns = readRuleFile(repo.root, ".worktreeinclude") ?? Buffer.alloc(0);
  if (patterns.length + inherited.length === 0) return { paths: [], entries: new Map(), listings: [] };

  const ignoreCase = repo.config.flag("core.ignoreCase", false);
  const rules = patternRules(patterns, ignoreCase);
  const reaches = reachTest(patterns, ignoreCase);
  const given = new Set(inherited);
  const aboveGiven = new Set(inherited.flatMap(foldersAbove));
  const selection: Selection = {
    matches: (path, folder) => given.has(path) || rules.ignores(path, folder),
    reaches: (folder) => aboveGiven.has(folder) || reaches(folder),
    skips: (path) => home === onDisk(repo.root, path),
  };
  const cache = loadCache(cacheFile(home, repo.root));
  const { included, made, collect } = collector(repo, selection, (folder) => cache.folders.get(folder));
  for (const { path, entry } of entriesWith(scan.listings, Flag.leftOut)) {
    if (!(entry.flags & Flag.ignored) && !given.has(path)) continue;
    collect(
      path,
      entry.flags,
      foldersAbove(path).some((folder) => rules.ignores(folder, true)),
    );
  }
  extendCache(cache, made, [...included.listings, ...scan.listings]);
  return included;
}

/** The paths that a copy was once given, as the parent has them now. */
export function findAgain(repo: Repository, paths: readonly RepoPath[]): Included {
  const everything: Selection = { matches: () => true, reaches: () => true, skips: () => false };
  const { included, collect } = collector(repo, everything, () => undefined);
  for (const path of paths) collect(path, Flag.leftOut, false);
  return included;
}
