// Turns a split or a sparse index into a plain list of entries.
import { dirname } from "node:path";
import { damaged, readOptional } from "./files.ts";
import {
  type EntryTable,
  type IndexEntry,
  type IndexTable,
  isUnusual,
  parseIndexTable,
  STAT_BYTES,
} from "./index-table.ts";
import type { HashFormat, ObjectReader } from "./object.ts";
import { checkDepth, Mode, readTree } from "./tree.ts";

const NO_STAT = Buffer.alloc(STAT_BYTES);

export function tableOf(entries: readonly IndexEntry[]): EntryTable {
  const entryAt = (position: number): IndexEntry => entries[position] as IndexEntry;
  return {
    count: entries.length,
    unusual: entries.filter(isUnusual),
    entryAt,
    pathAt: (position) => entryAt(position).path,
  };
}

function entriesOf(table: EntryTable): IndexEntry[] {
  return Array.from({ length: table.count }, (_, position) => table.entryAt(position));
}

/** The positions that are set in an EWAH bitmap, which must all be below `limit`, and the bytes after it. */
function readBitmap(path: string, data: Buffer, limit: number): { positions: number[]; rest: Buffer } {
  const fail = (): never => {
    throw damaged(path, "its link to the shared index is malformed");
  };
  const end = data.length < 12 ? Infinity : 8 + 8 * data.readUInt32BE(4);
  if (end + 4 > data.length) fail();
  const positions: number[] = [];
  const add = (position: number): void => void positions.push(position < limit ? position : fail());
  // A marker word gives a run of equal words, and the number of literal words that follow it.
  for (let at = 8, next = 0; at < end;) {
    const marker = data.readBigUInt64BE(at);
    const run = 64 * Number((marker >> 1n) & 0xffffffffn);
    const literalsEnd = at + 8 + 8 * Number(marker >> 33n);
    if (literalsEnd > end) fail();
    if (marker & 1n) for (let bit = 0; bit < run; bit++) add(next + bit);
    next += run;
    for (at += 8; at < literalsEnd; at += 8, next += 64) {
      for (let bit = 0; bit < 64; bit++)
        if ((data[at + 7 - (bit >> 3)] as number) & (1 << (bit & 7))) add(next + bit);
    }
  }
  return { positions, rest: data.subarray(end + 4) };
}

/** A split index lists what to delete from a shared one, then replacements with no names, then additions. */
export function joinSplit(path: string, table: IndexTable, hash: HashFormat): EntryTable {
  const link = table.extensions.get("link");
  const sharedId = link?.toString("hex", 0, hash.bytes) ?? "";
  if (!link || /^0*$/.test(sharedId)) return table;
  const sharedPath = `${dirname(path)}/sharedindex.${sharedId}`;
  const data = readOptional(sharedPath);
  if (!data) throw damaged(path, `its other half, ${sharedPath}, is missing`);
  const shared: (IndexEntry | undefined)[] = entriesOf(parseIndexTable(sharedPath, data, hash));
  let own = entriesOf(table);
  if (link.length > hash.bytes) {
    const deleted = readBitmap(path, link.subarray(hash.bytes), shared.length);
    const replaced = readBitmap(path, deleted.rest, shared.length).positions;
    if (replaced.length > own.length) throw damaged(path, "it lacks entries that replace shared ones");
    replaced.forEach((position, at) => {
      shared[position] = { ...(own[at] as IndexEntry), path: (shared[position] as IndexEntry).path };
    });
    for (const position of deleted.positions) shared[position] = undefined;
    own = own.slice(replaced.length);
  }
  const order = (a: IndexEntry, b: IndexEntry): number =>
    a.path === b.path ? a.stage - b.stage : a.path < b.path ? -1 : 1;
  // The sort is stable, so an addition comes before a shared entry that it supersedes.
  const all = [...own, ...shared.filter((entry) => entry !== undefined)].sort(order);
  return tableOf(all.filter((entry, at) => at === 0 || order(all[at - 1] as IndexEntry, entry) !== 0));
}

/** A sparse index holds a folder outside the checkout as one entry, whose path ends in a slash. */
export function expandSparse(table: EntryTable, objects: ObjectReader): EntryTable {
  if (!table.unusual.some((entry) => entry.mode === Mode.folder)) return table;
  const entries: IndexEntry[] = [];
  const add = (entry: IndexEntry, depth: number): void => {
    if (entry.mode !== Mode.folder) return void entries.push(entry);
    checkDepth(entry.path, depth);
    for (const { name, mode, id } of readTree(objects, entry.id)) {
      const path = entry.path + name + (mode === Mode.folder ? "/" : "");
      add({ ...entry, path, mode, id, stat: NO_STAT }, depth + 1);
    }
  };
  for (const entry of entriesOf(table)) add(entry, 0);
  return tableOf(entries);
}
