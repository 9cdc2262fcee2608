// Each command as a whole process: `node bench/commands.ts [repository]`.
// Without a repository to clone, it generates one of 2,500 files.
import { appendFileSync } from "node:fs";
import { edit, filePicker } from "./suite/edits.ts";
import { seeded } from "./suite/generate.ts";
import { product } from "./suite/product.ts";
import { openScratch } from "./suite/scratch.ts";
import { quote } from "./suite/shell.ts";
import { Stopwatch } from "./suite/timing.ts";

const ROUNDS = 3;

const scratch = await openScratch({ files: 2500, repo: process.argv[2], random: seeded(1) });
const ours = product(await scratch.clone("project"), `${scratch.folder}/state`, scratch.shell);
const pick = filePicker(ours.root, seeded(1));
const watch = new Stopwatch();

/** Returns the checkout that the command names, if any. */
async function time(label: string, ...args: string[]): Promise<string> {
  await ours.settle();
  const output = await watch.time(label, () => ours.command(...args, "--json"));
  return (JSON.parse(output) as { path: string }).path;
}

async function forkAndEdit(label: string, name: string): Promise<string> {
  const paths = pick(17);
  const copy = await time(label, "fork", name);
  edit(ours.root, paths.slice(0, 10), "parent", name);
  edit(copy, paths.slice(-10), "copy", name);
  return copy;
}

try {
  for (let round = 0; round <= ROUNDS; round++) {
    await scratch.shell.run(`rm -rf ${quote(scratch.folder)}/state/cache`);
    await forkAndEdit("fork, the first", `first-${round}`);
    await time("list", "list");
    for (const command of ["diff", "show", "join", "undo"]) await time(command, command, `first-${round}`);
    await time("restore", "restore", `first-${round}`);
    await time("discard", "discard", `first-${round}`);
    const copy = await forkAndEdit("fork, with a spare", `next-${round}`);
    appendFileSync(`${copy}/.gitignore`, `/build-${round}\n`);
    await time("join, with a new ignore rule", "join", `next-${round}`);
    for (const command of ["recover", "doctor"]) await time(command, command);
    await time("prune", "prune", "--unjoined");
  }
  for (const [label, { medianMs }] of Object.entries(watch.timings()))
    console.log(`${label}: ${medianMs.toFixed(0)} ms`);
} finally {
  await ours.close();
  scratch.close();
}
