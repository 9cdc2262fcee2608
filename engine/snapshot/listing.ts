// A listing is what one folder held at one moment, packed so that a sweep can check it without unpacking.
import { copyWords, viewOf } from "../git/bytes.ts";
import { MODE_AT, STAT_BYTES } from "../git/index-table.ts";
import type { HashFormat, Oid } from "../git/object.ts";
import { childPath, type RepoPath } from "../git/path.ts";
import { compareEntries, Mode } from "../git/tree.ts";
import { Flag } from "./flags.ts";
import type { StatBlock } from "./stat.ts";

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

const NO_SUBFOLDERS: readonly Subfolder[] = [];

// Layout: length, entry count, end of the head's text (uint32 each), the folder's flags, the union of its
// entries' flags, id length, path length (uint16 each), the folder's stat, the entries, the head's text, the names.
const COUNT_AT = 4;
const NAMES_START_AT = 8;
const FLAGS_AT = 12;
const ENTRY_FLAGS_AT = 14;
const ID_BYTES_AT = 16;
const PATH_BYTES_AT = 18;
const FOLDER_STAT_AT = 20;
const ENTRIES_AT = FOLDER_STAT_AT + STAT_BYTES;
// An entry: stat, mode and flags (uint16 each), id, raw.
export const ID_OFFSET = STAT_BYTES + 4;

/** A listing takes at least this much for itself, and for each entry. */
export const LEAST_BYTES = ENTRIES_AT;

/** As an index, the folder's own stat. */
export const FOLDER_ITSELF = -1;

function writeEntry(data: Buffer, at: number, idBytes: number, { stat, mode, flags, id, raw }: Entry): void {
  data.set(stat, at);
  data.writeUInt16BE(mode, at + STAT_BYTES);
  data.writeUInt16BE(flags, at + STAT_BYTES + 2);
  data.write(id, at + ID_OFFSET, "hex");
  data.write(raw, at + ID_OFFSET + idBytes, "hex");
}

function headText(head: Pick<ListingHead, "context" | "ignoreRules" | "conversionRules" | "tree">): string {
  return [head.context, head.ignoreRules, head.conversionRules, head.tree].join("\0");
}

/** Most listings of a scan are only checked, so one unpacks nothing but its path until it is asked. */
export class Listing implements ListingHead {
  /** Holds this listing from `#start` on, and may hold others. */
  readonly memory: Buffer;
  readonly view: DataView;
  readonly count: number;
  readonly folder: RepoPath;
  /** Numbers it among the listings and entries of the cache file that it was read from. Its entries follow. */
  ordinal = -1;
  /** The index and base against which its ignored entries were last found right. */
  trackingChecked = "";
  readonly #start: number;
  readonly #idBytes: number;
  #head: string[] | undefined;
  #names: RepoPath[] | undefined;
  #subfolders: Subfolder[] | undefined;

  constructor(memory: Buffer, view = viewOf(memory), start = 0) {
    this.memory = memory;
    this.view = view;
    this.#start = start;
    this.count = view.getUint32(start + COUNT_AT);
    this.#idBytes = view.getUint16(start + ID_BYTES_AT);
    const textAt = this.entryAt(this.count);
    this.folder = memory.toString("latin1", textAt, textAt + view.getUint16(start + PATH_BYTES_AT));
  }

