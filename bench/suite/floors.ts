// What no tuning can remove on this machine, given that we watch no files and sync all that we write.
// Each floor makes the system calls of one stage and takes its hashes, with no other logic.
import { hash } from "node:crypto";
import { once } from "node:events";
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
import { availableParallelism } from "node:os";
import { dirname } from "node:path";
import { Worker } from "node:worker_threads";
import { syncAll } from "../../engine/apply/syncs.ts";
import { syncFolder, writeDurably } from "../../engine/git/files.ts";
import { foldersAbove, onDisk, pathText } from "../../engine/git/path.ts";
import { runGit } from "../../engine/git/program.ts";
import { RESET } from "./contender.ts";
import type { Arena } from "./scenarios.ts";
import { quote } from "./shell.ts";
import { Stopwatch, type Timing } from "./timing.ts";

export const STAGES = {
  node: "start Node",
  sweep: "lstat every file and folder, on all cores",
  copy: "copy every file, on all cores",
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

/** One thread's share of the paths. It sweeps them, or copies them to the folder that it is sent. */
const SHARE = `
const fs = require("node:fs");
const { parentPort, workerData: { root, files, folders } } = require("node:worker_threads");
const paths = [...folders, ...files].map((path) => root + "/" + path);
parentPort.on("message", (to) => {
  if (!to) for (const path of paths) fs.lstatSync(path, { throwIfNoEntry: false });
  else for (const file of files) try { fs.copyFileSync(root + "/" + file, to + "/" + file, fs.constants.COPYFILE_FICLONE | fs.constants.COPYFILE_EXCL); } catch {}
  parentPort.postMessage(0);
});`;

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
  { ours, shell, pick, rounds, slowRounds }: Arena,
  folder: string,
  needed: readonly Stages[],
): Promise<Record<string, Timing>> {
  const { root } = ours;
  const tracked = runGit(root, ["ls-files", "-z"]).toString("latin1").split("\0").slice(0, -1);
  const [files, folders] = [tracked.map(pathText), [...new Set(tracked.flatMap(foldersAbove))].map(pathText)];
  const cores = availableParallelism();
  const threads = Array.from({ length: cores }, (_, at) => {
    const share = (all: string[]): string[] =>
      all.slice((all.length * at) / cores, (all.length * (at + 1)) / cores);
    return new Worker(SHARE, {
      eval: true,
      execArgv: [],
      workerData: { root, files: share(files), folders: share(folders) },
    });
  });
  const onAllCores = (to: string): Promise<unknown> =>
    Promise.all(threads.map((thread) => (thread.postMessage(to), once(thread, "message"))));
  const record = openSync(`${folder}/record`, "w");
  writeFileSync(`${folder}/empty.js`, "");
  let chosen: (string | Buffer)[] = [];
  const work: Record<keyof Stages, (place: string) => unknown> = {
    node: () => shell.run(`${quote(process.execPath)} ${quote(folder)}/empty.js`),
    sweep: () => onAllCores(""),
    copy(place) {
      for (const path of ["", ...folders]) mkdirSync(`${place}/${path}`);
      return onAllCores(place);
    },
    record: () => commitRecord(record),
    saveFew: (place) => save(chosen.slice(0, 10), place),
    saveMany: (place) => save(chosen, place),
    swapFew: (place) => swap(chosen.slice(0, 10), place),
    swapMany: (place) => swap(chosen, place),
  };

  const watch = new Stopwatch();
  try {
    await shell.run(`cd ${quote(root)}; ${RESET}`);
    for (const stage of Object.keys(STAGES) as (keyof Stages)[]) {
      if (!needed.some((stages) => stages[stage])) continue;
      for (let round = 0; round <= (/copy|Many/.test(stage) ? slowRounds : rounds); round++) {
        chosen = pick(1000).map((path) => onDisk(root, path));
        await shell.run("sync");
        await watch.time(STAGES[stage], async () => work[stage](`${folder}/floor-${stage}-${round}`));
      }
    }
  } finally {
    closeSync(record);
    await Promise.all(threads.map((thread) => thread.terminate()));
  }
  return watch.timings();
}
