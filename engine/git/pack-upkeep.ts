// Keeps our packs few, and clears up after processes that died while writing one.
import { existsSync, readFileSync, rmSync } from "node:fs";
import { crc32 } from "node:zlib";
import { hasCode } from "../fault.ts";
import { openFile } from "./byte-file.ts";
import { damaged, namesIn, statOf, unlessAbsent } from "./files.ts";
import type { HashFormat } from "./object.ts";
import { OUR_PACK_PREFIX, PackBuilder } from "./pack-builder.ts";
import { readPackIndex } from "./pack-index.ts";
import type { Repository } from "./repository.ts";
import { abandonedIn, isAbandoned } from "./temporary.ts";

/** Well under the 50 packs at which Git starts an automatic `gc`. */
const FOLD_AT = 16;
const SMALL_PACK_BYTES = 8 * 1024 * 1024;
/** Git itself disregards a `gc.pid` that is older than this. */
const GC_LOCK_MS = 12 * 60 * 60 * 1000;

/** Our packs, each as its name and the extensions that exist. */
function ourPacks(folder: string): Map<string, string[]> {
  const names = namesIn(folder).filter((name) => name.startsWith(OUR_PACK_PREFIX));
  return Map.groupBy(names.sort(), (name) => name.replace(/\..*/, ""));
}

/** Another user's private files are theirs to look after. */
function ifReadable<T>(action: () => T): T | undefined {
  try {
    return unlessAbsent(action);
  } catch (error) {
    if (hasCode(error, "EACCES")) return undefined;
    throw error;
  }
}

export function removeAbandonedPackFiles({ commonDir }: Repository): void {
  for (const path of abandonedIn(`${commonDir}/objects`)) rmSync(path, { force: true });
  const folder = `${commonDir}/objects/pack`;
  for (const [name, files] of ourPacks(folder)) {
    const stem = `${folder}/${name}`;
    const owner =
      files.includes(`${name}.keep`) && ifReadable(() => readFileSync(`${stem}.keep`, "utf8").trim());
    if (owner && isAbandoned(owner)) rmSync(`${stem}.keep`, { force: true });
    // A writer removes the guard only after the index has arrived, so the order of these checks matters.
    if (!existsSync(`${stem}.keep`) && !existsSync(`${stem}.idx`)) rmSync(`${stem}.pack`, { force: true });
  }
}

/** Text that holds the name of every pack in a multi-pack-index. The names come near the start of each file. */
function indexedPackNames(folder: string): string {
  const layers = namesIn(`${folder}/multi-pack-index.d`).map((name) => `multi-pack-index.d/${name}`);
  let text = "";
  for (const name of ["multi-pack-index", ...layers]) {
    const file = unlessAbsent(() => openFile(`${folder}/${name}`));
    text += file?.read(0, 4 * 1024 * 1024).toString("latin1") ?? "";
    file?.close();
  }
  return text;
}

/** Our packs hold no deltas, so their entries can be copied as they are. */
function copyEntries(stem: string, hash: HashFormat, into: PackBuilder): true {
  const pack = readFileSync(`${stem}.pack`);
  const data = readFileSync(`${stem}.idx`);
  const read = (position: number, length: number): Buffer => data.subarray(position, position + length);
  const objects = readPackIndex({ path: `${stem}.idx`, size: data.length, read }, hash).list();
  objects.sort((a, b) => a.offset - b.offset);
  objects.forEach(({ id, offset, crc }, at) => {
    const entry = pack.subarray(offset, objects[at + 1]?.offset ?? -hash.bytes);
    if (crc32(entry) !== crc) throw damaged(`${stem}.pack`, `object ${id} has the wrong checksum`);
    into.append(entry);
    into.endEntry(id);
  });
  return true;
}

/** Leaves out a pack that outweighs all smaller ones, or each fold would copy the last one's result again. */
function alikeInSize(packs: readonly { stem: string; size: number }[]): string[] {
  const sorted = packs.toSorted((a, b) => a.size - b.size);
  let total = sorted.reduce((sum, { size }) => sum + size, 0);
  for (let largest; (largest = sorted.at(-1)) && 2 * largest.size > total; sorted.pop())
    total -= largest.size;
  return sorted.map(({ stem }) => stem);
}

/** Folds our small packs into one, once there are many. A pack goes only after its copy is durable. */
export function foldPacks(repo: Repository): void {
  const folder = `${repo.commonDir}/objects/pack`;
  // Any third file, such as a `.keep`, means that someone relies on that very pack.
  const plain = [...ourPacks(folder)].filter(([name, files]) => files.join() === `${name}.idx,${name}.pack`);
  if (plain.length < FOLD_AT || repo.config.flag("extensions.preciousObjects", false)) return;
  if (Number(statOf(`${repo.commonDir}/gc.pid`)?.mtimeMs ?? 0) > Date.now() - GC_LOCK_MS) return;
  const indexed = indexedPackNames(folder);
  const small = alikeInSize(
    plain
      .filter(([name]) => !indexed.includes(name))
      .map(([name]) => `${folder}/${name}`)
      .map((stem) => ({ stem, size: Number(statOf(`${stem}.pack`)?.size ?? Infinity) }))
      .filter(({ size }) => size <= SMALL_PACK_BYTES),
  );
  if (small.length < FOLD_AT) return;
  const builder = new PackBuilder(repo);
  try {
    const copied = small.filter((stem) => ifReadable(() => copyEntries(stem, repo.hash, builder)));
    if (copied.length < 2) return;
    builder.publish(() => {
      for (const stem of copied)
        for (const kind of ["idx", "pack"]) rmSync(`${stem}.${kind}`, { force: true });
    });
  } finally {
    builder.close();
  }
}