  get byteLength(): number {
    return this.view.getUint32(this.#start);
  }

  get bytes(): Buffer {
    return this.memory.subarray(this.#start, this.#start + this.byteLength);
  }

  get context(): string {
    return this.#headField(0);
  }

  get ignoreRules(): string {
    return this.#headField(1);
  }

  get conversionRules(): string {
    return this.#headField(2);
  }

  get tree(): Oid {
    return this.#headField(3);
  }

  get stat(): StatBlock {
    return this.memory.subarray(this.#start + FOLDER_STAT_AT, this.#start + ENTRIES_AT);
  }

  get flags(): number {
    return this.view.getUint16(this.#start + FLAGS_AT);
  }

  /** The names, with a NUL between each two. */
  get nameText(): string {
    return this.memory.toString("latin1", this.#namesAt, this.#start + this.byteLength);
  }

  /** Unlike `nameOf`, keeps nothing: every name of a large checkout would be much for the collector to move. */
  unpackNames(): RepoPath[] {
    return this.#names ?? (this.count ? this.nameText.split("\0") : []);
  }

  nameOf(index: number): RepoPath {
    return (this.#names ??= this.unpackNames())[index] as RepoPath;
  }

  get subfolders(): readonly Subfolder[] {
    if (!this.has(Flag.listed)) return NO_SUBFOLDERS;
    if (this.#subfolders) return this.#subfolders;
    const found: Subfolder[] = [];
    const names = this.unpackNames();
    for (let index = 0; index < this.count; index++) {
      const flags = this.flagsOf(index);
      if (!(flags & Flag.listed)) continue;
      const path = childPath(this.folder, names[index] as RepoPath);
      found.push({ index, path, tree: this.#idOf(index), flags });
    }
    return (this.#subfolders = found);
  }

  /** Whether any entry has one of `flags`. */
  has(flags: number): boolean {
    return (this.view.getUint16(this.#start + ENTRY_FLAGS_AT) & flags) !== 0;
  }

  /** Where an entry, and so its stat, starts in `memory`. */
  entryAt(index: number): number {
    return (
      this.#start +
      (index === FOLDER_ITSELF ? FOLDER_STAT_AT : ENTRIES_AT + index * (ID_OFFSET + 2 * this.#idBytes))
    );
  }

  modeOf(index: number): number {
    return this.view.getUint16(this.entryAt(index) + STAT_BYTES);
  }

  diskModeOf(index: number): number {
    return this.view.getUint32(this.entryAt(index) + MODE_AT);
  }

  flagsOf(index: number): number {
    return this.view.getUint16(this.entryAt(index) + STAT_BYTES + 2);
  }

  entry(index: number): Entry {
    const at = this.entryAt(index);
    const rawAt = at + ID_OFFSET + this.#idBytes;
    return {
      name: this.nameOf(index),
      stat: this.memory.subarray(at, at + STAT_BYTES),
      flags: this.flagsOf(index),
      mode: this.modeOf(index),
      id: this.#idOf(index),
      raw: this.memory.toString("hex", rawAt, rawAt + this.#idBytes),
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

  /** Whether two entries are known to describe the same bytes and permissions. */
  sameFile(index: number, other: Listing, otherIndex: number): boolean {
    const at = this.entryAt(index) + ID_OFFSET + this.#idBytes;
    const otherAt = other.entryAt(otherIndex) + ID_OFFSET + this.#idBytes;
    let known = 0;
    for (let byte = 0; byte < this.#idBytes; byte += 4) {
      const word = this.view.getInt32(at + byte);
      if (word !== other.view.getInt32(otherAt + byte)) return false;
      known |= word;
    }
    return known !== 0 && this.diskModeOf(index) === other.diskModeOf(otherIndex);
  }

  /** This listing with other entries of the same names, and the tree that they make. Neither tree is "". */
  with(entries: ReadonlyMap<number, Entry>, tree: Oid): Listing {
    const amended = new Listing(Buffer.from(this.bytes));
    for (const [index, entry] of entries)
      writeEntry(amended.memory, amended.entryAt(index), this.#idBytes, entry);
    amended.memory.write(tree, amended.#namesAt - tree.length, "latin1");
    amended.#names = this.#names;
    amended.seal(this.flags);
    return amended;
  }

  withRules(rules: Pick<ListingHead, "context" | "ignoreRules" | "conversionRules">): Listing {
    const head = headText({ ...rules, tree: this.tree });
    const before = this.memory.subarray(this.#start, this.entryAt(this.count) + this.folder.length);
    const data = Buffer.concat([before, Buffer.from(head + this.nameText, "latin1")]);
    data.writeUInt32BE(data.length, 0);
    data.writeUInt32BE(before.length + head.length, NAMES_START_AT);
    return new Listing(data);
  }

  // A checkout turns the parent's listings into the copy's in place, and then seals them.

  setFlags(index: number, flags: number): void {
    this.view.setUint16(this.entryAt(index) + STAT_BYTES + 2, flags);
  }

  setStat(index: number, stat: StatBlock): void {
    this.memory.set(stat, this.entryAt(index));
  }

  takeStat(index: number, other: Listing, otherIndex: number): void {
    copyWords(other.view, other.entryAt(otherIndex), this.view, this.entryAt(index), STAT_BYTES);
  }

  seal(flags: number): void {
    this.view.setUint16(this.#start + FLAGS_AT, flags);
    let union = 0;
    for (let index = 0; index < this.count; index++) union |= this.flagsOf(index);
    this.view.setUint16(this.#start + ENTRY_FLAGS_AT, union);
  }

  get #namesAt(): number {
    return this.#start + this.view.getUint32(this.#start + NAMES_START_AT);
  }

  #headField(field: number): string {
    const from = this.entryAt(this.count) + this.folder.length;
    return (this.#head ??= this.memory.toString("latin1", from, this.#namesAt).split("\0"))[field] as string;
  }

  #idOf(index: number): Oid {
    const at = this.entryAt(index) + ID_OFFSET;
    return this.modeOf(index) ? this.memory.toString("hex", at, at + this.#idBytes) : "";
  }
}

export function encodeListing(format: HashFormat, head: ListingHead, unsorted: readonly Entry[]): Listing {
  const entries = unsorted
    .map((entry) => ({ entry, name: entry.name, mode: entry.flags & Flag.listed ? Mode.folder : 0 }))
    .sort(compareEntries)
    .map(({ entry }) => entry);
  const text = head.folder + headText(head);
  const names = entries.map(({ name }) => name).join("\0");
  const textAt = ENTRIES_AT + entries.length * (ID_OFFSET + 2 * format.bytes);
  const data = Buffer.alloc(textAt + text.length + names.length);

  data.writeUInt32BE(data.length, 0);
  data.writeUInt32BE(entries.length, COUNT_AT);
  data.writeUInt32BE(textAt + text.length, NAMES_START_AT);
  data.writeUInt16BE(head.flags, FLAGS_AT);
  data.writeUInt16BE(
    entries.reduce((all, { flags }) => all | flags, 0),
    ENTRY_FLAGS_AT,
  );
  data.writeUInt16BE(format.bytes, ID_BYTES_AT);
  data.writeUInt16BE(head.folder.length, PATH_BYTES_AT);
  data.set(head.stat, FOLDER_STAT_AT);
  let at = ENTRIES_AT;
  for (const entry of entries) {
    writeEntry(data, at, format.bytes, entry);
    at += ID_OFFSET + 2 * format.bytes;
  }
  data.write(text + names, at, "latin1");
  return new Listing(data);
}
