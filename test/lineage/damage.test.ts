// The store is an index of what Git's refs and the checkouts hold, so losing it loses no work.
import { readFileSync, rmSync, statSync, truncateSync, writeFileSync } from "node:fs";
import { open } from "lmdb";
import { expect, onTestFinished, test } from "vitest";
import { openEngine } from "../../engine/engine.ts";
import { fork } from "../../engine/replica/fork.ts";
import { replicate } from "../support/engine.ts";
import { checkout, repository, scratch } from "../support/repo.ts";

/** One copy with unsaved work in its checkout, and one whose work is only in Git's refs. */
function twoCopies() {
  const [home, repo] = [scratch(), repository({ "a.txt": "a\n" })];
  const run = (...args) => replicate(home, repo.root, ...args);
  for (const name of ["open", "saved"])
    checkout(run("fork", name, "--json").json.path).write({ [`${name}.txt`]: name });
  run("discard", "saved");
  return { home, repo, run, file: `${home}/store/lineage.mdb` };
}

/** Keeps the two pages that LMDB checks as it opens a file, and spoils the rest. */
function spoilPages(file) {
  const data = readFileSync(file);
  writeFileSync(file, data.fill(0xa5, 8192));
}

test.for([
  ["deleted", ({ home }) => rmSync(`${home}/store`, { recursive: true }), 0],
  ["emptied", ({ file }) => truncateSync(file, 0), 0],
  ["garbage", ({ file }) => writeFileSync(file, Buffer.alloc(statSync(file).size, "garbage")), 2],
  ["cut short", ({ file }) => truncateSync(file, 8192), 2],
  ["spoilt inside", ({ file }) => spoilPages(file), 2],
  ["behind a spoilt gate", ({ home }) => writeFileSync(`${home}/store/gate.mdb`, "garbage".repeat(2000)), 2],
])("a store that is %s points to recover, which finds the work again", ([, damage, status]) => {
  const at = twoCopies();
  const { run, repo } = at;
  damage(at);
  expect(run("list")).toMatchObject({ status, stderr: expect.stringContaining('"replicate recover"') });
  expect(run("recover")).toMatchObject({ status: 0, stdout: expect.stringContaining("found in Git's refs") });
  expect(checkout(run("restore", "saved", "--json").json.path).read("saved.txt")).toBe("saved");
  expect(run("join", "open", "--json").json).toMatchObject({ status: "applied", paths: ["open.txt"] });
  expect(repo.read("open.txt")).toBe("open");
});

test("a damaged store does not crash a long-lived process, which carries on after recover", async () => {
  const { home, repo, run, file } = twoCopies();
  const engine = openEngine(home);
  onTestFinished(() => engine.dispose());
  await engine.runPromise(fork("first", repo.root));
  truncateSync(file, 8192);
  await expect(engine.runPromise(fork("next", repo.root))).rejects.toThrow(/damaged.*replicate recover/);
  run("recover");
  await engine.runPromise(fork("next", repo.root));
  rmSync(`${home}/store`, { recursive: true });
  await engine.runPromise(fork("last", repo.root));
  expect(run("list", "--json").json).toMatchObject([{ name: "last" }]);
});

test("recover leaves alone a newer store, and a copy in use under another state folder", async () => {
  const { repo, run, file } = twoCopies();
  const db = open({ path: file, overlappingSync: false });
  db.putSync(["format"], 2);
  await db.close();
  const before = readFileSync(file);
  expect(run("recover")).toMatchObject({ status: 2, stderr: expect.stringMatching(/format 2.*Upgrade/) });
  expect(readFileSync(file).equals(before)).toBe(true);
  const other = scratch();
  replicate(other, repo.root, "recover");
  expect(replicate(other, repo.root, "list", "--json").json).toMatchObject([{ name: "saved" }]);
});
