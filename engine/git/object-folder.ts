// Finds the stored copies of an object in one `objects` folder.
import { realpathSync } from "node:fs";
import { resolve } from "node:path";
import { LRUCache } from "lru-cache";
import { type ByteFile, loadedIfSmall, openFile, type OpenFile, pooledFile } from "./byte-file.ts";
import { damaged, isRacy, namesIn, readOptional, stampOf, statOf, unlessAbsent } from "./files.ts";
import { looseHeader, readLoose, streamLoose } from "./loose.ts";
import type { GitObject, HashFormat, ObjectType, Oid } from "./object.ts";
import { type PackIndex, readPackIndex } from "./pack-index.ts";
import { type Pack, packedSize, readPacked, streamPacked } from "./pack.ts";
import { pathText } from "./path.ts";
import { unquote } from "./quoting.ts";

/** One stored copy of an object. Any call may throw `ENOENT`, because `git gc` moves objects. */
export interface StoredObject {
  readonly path: string;
  size(): number;
  read(): GitObject;
  /** Reads through `file`, the caller's own handle on `path`. */
  stream(file: ByteFile): { type: ObjectType; size: number; chunks: AsyncIterable<Buffer> };
}

/** A pack or the loose objects of a folder. */
export type ObjectSource = (id: Oid, rawId: Buffer) => StoredObject | undefined;

interface PackSource {
  readonly find: ObjectSource;
  close(): void;
}

interface PackListing {
  readonly stamp: string | undefined;
  readonly packs: Map<string, PackSource>;
}

const listings = new LRUCache<string, PackListing>({ max: 32 });
let serial = 0;

/** Opens the index on the first search, and the pack on the first hit. */
function packSource(stem: string, hash: HashFormat): PackSource {
  let indexFile: OpenFile | undefined;
  let packFile: OpenFile | undefined;
  let index: PackIndex | undefined;
  let opened: Pack | undefined;
  const close = (): void => {
    indexFile?.close();
    packFile?.close();
    indexFile = packFile = index = opened = undefined;
  };
  const find: ObjectSource = (_, rawId) => {
    try {
      index ??= readPackIndex((indexFile = loadedIfSmall(pooledFile(`${stem}.idx`))), hash);
      const offset = index.offsetOf(rawId);
      if (offset === undefined) return undefined;
      if (!opened) {
        const file = (packFile = pooledFile(`${stem}.pack`));
        if (!file.read(Math.max(file.size - hash.bytes, 0), hash.bytes).equals(index.packChecksum())) {
          throw damaged(file.path, "it is cut short, or does not match its index");
        }
        opened = { file, hash, index, serial: serial++ };
      }
      const pack = opened;
      return {
        path: pack.file.path,
        size: () => packedSize(pack, offset),
        read: () => readPacked(pack, offset),
        stream: (file) => ({ size: packedSize(pack, offset), ...streamPacked({ ...pack, file }, offset) }),
      };
    } catch (error) {
      // The user may repair the files, so keep nothing of them.
      close();
      throw error;
    }
  };
  return { find, close };
}

/** The packs that are in `folder` now. A repair may put new files under the same names, which `reopen` finds. */
export function packsIn(folder: string, hash: HashFormat, reopen: boolean): ObjectSource[] {
  const key = `${hash.name}:${folder}`;
  const now = Date.now();
  const stats = statOf(`${folder}/pack`);
  let listing = listings.get(key);
  if (reopen) for (const pack of listing?.packs.values() ?? []) pack.close();
  if (listing?.stamp !== stampOf(stats)) {
    const names = new Set(namesIn(`${folder}/pack`));
    const packs = new Map<string, PackSource>();
    for (const name of names) {
      const stem = name.slice(0, -".idx".length);
      if (!name.endsWith(".idx") || !names.has(`${stem}.pack`)) continue;
      packs.set(stem, listing?.packs.get(stem) ?? packSource(`${folder}/pack/${stem}`, hash));
    }
    for (const [stem, pack] of listing?.packs ?? []) if (!packs.has(stem)) pack.close();
    listings.set(key, (listing = { stamp: isRacy(stats, now) ? undefined : stampOf(stats), packs }));
  }
  return [...listing.packs.values()].map((pack) => pack.find);
}

export function looseIn(folder: string): ObjectSource {
  return (id) => {
    const path = `${folder}/${id.slice(0, 2)}/${id.slice(2)}`;
    const withFile = <T>(use: (file: ByteFile) => T): T => {
      const file = openFile(path);
      try {
        return use(file);
      } finally {
        file.close();
      }
    };
    if (!statOf(path)) return undefined;
    return {
      path,
      size: () => withFile(looseHeader).size,
      read: () => withFile(readLoose),
      stream: (file) => ({ ...looseHeader(file), chunks: streamLoose(file) }),
    };
  };
}

/** `folder`, and every folder that it borrows objects from, however indirectly. */
export function withAlternates(folder: string): string[] {
  const folders = new Set([folder]);
  for (const borrower of folders) {
    for (const line of readOptional(`${borrower}/info/alternates`)?.toString("latin1").split("\n") ?? []) {
      if (line === "" || line.startsWith("#") || line.includes("\0")) continue;
      const lender = pathText(unquote(line)?.text ?? line);
      const real = unlessAbsent(() => realpathSync.native(resolve(realpathSync.native(borrower), lender)));
      if (real !== undefined) folders.add(real);
    }
  }
  return [...folders];
}
