// Forks and joins from many processes that are killed at random, while a loop edits, commits and collects
// garbage in the parent. Prints its figures as JSON, and exits with 1 if anything went wrong.
import { execFile, spawn } from "node:child_process";
import { hash } from "node:crypto";
import { once } from "node:events";
import {
  appendFileSync,
  mkdirSync,
  mkdtempSync,
  readdirSync,
  readFileSync,
  realpathSync,
  rmSync,
  writeFileSync,
} from "node:fs";
import { tmpdir } from "node:os";
import { createInterface } from "node:readline";
import { text as readText } from "node:stream/consumers";
import { parseArgs, promisify } from "node:util";
import { openCommandEngine } from "../engine/engine.ts";
import { namesIn } from "../engine/git/files.ts";
import { tidy } from "../engine/checkout/release.ts";
import { gitEnvironment } from "../engine/git/program.ts";
import { recoverCrashes } from "../engine/replica/recover.ts";
import type { Assignment, WorkerEvent } from "./soak-worker.ts";

const { values } = parseArgs({
  options: {
    jobs: { type: "string", default: "1000" },
    processes: { type: "string", default: "8" },
    /** The chance that a kill is aimed at a job. */
    kills: { type: "string", default: "0.25" },
    seed: { type: "string", default: "1" },
  },
});
const numbers = (count: string): number[] => Array.from({ length: Number(count) }, (_, index) => index);
const [jobs, lanes] = [numbers(values.jobs), numbers(values.processes)];
/** A lane gives up after this many errors, rather than repeat one for ever. */
const MAX_ERRORS = 20;

const scratch = realpathSync(mkdtempSync(`${tmpdir()}/replicate-soak-`));
const root = `${scratch}/project`;
const env = { ...gitEnvironment(), GIT_CONFIG_GLOBAL: `${scratch}/gitconfig`, GIT_CONFIG_NOSYSTEM: "1" };
const figures = { joined: 0, held: 0, kills: 0, parentEdits: 0, gitCommands: 0, seconds: 0 };
const recoveries = { forksRemoved: 0, rolledBack: 0, finished: 0, cleanUps: 0, filesKept: 0 };
const problems: string[] = [];

/** The same fraction for the same seed and key, whatever order the lanes ask in. */
function random(...key: unknown[]): number {
  return hash("sha1", [values.seed, ...key].join(), "buffer").readUInt32BE() / 2 ** 32;
}

async function git(...args: string[]): Promise<string> {
  figures.gitCommands++;
  const { stdout } = await promisify(execFile)("git", args, { cwd: root, env }).catch((error: Error) => {
    problems.push(error.message);
    return { stdout: "" };
  });
  return stdout;
}

/** Each lane has a section of `shared.txt`, and the parent appends to its end. */
const section = (lane: number, lines: string): string => `lane ${lane}\n${lines}end of lane ${lane}\n\n`;
const jobsOf = (lane: number): number[] => jobs.filter((job) => job % lanes.length === lane);

async function makeParent(): Promise<void> {
  writeFileSync(
    env.GIT_CONFIG_GLOBAL,
    "[user]\nname = Soak\nemail = soak@example.invalid\n[gc]\nauto = 0\n[maintenance]\nauto = false\n",
  );
  for (const folder of ["lanes", "jobs"]) mkdirSync(`${root}/${folder}`, { recursive: true });
  for (const lane of lanes) writeFileSync(`${root}/lanes/${lane}.txt`, section(lane, ""));
  writeFileSync(`${root}/shared.txt`, lanes.map((lane) => section(lane, "")).join(""));
  for (const file of ["jobs/.keep", "parent.txt"]) writeFileSync(`${root}/${file}`, "");
  for (const args of [
    ["init", "-q"],
    ["add", "-A"],
    ["commit", "-qm", "Start"],
  ])
    await git(...args);
}

function count(note: string): void {
  const signs = {
    forksRemoved: "was removed",
    rolledBack: "rolled back",
    finished: "was finished",
    cleanUps: "cleared away",
    filesKept: "in the meantime",
  };
  const kind = (Object.keys(signs) as (keyof typeof signs)[]).find((each) => note.includes(signs[each]));
  if (kind) recoveries[kind]++;
  else problems.push(note);
}

