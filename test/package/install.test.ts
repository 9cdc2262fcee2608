// Each way that a user installs the package, outside this checkout and with real npm.
import { execFileSync, spawnSync } from "node:child_process";
import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { PI_ARGUMENTS } from "../../demo/pi-program.ts";
import { builtFile } from "../../engine/built-file.ts";
import { edit, replicate, stage } from "../pi/harness.ts";
import { checkout, numbered, scratch } from "../support/repo.ts";
import { copyWorkingTree, npm, pack } from "./working-tree.ts";

/** Downloads may be slow on a machine whose npm cache is cold. */
const DEADLINE_MS = 600_000;

function gitRepository() {
  const source = checkout(copyWorkingTree());
  source.git("init", "-q");
  source.commit();
  return source.root;
}

async function asDependency(spec) {
  const folder = scratch();
  writeFileSync(join(folder, "package.json"), "{}");
  await npm(folder, "install", spec);
  const modules = join(folder, "node_modules");
  return { root: join(modules, "pi-replicate"), modules, command: join(modules, ".bin/replicate") };
}

async function asPiDoes() {
  const root = join(scratch(), "pi-replicate");
  execFileSync("git", ["clone", "-q", gitRepository(), root]);
  await npm(root, "install", "--omit=dev", "--legacy-peer-deps");
  const { bin } = JSON.parse(readFileSync(join(root, "package.json"), "utf8"));
  return { root, modules: join(root, "node_modules"), command: join(root, bin.replicate) };
}

test.each([
  ["from npm pack", async () => asDependency(await pack())],
  ["from a git URL", () => asDependency(`git+file://${gitRepository()}`)],
  ["as pi install git: does it", asPiDoes],
])(
  "installed %s, the extension, the command and the tree API work",
  async (_, install) => {
    const { root, modules, command } = await install();
    for (const absent of ["typescript", "@earendil-works/pi-coding-agent"])
      expect(existsSync(join(modules, absent))).toBe(false);

    const world = await stage(
      { parent: [[replicate("one")]], one: [[edit("a.txt", "\n20\n", "\ncopy\n")], "Edited."] },
      { program: [PI_ARGUMENTS[0], "--offline"] },
    );
    const { repo, env } = world;
    execFileSync(process.execPath, [PI_ARGUMENTS[0], "install", root], { cwd: repo.root, env });
    repo.write({ "a.txt": numbered(40, { 1: "dirty" }) });
    expect(await world.print()).toMatchObject({ code: 0, stderr: "" });
    expect(world.results()).toMatchObject([{ details: { summary: "Edited.", join: { status: "applied" } } }]);

    const run = (...args) => JSON.parse(execFileSync(command, [...args, "--json"], { cwd: repo.root, env }));
    const copy = checkout(run("fork", "two").path);
    copy.write({ "a.txt": copy.read("a.txt").replace("40", "command") });
    expect(run("join", "two").status).toBe("applied");
    expect(repo.read("a.txt")).toBe(numbered(40, { 1: "dirty", 20: "copy", 40: "command" }));

    const listExports = 'import("pi-replicate").then((api) => console.log(Object.keys(api).join()))';
    expect(execFileSync(process.execPath, ["-e", listExports], { cwd: root, encoding: "utf8" })).toBe(
      "SubagentTreeError,SubagentTreeOwnershipError,SubagentTreeValidationError,attachSubagentTree,createSubagentTree\n",
    );
    expect(existsSync(join(root, "dist/tree-api.d.ts"))).toBe(true);
  },
  DEADLINE_MS,
);

test.each([
  ["20.20.2", 2],
  ["22.9.0", 2],
  ["22.19.0", 0],
])("on Node %s the command exits with %d", (version, expected) => {
  const pretend = `data:text/javascript,Object.defineProperty(process.versions, "node", { value: "${version}" })`;
  const { status, stderr } = spawnSync(process.execPath, [
    "--import",
    pretend,
    builtFile("cli.js"),
    "--version",
  ]);
  expect([status, stderr.includes("needs Node 22.19 or later")]).toEqual([expected, expected === 2]);
});
