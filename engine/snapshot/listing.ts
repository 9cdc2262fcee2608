// A listing is what one folder held at one moment, packed so that a sweep can check it without unpacking.
import { STAT_BYTES } from "../git/index-file.ts";
import type { HashFormat, Oid } from "../git/object.ts";
import { childPath, type RepoPath } from "../git/path.ts";
import { compareEntries, Mode } from "../git/tree.ts";
import { diskMode, type StatBlock } from "./stat.ts";

export const Flag = {
  /** The sweep compares its stat. */
  watched: 1,
  /** Its stat cannot vouch for its content. On a listing: for the folder's names. */
  racy: 2,
  /** Ignore rules match it or a folder above. It may still be tracked. */
  ignored: 4,
  /** On disk, but no part of the snapshot. */
  leftOut: 8,
  /** In the snapshot, but not on disk: outside a sparse checkout, say. */
  absent: 16,
  /** Its bytes are converted on their way into Git. */
  converted: 32,
  filtered: 64,
  /** `id` is only what Git may see. The real content is in the vault. */
  hidden: 128,
  skipWorktree: 256,
  assumeUnchanged: 512,
  /** A folder with a listing of its own. */
  listed: 1024,
  /** A nested repository, or the place of a submodule. On a listing: a tracked folder with a `.git` in it. */
  nested: 2048,
  /** Brought in by `.worktreeinclude`. `raw` identifies the file that it was copied from. */
  included: 4096,
  /** In the plan of a checkout: still to be written. */
  pending: 8192,
  /** Only on a listing: no stat can show that it still holds. */
  volatile: 16384,
  /** Untouched since a checkout wrote it, so it has no links, owner or attributes of a copy's making. */
  pristine: 32768,
} as const;

export interface Entry {
  readonly name: RepoPath;
  stat: StatBlock;
  /** None at all for a name of the parent's that a checkout did not get. */
  flags: number;
  /** Its mode in the tree, or 0 when the tree does not have it. */
  mode: number;
  id: Oid;
  /** The id that its bytes would have as a blob, unconverted. */
  raw: Oid;
}

export interface Found {
  readonly path: RepoPath;
  readonly entry: Entry;
}

export interface ListingHead {
  readonly folder: RepoPath;
  /** Fingerprints what the folder inherited: the rules above it and, where it matters, the index. */
  readonly context: string;
  readonly ignoreRules: string;
  readonly conversionRules: string;
  /** "" for a folder that Git would not store. */
  readonly tree: Oid;
  readonly stat: StatBlock;
  readonly flags: number;
}

export interface Subfolder {
  readonly index: number;
  readonly path: RepoPath;
  readonly tree: Oid;
  readonly flags: number;
}

// Layout: length, entry count, end of the head's text (uint32 each), the folder's flags, the union of its
// entries' flags, id length (uint16 each), the folder's stat, the entries, the head's text, the names.
const FLAGS_AT = 12;
const ENTRY_FLAGS_AT = 14;
const FOLDER_STAT_AT = 20;
const ENTRIES_AT = FOLDER_STAT_AT + STAT_BYTES;
// An entry: stat, mode and flags (uint16 each), id, raw.
export const ID_OFFSET = STAT_BYTES + 4;

/** As an index, the folder's own stat. */
export const FOLDER_ITSELF = -1;

function writeEntry(data: Buffer, at: number, idBytes: number, { stat, mode, flags, id, raw }: Entry): void {
  data.set(stat, at);
  data.writeUInt16BE(mode, at + STAT_BYTES);
  data.writeUInt16BE(flags, at + STAT_BYTES + 2);
  data.write(id, at + ID_OFFSET, "hex");
  data.write(raw, at + ID_OFFSET + idBytes, "hex");
}

export class Listing implements ListingHead {
  readonly data: Buffer;
  readonly view: DataView;
  readonly count: number;
  readonly folder: RepoPath;
  readonly context: string;
  readonly ignoreRules: string;
  readonly conversionRules: string;
  readonly tree: Oid;
  /** Its place in the cache file that it was read from. */
  ordinal = -1;
  /** The index and base against which its ignored entries were last found right. */
  trackingChecked = "";
  readonly #idBytes: number;
  #names: RepoPath[] | undefined;
  #subfolders: Subfolder[] | undefined;

