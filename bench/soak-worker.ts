// One process of the soak. It does its lane's jobs as a user would, and picks up where a killed one left off.
import { readFileSync, renameSync, writeFileSync } from "node:fs";
import * as Effect from "effect/Effect";
import { openCommandEngine, openEngine } from "../engine/engine.ts";
import { Store } from "../engine/lineage/store.ts";
import { fork } from "../engine/replica/fork.ts";
import { joinAndRetire } from "../engine/replica/join.ts";
import { isCopy } from "../engine/replica/locked.ts";
import { prune } from "../engine/replica/prune.ts";
import { recoverCrashes } from "../engine/replica/recover.ts";

export interface Assignment {
  readonly scratch: string;
  readonly lane: number;
  readonly jobs: readonly number[];
}

export type WorkerEvent =
  | { readonly kind: "started" | "joined" | "held" }
  | { readonly kind: "note" | "error"; readonly text: string };

const PRUNE_EVERY = 50;
const { scratch, lane, jobs } = JSON.parse(process.argv[2] as string) as Assignment;
const tell = (event: WorkerEvent): void => console.log(JSON.stringify(event));

/** By rename, so that a kill cannot leave half of our own edit. */
function save(file: string, text: string): void {
  writeFileSync(`${scratch}/lane-${lane}.draft`, text);
  renameSync(`${scratch}/lane-${lane}.draft`, file);
}

/** Adds the job's line to two files, and a file of its own. Safe to repeat. */
function edit(root: string, name: string): void {
  for (const file of [`${root}/shared.txt`, `${root}/lanes/${lane}.txt`]) {
    const text = readFileSync(file, "utf8");
    if (!text.includes(`${name}\n`)) save(file, text.replace(`end of lane ${lane}\n`, `${name}\n$&`));
  }
  save(`${root}/jobs/${name}`, `${name}\n`);
}

const attempt = Effect.fnUntraced(function* (job: number) {
  const name = `job-${job}`;
  const { notes, failures } = yield* recoverCrashes;
  for (const text of notes) tell({ kind: "note", text });
  for (const text of failures) tell({ kind: "error", text });
  const [earlier] = (yield* (yield* Store).run("children", ["name", name])).filter(isCopy);
  const copy = earlier ?? (yield* fork(name, `${scratch}/project`));
  if (copy.state === "ready") edit(copy.checkout.root, name);
  const outcome = yield* joinAndRetire(copy.id, { spares: 4 });
  for (const text of outcome.notes) tell({ kind: "note", text });
  if (outcome.status === "conflict") tell({ kind: "error", text: JSON.stringify(outcome.conflicts) });
  // The parent's edits can outrun a join, which is then held and tried again.
  if (outcome.status === "held" && outcome.reason?.includes("kept changing")) return false;
  if (job % PRUNE_EVERY === 0) yield* prune({ days: 0.001, spareDays: 1 });
  return true;
});

// Pi keeps the store on a thread of its own, and the command line does not.
const engine = (lane % 2 ? openEngine : openCommandEngine)(`${scratch}/state`);
for (const job of jobs) {
  tell({ kind: "started" });
  while (!(await engine.runPromise(attempt(job)))) tell({ kind: "held" });
  tell({ kind: "joined" });
}
await engine.dispose();
