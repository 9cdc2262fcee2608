// What no tuning can remove on this machine, given that we watch no files and sync all that we write.
// Each floor makes the system calls of one stage and takes its hashes, with no other logic.
import { hash } from "node:crypto";
import {
  linkSync,
  mkdirSync,
  openSync,
  closeSync,
  fdatasyncSync,
  readFileSync,
  renameSync,
  writeFileSync,
  writeSync,
} from "node:fs";
import { dirname } from "node:path";
import { syncAll } from "../../engine/apply/syncs.ts";
import { syncFolder, writeDurably } from "../../engine/git/files.ts";
import { onDisk } from "../../engine/git/path.ts";
import { RESET } from "./contender.ts";
import type { Arena } from "./scenarios.ts";
import { quote } from "./shell.ts";
import { openSweepers } from "./sweepers.ts";
import { Stopwatch, type Timing } from "./timing.ts";

export const STAGES = {
  sweep: "lstat every file and folder, on all cores",
  process: "start Node, ask Git for its config, and sweep",
  index: "hash and write an index",
  record: "commit one record",
  saveFew: "read 10 files into a synced pack and ref",
  saveMany: "read 1,000 files into a synced pack and ref",
  swapFew: "read, stage, sync and swap 10 files",
  swapMany: "read, stage, sync and swap 1,000 files",
} as const;

/** How often some work must pass through each stage, one after the other. */
export type Stages = Partial<Record<keyof typeof STAGES, number>>;

export function floorOf(stages: Stages, floors: Record<string, Timing>): number {
  return Object.entries(STAGES).reduce(
    (sum, [stage, name]) => sum + (stages[stage as keyof Stages] ?? 0) * (floors[name]?.medianMs ?? 0),
    0,
  );
}

function commitRecord(fd: number): void {
  // LMDB syncs its pages, and then the page that points to them.
  for (const position of [4096, 0]) {
    writeSync(fd, Buffer.alloc(4096, 1), 0, 4096, position);
    fdatasyncSync(fd);
  }
}

/** Git may see a ref only once its pack and index have their names on disk. */
function save(files: readonly (string | Buffer)[], place: string): void {
  const contents = files.map((file) => readFileSync(file));
  const ids = contents.map((content) => hash("sha1", content)).join("");
  const pack = Buffer.concat(contents);
  writeDurably(`${place}.pack`, pack, undefined);
  writeDurably(`${place}.idx`, ids + hash("sha1", pack), undefined);
  syncFolder(dirname(place));
  writeDurably(`${place}.ref`, "ref", undefined);
  syncFolder(dirname(place));
}

/** Replaces each file with its own bytes. */
async function swap(files: readonly (string | Buffer)[], stage: string): Promise<void> {
  mkdirSync(stage);
  const staged = files.map((file, at) => {
    const content = readFileSync(file);
    hash("sha1", content);
    writeFileSync(`${stage}/${at}`, content);
    return `${stage}/${at}`;
  });
  await syncAll([...staged, stage]);
  files.forEach((file, at) => {
    linkSync(file, `${stage}/${at}.old`);
    renameSync(`${stage}/${at}`, file);
  });
  await syncAll([stage, ...new Set(files.map((file) => dirname(file.toString())))]);
}

/** Measures the stages that `needed` names. */
export async function measureFloors(
  { ours, gits, shell, pick, rounds, slowRounds }: Arena,
  folder: string,
  needed: readonly Stages[],
): Promise<Record<string, Timing>> {
  const { root } = ours;
  await shell.run(`cd ${quote(root)}; ${RESET}`);
  const sweepers = openSweepers(root, folder);
  const index = readFileSync(`${root}/.git/index`);
  const record = openSync(`${folder}/record`, "w");
  let chosen: (string | Buffer)[] = [];
  const work: Record<keyof Stages, (place: string) => unknown> = {
    sweep: sweepers.warm,
    process: () => shell.run(sweepers.command.map(quote).join(" ")),
    index: (place) => writeFileSync(`${place}-${hash("sha1", index)}`, index),
    record: () => commitRecord(record),
    saveFew: (place) => save(chosen.slice(0, 10), place),
    saveMany: (place) => save(chosen, place),
    swapFew: (place) => swap(chosen.slice(0, 10), place),
    swapMany: (place) => swap(chosen, place),
  };

  const watch = new Stopwatch();
  try {
    for (const stage of Object.keys(STAGES) as (keyof Stages)[]) {
      if (!needed.some((stages) => stages[stage])) continue;
      for (let round = 0; round <= (stage.endsWith("Many") ? slowRounds : rounds); round++) {
        chosen = pick(1000).map((path) => onDisk(root, path));
        // As in any round, others have had the processor's caches since the last one.
        await gits[0]?.snapshot();
        await shell.run("sync");
        await watch.time(STAGES[stage], async () => work[stage](`${folder}/floor-${stage}-${round}`));
      }
    }
  } finally {
    closeSync(record);
    await sweepers.close();
  }
  return watch.timings();
}