async function runLane(lane: number): Promise<void> {
  const left = jobsOf(lane);
  let lastJobMs = 500;
  for (let run = 0; left.length > 0 && problems.length < MAX_ERRORS; run++) {
    const assignment: Assignment = { scratch, lane, jobs: left };
    const worker = spawn(
      process.execPath,
      ["--no-warnings", `${import.meta.dirname}/soak-worker.ts`, JSON.stringify(assignment)],
      { env },
    );
    const ended = Promise.all([once(worker, "close"), readText(worker.stderr)]);
    let startedAt = 0;
    for await (const line of createInterface(worker.stdout)) {
      const event = JSON.parse(line) as WorkerEvent;
      if (event.kind === "note") count(event.text);
      else if (event.kind === "error") problems.push(event.text);
      else if (event.kind === "held") figures.held++;
      else if (event.kind === "joined") {
        figures.joined++;
        left.shift();
        lastJobMs = Date.now() - startedAt;
      } else {
        startedAt = Date.now();
        if (random("whether", left[0], run) < Number(values.kills))
          setTimeout(() => worker.kill("SIGKILL"), random("when", left[0], run) * lastJobMs).unref();
      }
    }
    const [[status, signal], stderr] = await ended;
    if (signal === "SIGKILL") figures.kills++;
    else if (status !== 0) problems.push(`A worker ended with ${signal ?? status}: ${stderr}`);
  }
}

async function workInParent(running: { is: boolean }): Promise<void> {
  while (running.is) {
    for (const args of [
      ["add", "-A"],
      ["commit", "--allow-empty", "-qm", "Edit"],
      ["gc", "--quiet", "--prune=now"],
    ]) {
      for (const file of ["shared.txt", "parent.txt"])
        appendFileSync(`${root}/${file}`, `parent-${figures.parentEdits}\n`);
      figures.parentEdits++;
      await git(...args);
    }
  }
}

/** Every file must hold exactly its edits, once each and in order, and nothing of ours may be left over. */
async function verify(): Promise<void> {
  const engine = openCommandEngine(`${scratch}/state`);
  const { notes, failures } = await engine.runPromise(recoverCrashes).finally(() => engine.dispose());
  // The last `git gc` may have outlasted the last join.
  tidy(`${root}/.git`);
  notes.forEach(count);
  problems.push(...failures);

  const lines = (prefix: string, all: number[]): string => all.map((each) => `${prefix}-${each}\n`).join("");
  const sections = lanes.map((lane) => section(lane, lines("job", jobsOf(lane))));
  const parentLines = lines("parent", numbers(String(figures.parentEdits)));
  const expected: [string, string][] = [
    ["shared.txt", sections.join("") + parentLines],
    ["parent.txt", parentLines],
    ...sections.map((text, lane): [string, string] => [`lanes/${lane}.txt`, text]),
    ...jobs.map((job): [string, string] => [`jobs/job-${job}`, `job-${job}\n`]),
  ];
  const present = new Set(readdirSync(root, { recursive: true, encoding: "utf8" }));
  for (const [file, text] of expected) {
    if (!present.has(file) || readFileSync(`${root}/${file}`, "utf8") !== text)
      problems.push(`${file} has lost or doubled an edit.`);
  }
  const leftOver = [
    ...(await git("fsck", "--strict", "--no-dangling")).split("\n"),
    ...(await git("for-each-ref", "refs/heads/replica")).split("\n"),
    ...[...present].filter((path) => /^\.git\/(worktrees\/|.*\.(lock|tmp|keep)$)/.test(path)),
    ...["journals", "checkouts", "trash"].flatMap((folder) => namesIn(`${scratch}/state/${folder}`)),
  ];
  problems.push(...leftOver.filter(Boolean).map((each) => `Left over: ${each}`));
}

await makeParent();
const running = { is: true };
await Promise.all([
  workInParent(running),
  Promise.all(lanes.map(runLane)).finally(() => (running.is = false)),
]);
await verify();
figures.seconds = Math.round(process.uptime());
console.log(JSON.stringify({ ...figures, recoveries, problems }, null, 2));
if (problems.length === 0) rmSync(scratch, { recursive: true });
else console.error(`The files are kept in ${scratch}.`);
process.exitCode = problems.length === 0 ? 0 : 1;