  constructor(data: Buffer) {
    this.data = data;
    this.view = new DataView(data.buffer, data.byteOffset, data.length);
    this.count = data.readUInt32BE(4);
    this.#idBytes = data.readUInt16BE(16);
    const head = data.toString("latin1", this.entryAt(this.count), data.readUInt32BE(8)).split("\0");
    [this.folder = "", this.context = "", this.ignoreRules = "", this.conversionRules = "", this.tree = ""] =
      head;
  }

  get stat(): StatBlock {
    return this.data.subarray(FOLDER_STAT_AT, ENTRIES_AT);
  }

  get flags(): number {
    return this.data.readUInt16BE(FLAGS_AT);
  }

  get names(): RepoPath[] {
    return (this.#names ??= this.count
      ? this.data.toString("latin1", this.data.readUInt32BE(8)).split("\0")
      : []);
  }

  get subfolders(): Subfolder[] {
    if (this.#subfolders) return this.#subfolders;
    const found: Subfolder[] = [];
    for (let index = this.has(Flag.listed) ? 0 : this.count; index < this.count; index++) {
      if (!(this.flagsOf(index) & Flag.listed)) continue;
      const { name, id, flags } = this.entry(index);
      found.push({ index, path: childPath(this.folder, name), tree: id, flags });
    }
    return (this.#subfolders = found);
  }

  /** Whether any entry has one of `flags`. */
  has(flags: number): boolean {
    return (this.data.readUInt16BE(ENTRY_FLAGS_AT) & flags) !== 0;
  }

  /** Where an entry, and so its stat, starts in `data`. */
  entryAt(index: number): number {
    return index === FOLDER_ITSELF ? FOLDER_STAT_AT : ENTRIES_AT + index * (ID_OFFSET + 2 * this.#idBytes);
  }

  modeOf(index: number): number {
    return this.view.getUint16(this.entryAt(index) + STAT_BYTES);
  }

  flagsOf(index: number): number {
    return this.view.getUint16(this.entryAt(index) + STAT_BYTES + 2);
  }

  entry(index: number): Entry {
    const at = this.entryAt(index);
    const rawAt = at + ID_OFFSET + this.#idBytes;
    const mode = this.modeOf(index);
    return {
      name: this.names[index] as RepoPath,
      stat: this.data.subarray(at, at + STAT_BYTES),
      flags: this.flagsOf(index),
      mode,
      id: mode ? this.data.toString("hex", at + ID_OFFSET, rawAt) : "",
      raw: this.data.toString("hex", rawAt, rawAt + this.#idBytes),
    };
  }

  /** The entries in Git's order: all, or those with one of `flags`. */
  entries(flags?: number): Entry[] {
    const found: Entry[] = [];
    if (flags && !this.has(flags)) return found;
    for (let index = 0; index < this.count; index++) {
      if (!flags || this.flagsOf(index) & flags) found.push(this.entry(index));
    }
    return found;
  }

  /** Whether two entries describe the same bytes and permissions. */
  sameFile(index: number, other: Listing, otherIndex: number): boolean {
    const at = this.entryAt(index);
    const otherAt = other.entryAt(otherIndex);
    const rawAt = ID_OFFSET + this.#idBytes;
    for (let byte = rawAt; byte < rawAt + this.#idBytes; byte++) {
      if (this.data[at + byte] !== other.data[otherAt + byte]) return false;
    }
    return diskMode(this.data, at) === diskMode(other.data, otherAt);
  }

  /** This listing with other entries of the same names, and the tree that they make. Neither tree is "". */
  with(entries: ReadonlyMap<number, Entry>, tree: Oid): Listing {
    const data = Buffer.from(this.data);
    for (const [index, entry] of entries) writeEntry(data, this.entryAt(index), this.#idBytes, entry);
    data.write(tree, data.readUInt32BE(8) - tree.length, "latin1");
    const amended = new Listing(data);
    amended.#names = this.#names;
    amended.seal(this.flags);
    return amended;
  }

  // A checkout turns the parent's listings into the copy's in place, and then seals them.

  setFlags(index: number, flags: number): void {
    this.data.writeUInt16BE(flags, this.entryAt(index) + STAT_BYTES + 2);
  }

  setStat(index: number, source: Buffer, sourceAt = 0): void {
    const at = this.entryAt(index);
    for (let byte = 0; byte < STAT_BYTES; byte++) this.data[at + byte] = source[sourceAt + byte] as number;
  }

  seal(flags: number, stat: StatBlock = this.stat): void {
    this.data.set(stat, FOLDER_STAT_AT);
    this.data.writeUInt16BE(flags, FLAGS_AT);
    let union = 0;
    for (let index = 0; index < this.count; index++) union |= this.flagsOf(index);
    this.data.writeUInt16BE(union, ENTRY_FLAGS_AT);
  }
}

export function encodeListing(format: HashFormat, head: ListingHead, unsorted: readonly Entry[]): Listing {
  const entries = unsorted
    .map((entry) => ({ entry, name: entry.name, mode: entry.flags & Flag.listed ? Mode.folder : 0 }))
    .sort(compareEntries)
    .map(({ entry }) => entry);
  const headText = [head.folder, head.context, head.ignoreRules, head.conversionRules, head.tree].join("\0");
  const names = entries.map(({ name }) => name).join("\0");
  const textAt = ENTRIES_AT + entries.length * (ID_OFFSET + 2 * format.bytes);
  const data = Buffer.alloc(textAt + headText.length + names.length);

  data.writeUInt32BE(data.length, 0);
  data.writeUInt32BE(entries.length, 4);
  data.writeUInt32BE(textAt + headText.length, 8);
  data.writeUInt16BE(head.flags, FLAGS_AT);
  data.writeUInt16BE(
    entries.reduce((all, { flags }) => all | flags, 0),
    ENTRY_FLAGS_AT,
  );
  data.writeUInt16BE(format.bytes, 16);
  data.set(head.stat, FOLDER_STAT_AT);
  let at = ENTRIES_AT;
  for (const entry of entries) {
    writeEntry(data, at, format.bytes, entry);
    at += ID_OFFSET + 2 * format.bytes;
  }
  data.write(headText + names, at, "latin1");
  return new Listing(data);
}

/** The listings that lie end to end in `data`. They share its memory. */
export function splitListings(data: Buffer): Listing[] {
  const listings: Listing[] = [];
  for (let at = 0; at < data.length; at += data.readUInt32BE(at)) {
    listings.push(new Listing(data.subarray(at, at + data.readUInt32BE(at))));
  }
  return listings;
}

/** Listings end to end, in memory that passes between threads without a copy. */
export type SharedListings = Uint8Array<SharedArrayBuffer>;

/** `spent` is memory that nothing reads any more, and is used again if it is large enough. */
export function shareListings(listings: readonly Listing[], spent?: SharedArrayBuffer): SharedListings {
  const length = listings.reduce((sum, { data }) => sum + data.length, 0);
  const memory = spent && spent.byteLength >= length ? spent : new SharedArrayBuffer(length + (length >> 4));
  const shared = new Uint8Array(memory, 0, length);
  listings.reduce((at, { data }) => at + data.copy(shared, at), 0);
  return shared;
}

export function bytesOf({ buffer, length }: SharedListings): Buffer {
  return Buffer.from(buffer, 0, length);
}

export type ListingLookup = (folder: RepoPath) => Listing | undefined;

/** The listing of `folder` and all beneath it, each before its subfolders. */
export function listingsUnder(
  lookup: ListingLookup,
  folder: RepoPath = "",
  found: Listing[] = [],
): Listing[] {
  const listing = lookup(folder);
  if (listing) found.push(listing);
  for (const { path } of listing?.subfolders ?? []) listingsUnder(lookup, path, found);
  return found;
}
