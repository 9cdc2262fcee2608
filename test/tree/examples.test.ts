// The examples of docs/tree-api.md, against the packed package.
import { spawnSync } from "node:child_process";
import { mkdirSync, readFileSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { PI_ARGUMENTS } from "../../demo/pi-program.ts";
import { consumerFolder, ROOT } from "../package/working-tree.ts";
import { call, entriesOf, exited, paused, stage, until, write } from "../pi/harness.ts";

const folder = await consumerFolder("lmdb", "piscina", "@earendil-works", "typebox");
const page = readFileSync(join(ROOT, "docs/tree-api.md"), "utf8");
const examples = [...page.matchAll(/^```ts\n(.*?)^```/gms)].map(([, code], index) => {
  const file = join(folder, `example-${index}.ts`);
  writeFileSync(file, code);
  return file;
});
const program = [PI_ARGUMENTS[0], "--offline", ...examples.flatMap((file) => ["--extension", file])];

test("the examples compile strictly with only Pi installed, and a wrong option does not", () => {
  mkdirSync(join(folder, "node_modules/@types"));
  symlinkSync(join(ROOT, "node_modules/@types/node"), join(folder, "node_modules/@types/node"));
  const wrong = `import type { SubagentTreeHandle } from "pi-replicate";
    export const launch = (tree: SubagentTreeHandle) => tree.launchChild({ parentId: "", name: "", task: "" });`;
  writeFileSync(join(folder, "wrong.ts"), wrong);
  const compilerOptions = {
    strict: true,
    module: "nodenext",
    types: ["node"],
    noEmit: true,
    skipLibCheck: true,
  };
  writeFileSync(join(folder, "tsconfig.json"), JSON.stringify({ compilerOptions }));
  writeFileSync(join(folder, "package.json"), '{ "type": "module" }');
  const { stdout } = spawnSync(join(ROOT, "node_modules/.bin/tsc"), { cwd: folder, encoding: "utf8" });
  expect(stdout.match(/^\S+(?=\(\d+,\d+\): error)/gm)).toEqual(["wrong.ts"]);
  // An import that fails to resolve in a declaration file would silently make its types `any`.
  const declarations = readFileSync(join(folder, "node_modules/pi-replicate/dist/tree-api.d.ts"), "utf8");
  expect(declarations.match(/(?<=from ")[^"]+/g)).toEqual(["@earendil-works/pi-coding-agent"]);
});

test("the research tool gets its answer through two levels", async () => {
  const questions = ["left", "right"].map((name) => `You are "${name}".`);
  const world = await stage(
    {
      parent: [[call("research", { question: 'You are "researcher".' })]],
      researcher: [[call("look_up", { questions })], ({ texts }) => `Found: ${texts.at(-1)}`],
      left: ["On the left."],
      right: ["On the right."],
    },
    { program },
  );
  expect(await world.print()).toMatchObject({ code: 0, stderr: "" });
  expect(world.requests("parent")[1].texts.at(-1)).toBe("Found: On the left.\nOn the right.");
});

test("aborting the research tool cancels its tree", async () => {
  const answer = paused();
  const world = await stage(
    { parent: [[call("research", { question: 'You are "researcher".' })]], researcher: [answer] },
    { program },
  );
  const pi = await world.open();
  await pi.prompt();
  await answer.reached;
  await pi.ask("abort");
  expect(await world.record("research")).toMatchObject({ state: "cancelled", agent: { closed: true } });
});

test("a chore is joined and reported after its Pi was restarted", async () => {
  const answer = paused();
  const world = await stage({ chore: [[write("new.txt", "new\n")], answer] }, { program });
  const pi = await world.open();
  await pi.prompt();
  await pi.idle();
  await pi.prompt("/chore Add a file.");
  await answer.reached;
  await pi.quit();
  answer.release();
  await exited((await world.record("chore")).agent.placement.process);
  expect(world.repo.has("new.txt")).toBe(false);

  await world.open();
  const message = await until(() => entriesOf(world.session).find(({ type }) => type === "custom_message"));
  expect(message.content).toBe("Chore completed: join applied, $0.02");
  expect(world.repo.read("new.txt")).toBe("new\n");
});
