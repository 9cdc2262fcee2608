// One tree object. A change touches few of a folder's entries, so the rest are never unpacked.
import { Fault } from "../fault.ts";
import type { ObjectReader, Oid } from "./object.ts";
import type { RepoPath } from "./path.ts";

export const Mode = {
  folder: 0o040000,
  file: 0o100644,
  executable: 0o100755,
  symlink: 0o120000,
  gitlink: 0o160000,
} as const;

/** What a tree holds at one path. */
export interface Version {
  readonly mode: number;
  readonly id: Oid;
}

export interface TreeEntry extends Version {
  readonly name: RepoPath;
}

export function isRegular(mode: number): boolean {
  return (mode & 0o170000) === 0o100000;
}

/** Git's order: a folder sorts as if its name ended in a slash. */
function sortKey({ name, mode }: Omit<TreeEntry, "id">): string {
  return mode === Mode.folder ? `${name}/` : name;
}

export function compareEntries(a: Omit<TreeEntry, "id">, b: Omit<TreeEntry, "id">): number {
  const [left, right] = [sortKey(a), sortKey(b)];
  return left < right ? -1 : left > right ? 1 : 0;
}

function entryText({ mode, name, id }: TreeEntry): string {
  return `${mode.toString(8)} ${name}\0${Buffer.from(id, "hex").toString("latin1")}`;
}

export function encodeTree(entries: readonly TreeEntry[]): Buffer {
  const sorted = entries.toSorted(compareEntries);
  const data = Buffer.allocUnsafe(sorted.reduce((sum, e) => sum + 8 + e.name.length + e.id.length / 2, 0));
  let at = 0;
  for (const { mode, name, id } of sorted) {
    at += data.write(`${mode.toString(8)} ${name}\0`, at, "latin1");
    at += data.write(id, at, "hex");
  }
  return data.subarray(0, at);
}

const USUAL_MODES = new Map(Object.values(Mode).map((mode) => [mode.toString(8), mode as number]));

export class Tree {
  static readonly empty = new Tree("", Buffer.alloc(0), 0);
  /** Keyed by the bytes, so a tree is parsed once for as long as some cache holds it. */
  static readonly #parsed = new WeakMap<Buffer, Tree>();

  readonly #data: Buffer;
  readonly #text: string;
  readonly #idBytes: number;
  readonly #keys: string[] = [];
  readonly #modes: number[] = [];
  /** Where each entry starts, and then where the last one ends. */
  readonly #starts = [0];
  /** Old trees hold modes such as 100664 or 040000, or are out of order. Git rewrites those when it edits them. */
  #canonical = true;

  private constructor(id: Oid, data: Buffer, idBytes: number) {
    const text = (this.#text = data.toString("latin1"));
    this.#data = data;
    this.#idBytes = idBytes;
    for (let at = 0, last = ""; at < text.length; this.#starts.push(at)) {
      const space = text.indexOf(" ", at);
      const nul = text.indexOf("\0", space);
      const digits = text.slice(at, space);
      const name = text.slice(space + 1, nul);
      const usual = USUAL_MODES.get(digits);
      const raw = usual ?? Number.parseInt(digits, 8);
      at = nul + 1 + idBytes;
      if (space < 0 || nul < 0 || at > text.length || !(raw > 0) || name === "" || name.includes("/")) {
        throw new Fault("corrupt", `Tree ${id} is damaged.`);
      }
      const mode = usual ?? (isRegular(raw) ? (raw & 0o100 ? Mode.executable : Mode.file) : raw & 0o170000);
      const key = sortKey({ name, mode });
      if (usual === undefined || key < last) this.#canonical = false;
      this.#keys.push((last = key));
      this.#modes.push(mode);
    }
  }

  /** `undefined` stands for an empty tree. */
  static read(objects: ObjectReader, id: Oid | undefined): Tree {
    if (id === undefined) return Tree.empty;
    const { type, data } = objects.read(id);
    if (type !== "tree") throw new Fault("corrupt", `Object ${id} is a ${type}, not a tree.`);
    let tree = Tree.#parsed.get(data);
    if (tree) return tree;
    tree = new Tree(id, data, objects.hash.bytes);
    if (!tree.#canonical) tree = new Tree(id, encodeTree(tree.entries()), objects.hash.bytes);
    Tree.#parsed.set(data, tree);
    return tree;
  }

  entries(): TreeEntry[] {
    return this.#keys.map((_, index) => this.#entry(index));
  }

  get(name: RepoPath): TreeEntry | undefined {
    const index = this.#indexOf(name);
    return index === undefined ? undefined : this.#entry(index);
  }

  /** For each name at which `other` differs, this tree's entry and then the other's. */
  differences(other: Tree): Map<RepoPath, [before?: TreeEntry, after?: TreeEntry]> {
    const found = new Map<RepoPath, [before?: TreeEntry, after?: TreeEntry]>();
    const note = (side: 0 | 1, entry: TreeEntry): void => {
      const pair = found.get(entry.name) ?? [];
      pair[side] = entry;
      found.set(entry.name, pair);
    };
    for (let here = 0, there = 0; here < this.#keys.length || there < other.#keys.length;) {
      const [left, right] = [this.#keys[here], other.#keys[there]];
      if (left === right) {
        if (this.#slice(here, here + 1) !== other.#slice(there, there + 1)) {
          note(0, this.#entry(here));
          note(1, other.#entry(there));
        }
        here++;
        there++;
      } else if (left !== undefined && (right === undefined || left < right)) note(0, this.#entry(here++));
      else note(1, other.#entry(there++));
    }
    return found;
  }

  /** The bytes of this tree with each name set to a version, or removed. */
  with(edits: ReadonlyMap<RepoPath, Version | undefined>): Buffer {
    const dropped = [...edits.keys()]
      .flatMap((name) => this.#indexOf(name) ?? [])
      .map((index) => ({ index, entry: undefined }));
    const added = [...edits]
      .flatMap(([name, version]) => (version ? { name, mode: version.mode, id: version.id } : []))
      .sort(compareEntries)
      .map((entry) => ({ index: this.#search(sortKey(entry)), entry }));
    let text = "";
    let copied = 0;
    for (const { index, entry } of [...added, ...dropped].sort((a, b) => a.index - b.index)) {
      text += this.#slice(copied, index) + (entry ? entryText(entry) : "");
      copied = entry ? index : index + 1;
    }
    return Buffer.from(text + this.#slice(copied, this.#keys.length), "latin1");
  }

  #slice(from: number, to: number): string {
    return this.#text.slice(this.#starts[from], this.#starts[to]);
  }

  #entry(index: number): TreeEntry {
    const [key, mode, end] = [
      this.#keys[index] as string,
      this.#modes[index] as number,
      this.#starts[index + 1] as number,
    ];
    return {
      name: mode === Mode.folder ? key.slice(0, -1) : key,
      mode,
      id: this.#data.toString("hex", end - this.#idBytes, end),
    };
  }

  /** The index of the first key that is not below `key`. */
  #search(key: string): number {
    let [low, high] = [0, this.#keys.length];
    while (low < high) {
      const middle = (low + high) >>> 1;
      if ((this.#keys[middle] as string) < key) low = middle + 1;
      else high = middle;
    }
    return low;
  }

  #indexOf(name: RepoPath): number | undefined {
    const asFile = this.#search(name);
    if (this.#keys[asFile] === name) return asFile;
    const asFolder = this.#search(`${name}/`);
    return this.#keys[asFolder] === `${name}/` ? asFolder : undefined;
  }
}
