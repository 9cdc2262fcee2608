// Each call of the tree API inside real Pi, against a scripted model: `node bench/tree-api.ts [repository]`.
// Without a repository to clone, it generates one of 2,500 files.
// It also times `replicate cancel`, which needs a running Pi.
import { writeFileSync } from "node:fs";
import { BARE_PI_ARGUMENTS } from "../demo/pi-program.ts";
import { startModel } from "../demo/scripted-model.ts";
import { builtFile } from "../engine/built-file.ts";
import { openPi } from "./pi-session.ts";
import { seeded } from "./suite/generate.ts";
import { openScratch } from "./suite/scratch.ts";
import { summarise } from "./suite/timing.ts";

const ROUNDS = 3;

/** An extension whose `/calls` makes each call once, and answers with their times. */
const CONSUMER = `
import { execFile } from "node:child_process";
import { promisify } from "node:util";
import { attachSubagentTree, createSubagentTree } from ${JSON.stringify(builtFile("tree-api.js"))};
export default (pi) => pi.registerCommand("calls", { async handler(round, ctx) {
  const times = {};
  const time = async (label, call) => {
    const start = performance.now();
    const value = await call();
    times[label] = performance.now() - start;
    return value;
  };
  const kinds = {
    "in place": { tools: ["read"] },
    "as a replica": { replica: true },
    "in a worktree": { tools: ["read"], worktree: { branch: "work-" + round } },
  };
  for (const [kind, options] of Object.entries(kinds)) {
    const tree = await time("createSubagentTree", () => createSubagentTree({ pi, ctx }));
    await time("launchChild " + kind, () => tree.launchChild({ parentId: tree.ownerId, name: "child", task: "Work.", ...options }));
    const { state, rootResult } = await time("result " + kind, () => tree.result);
    if (state !== "completed") throw new Error(rootResult.error.message);
    await time("bindFinalCallback", () => new Promise((called) => tree.bindFinalCallback(called)));
  }
  const tree = createSubagentTree({ pi, ctx });
  await tree.launchChild({ parentId: tree.ownerId, name: "waiting", task: 'You are "waiting".', tools: ["read"] });
  const { callerId, treeId, ownershipToken } = tree;
  const attached = await time("attachSubagentTree", () => attachSubagentTree({ pi, ctx, callerId, treeId, ownershipToken }));
  await new Promise((started) => setTimeout(started, 2000));
  await time("cancel", () => attached.cancel());
  const other = createSubagentTree({ pi, ctx });
  await other.launchChild({ parentId: other.ownerId, name: "waiting", task: 'You are "waiting".', replica: true });
  await new Promise((started) => setTimeout(started, 10_000));
  const command = (...args) => promisify(execFile)(process.execPath, [${JSON.stringify(builtFile("cli.js"))}, ...args]);
  const { stdout } = await time("replicate cancel", () => command("cancel", "waiting", "--json"));
  await other.result;
  // The next round's replica takes this checkout as its spare.
  await command("discard", JSON.parse(stdout).id);
  ctx.ui.notify(JSON.stringify(times));
} });`;

const scratch = await openScratch({ files: 2500, repo: process.argv[2], random: seeded(1) });
const model = await startModel({
  waiting: Array.from({ length: 2 * (ROUNDS + 1) }, () => () => new Promise(() => {})),
});
model.install(`${scratch.folder}/.pi/agent`);
writeFileSync(`${scratch.folder}/consumer.mjs`, CONSUMER);
const pi = openPi(
  [...BARE_PI_ARGUMENTS, "--extension", `${scratch.folder}/consumer.mjs`],
  await scratch.clone("project"),
  { PATH: process.env.PATH, HOME: scratch.folder, REPLICATE_HOME: `${scratch.folder}/state` },
);
try {
  // A tree needs a saved session.
  await Promise.all([pi.settled(), pi.prompt("Hello.")]);
  const rounds: Record<string, number>[] = [];
  for (let round = 0; round <= ROUNDS; round++) {
    await scratch.shell.run("sync");
    rounds.push(await pi.ask(`/calls ${round}`));
  }
  const [first = {}, ...later] = rounds;
  for (const [label, ms] of Object.entries(first)) {
    const { medianMs } = summarise(later.map((times) => times[label] as number));
    console.log(`${label}: ${medianMs.toFixed(1)} ms, and ${ms.toFixed(1)} ms the first time`);
  }
} finally {
  await pi.close();
  model.close();
  scratch.close();
}
