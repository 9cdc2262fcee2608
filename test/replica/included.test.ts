import { execFileSync } from "node:child_process";
import { lstatSync, realpathSync } from "node:fs";
import { expect, test } from "vitest";
import { filesUnder, testEngine } from "../support/engine.ts";
import { repository } from "../support/repo.ts";
import { age, allObjects, checksFor, link } from "./support.ts";

const engine = testEngine();
const { expectFork, expectJoin } = checksFor(engine);

function withDependencies(patterns = ".env\nnode_modules/\n/build/config.json\n") {
  const repo = repository({
    ".gitignore": ".env\nnode_modules/\nbuild/\n",
    ".worktreeinclude": patterns,
    "app/f": "f\n",
  });
  repo.write({
    ".env": "SECRET\n",
    "app/.env": "SECRET too\n",
    "node_modules/a/index.js": "SECRET a\n",
    "node_modules/b/index.js": "SECRET b\n",
    "build/config.json": "SECRET config\n",
    "build/out": "output\n",
  });
  return repo;
}

test.each([
  ["as written", undefined],
  ["with a BOM, CRLF and comments", "\ufeff/build/config.json\r\n# secrets\r\n.env\r\nnode_modules/\r\n"],
])("copies the ignored files that match, %s", async (_, patterns) => {
  const parent = withDependencies(patterns);
  const copy = await expectFork(parent, ["build/out"]);
  expect(lstatSync(copy.path("node_modules")).isDirectory()).toBe(true);
  expect(lstatSync(copy.path("node_modules/a/index.js")).nlink).toBe(1);
  expect(copy.child.fork.lacks).toEqual(["build"]);
});

test("they are never stored or joined, also by a descendant and once nothing ignores them", async () => {
  const parent = withDependencies();
  const copy = await engine.fork(parent);
  copy.write({
    ".gitignore": "",
    ".worktreeinclude": null,
    ".env": "SECRET edited\n",
    "node_modules/c/new": "SECRET c\n",
  });
  const inner = await engine.fork(copy);
  expect(filesUnder(inner.root)).toEqual(filesUnder(copy.root));
  inner.write({ "app/f": "edited\n", "app/.env": "SECRET inner\n", "node_modules/a": null });
  await expectJoin(copy, inner, ["app/f"]);
  await expectJoin(parent, copy, [".gitignore", ".worktreeinclude", "app/f"]);
  expect(allObjects(parent)).not.toContain("SECRET");
});

test("a recycled checkout ends with the parent's, whatever either side did to them", async () => {
  const parent = withDependencies();
  parent.write({ "node_modules/c/index.js": "c\n", "node_modules/d/index.js": "d\n" });
  await age();
  const first = await engine.fork(parent);
  first.write({
    "node_modules/a/index.js": "SECRET A\n",
    "node_modules/extra/f": "x\n",
    "build/mine": "m\n",
  });
  await first.discard();
  parent.write({ "node_modules/b": null, "node_modules/c/index.js": "C\n", ".env": "rotated\n" });
  const second = await expectFork(parent, ["build/out"]);

  await second.discard();
  parent.write({ ".worktreeinclude": "" });
  const third = await engine.fork(parent);
  expect(Object.keys(filesUnder(third.root)).sort()).toEqual([".gitignore", ".worktreeinclude", "app/f"]);
});

test("a restored copy gets them again", async () => {
  const parent = withDependencies();
  const copy = await engine.fork(parent);
  const files = filesUnder(copy.root);
  await copy.discard();
  expect(filesUnder((await copy.restore()).root)).toEqual(files);
  expect((await expectJoin(parent, copy, [])).notes).toEqual([]);
});

test("in a monorepo, links lead to the copy's own packages, and npm ci leaves the parent's install intact", async () => {
  const manifest = (fields) => JSON.stringify({ version: "1.0.0", ...fields });
  const npm = (repo, ...args) =>
    execFileSync("npm", [...args, "--offline", "--no-audit", "--no-fund", "--no-update-notifier"], {
      cwd: repo.root,
    });
  const vendored = repository({ "package.json": manifest({ name: "dep" }), "index.js": "exports.n = 1;\n" });
  const parent = repository({
    ".gitignore": "node_modules/\n",
    ".worktreeinclude": "node_modules/\n",
    "package.json": manifest({
      name: "root",
      workspaces: ["packages/*"],
      dependencies: { dep: "file:dep-1.0.0.tgz" },
    }),
    "packages/lib/package.json": manifest({ name: "lib" }),
  });
  npm(vendored, "pack", "--silent", "--pack-destination", parent.root);
  npm(parent, "install");
  link(parent, "node_modules/absolute", parent.path("packages/lib"));
  await age();
  const installed = filesUnder(parent.root);

  await (await engine.fork(parent)).discard();
  const copy = await engine.fork(parent);
  for (const name of ["lib", "absolute"])
    expect(realpathSync(copy.path(`node_modules/${name}`))).toBe(copy.path("packages/lib"));
  npm(copy, "ci");
  expect([copy.has("node_modules/absolute"), copy.has("node_modules/dep/index.js")]).toEqual([false, true]);
  await expectJoin(parent, copy, []);
  expect(filesUnder(parent.root)).toEqual(installed);
});
