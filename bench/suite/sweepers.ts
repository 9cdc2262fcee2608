// The barest sweeps of a checkout, for the floors: on warm threads, and as a whole process.
import { once } from "node:events";
import { writeFileSync } from "node:fs";
import { availableParallelism } from "node:os";
import { Worker } from "node:worker_threads";
import { foldersAbove, pathText } from "../../engine/git/path.ts";
import { runGit } from "../../engine/git/program.ts";

/** Threads take paths by the hundred, from a counter that they share. As a process, it also asks Git for its config. */
const SCRIPT = `
const { lstatSync, readFileSync } = require("node:fs");
const { Worker, isMainThread, parentPort, workerData } = require("node:worker_threads");
const paths = readFileSync(__filename + ".paths", "utf8").split("\\0");
function sweep(next) {
  for (let at; (at = Atomics.add(next, 0, 100)) < paths.length; )
    for (const path of paths.slice(at, at + 100)) lstatSync(path, { throwIfNoEntry: false });
}
if (workerData) sweep(workerData);
else if (!isMainThread) parentPort.on("message", (next) => parentPort.postMessage(sweep(next)));
else {
  const next = new Int32Array(new SharedArrayBuffer(4));
  for (let started = 0; started < Number(process.argv[2]); started++) new Worker(__filename, { workerData: next });
  require("node:child_process").execFileSync("git", ["config", "--list"]);
  sweep(next);
  process.exit();
}`;

/** A thread takes longer to start than this many paths take to check. */
const PATHS_PER_START = 20_000;

export interface Sweepers {
  warm(): Promise<unknown>;
  /** The words of the command. */
  readonly command: readonly string[];
  close(): Promise<unknown>;
}

export function openSweepers(root: string, folder: string): Sweepers {
  const files = runGit(root, ["ls-files", "-z"]).toString("latin1").split("\0").slice(0, -1);
  const paths = new Set(files.flatMap((file) => [...foldersAbove(file), file]));
  const script = `${folder}/sweep.cjs`;
  writeFileSync(script, SCRIPT);
  writeFileSync(`${script}.paths`, [...paths].map((path) => `${root}/${pathText(path)}`).join("\0"));
  const threads = Array.from({ length: availableParallelism() }, () => new Worker(script, { execArgv: [] }));
  return {
    warm() {
      const next = new Int32Array(new SharedArrayBuffer(4));
      return Promise.all(threads.map((thread) => (thread.postMessage(next), once(thread, "message"))));
    },
    command: [process.execPath, script, `${paths.size > PATHS_PER_START ? threads.length - 1 : 0}`],
    close: () => Promise.all(threads.map((thread) => thread.terminate())),
  };
}
