import { spawn, spawnSync } from "node:child_process";
import { once } from "node:events";
import { existsSync, readdirSync, renameSync, rmSync, statSync, utimesSync, writeFileSync } from "node:fs";
import { expect, test } from "vitest";
import { listSpares } from "../../engine/checkout/spares.ts";
import { newChild } from "../../engine/lineage/new-child.ts";
import { Store } from "../../engine/lineage/store.ts";
import { eraseChild, snapshotParent } from "../../engine/replica/fork.ts";
import { expire } from "../../engine/replica/prune.ts";
import { filesUnder, replicate, testEngine } from "../support/engine.ts";
import { checkout, numbered, repository, scratch } from "../support/repo.ts";
import { age, checksFor, chmod, configure, link, permissionsOf } from "./support.ts";

const engine = testEngine();
const { expectFork, expectJoin, untouched } = checksFor(engine);
const branches = (repo) => repo.git("branch", "--list", "--format=%(refname:short)", "replica/*");
const sparesOf = (repo) => listSpares({ home: engine.home, repository: repo.path(".git") });
const collect = (repo) => {
  repo.git("reflog", "expire", "--expire=now", "--all");
  repo.git("gc", "-q", "--prune=now");
};

async function changedCopy(parent = repository({ f: "f\n", g: "g\n" })) {
  const copy = await engine.fork(parent);
  copy.write({ f: "changed\n" });
  return [parent, copy];
}

async function expectHeld(parent, copy, reason) {
  const outcome = await untouched(parent, copy.join);
  expect(outcome).toMatchObject({ status: "held", reason: expect.stringMatching(reason) });
  await copy.retire();
  expect((await copy.record()).state).toBe("held");
}

test("a copy is a linked worktree with the parent's bytes and modes, in the parent's subfolder", async () => {
  const parent = repository({ ".gitignore": "build/\n", "src/a": "a\n", gone: "x\n" });
  parent.write({ "src/a": "staged\n" });
  parent.git("add", "src/a");
  parent.write({ "src/a": "edited\n", gone: null, tool: "#!/bin/sh\n", key: "k\n", "build/out": "o\n" });
  chmod(parent, "tool", 0o750);
  chmod(parent, "key", 0o600);
  link(parent, "dangling", "nowhere");
  const copy = await expectFork(parent, ["build/out"]);
  expect(parent.git("worktree", "list", "--porcelain")).toContain(`worktree ${copy.root}\n`);
  expect(copy.git("rev-parse", "HEAD^")).toBe(parent.git("rev-parse", "HEAD"));
  expect(copy.child.fork.lacks).toEqual(["build"]);
  const inner = await engine.fork(checkout(parent.path("src")));
  expect(inner.child.cwd).toBe(inner.path("src"));
});

test("a copy has the snapshot's files, whatever the parent does while it is written", async () => {
  const parent = repository({ edited: "old\n", removed: "r\n", swapped: "s\n", "dir/f": "f\n" });
  const files = filesUnder(parent.root);
  await age();
  const record = newChild({ name: "copy", origin: "test", mode: "worktree", parentCwd: parent.root });
  const child = await engine.run(Store.use((store) => store.run("create", record)));
  const snapshot = await engine.run(snapshotParent(child));
  parent.write({
    edited: "new\n",
    removed: null,
    swapped: null,
    "swapped/inner": "i\n",
    dir: null,
    added: "a\n",
  });
  const copy = checkout((await engine.run(snapshot.checkout)).checkout.root);
  expect([filesUnder(copy.root), copy.git("status", "--porcelain")]).toEqual([files, ""]);
});

test("the origin is an ASCII slug, and a taken branch gets a suffix", async () => {
  const made = repository({ f: "f\n" });
  const parent = checkout(`${scratch()}/Café Ünit`);
  renameSync(made.root, parent.root);
  const copies = await Promise.all([1, 2, 3].map(() => engine.fork(parent, "fix")));
  expect(copies.map((copy) => copy.git("branch", "--show-current")).sort()).toEqual(
    ["fix", "fix-2", "fix-3"].map((name) => `replica/cafe-uenit/${name}`),
  );
});

test("holds a join whose copy left its snapshot, until it is forced", async () => {
  const parent = repository({ f: "f\n" });
  parent.write({ uncommitted: "work\n" });
  const copy = await engine.fork(parent);
  copy.git("switch", "-q", "--detach", "main");
  await expectHeld(parent, copy, /no longer descends/);
  await expectJoin(parent, copy, ["uncommitted"], { force: true });
});

test("holds a join while the parent is on a branch that lacks the fork's HEAD", async () => {
  const parent = repository({ f: "f\n" });
  parent.git("branch", "old");
  parent.commit({ g: "g\n" });
  const [, copy] = await changedCopy(parent);
  parent.git("switch", "-q", "old");
  await expectHeld(parent, copy, /the branch old, which lacks/);
  parent.git("switch", "-qc", "next", "main");
  await expectJoin(parent, copy, ["f"]);
});

function diverged() {
  const repo = repository({ f: "f\n", g: "g\n" });
  repo.git("switch", "-qc", "side");
  repo.commit({ g: "side\n" });
  repo.git("switch", "-q", "main");
  repo.commit({ g: "main\n" });
  return repo;
}

test.each(["merge", "rebase", "bisect"])("holds a join while a %s begun since is open", async (kind) => {
  const [parent, copy] = await changedCopy(diverged());
  spawnSync("git", [kind, kind === "bisect" ? "start" : "side"], { cwd: parent.root });
  await expectHeld(parent, copy, kind);
  parent.git(kind, kind === "bisect" ? "reset" : "--abort");
  await expectJoin(parent, copy, ["f"]);
});

test.each(["merge", "rebase"])("forks and joins in the middle of a %s", async (kind) => {
  const parent = diverged();
  expect(() => parent.git(kind, "side")).toThrow(kind);
  const copy = await expectFork(parent);
  copy.write({ g: "resolved\n" });
  await expectJoin(parent, copy, ["g"]);
  expect(parent.git("status", "--porcelain")).toBe("UU g");
});

test("holds a join whose target is gone, even if another checkout has its path", async () => {
  const main = repository({ f: "f\n" });
  const parent = checkout(`${scratch()}/linked`);
  main.git("worktree", "add", "-q", "--detach", parent.root);
  const [, copy] = await changedCopy(parent);
  main.git("worktree", "remove", parent.root);
  await age();
  main.git("worktree", "add", "-q", "--detach", parent.root);
  await expectHeld(parent, copy, /is gone/);
});

test("a vanished checkout is no deletion", async () => {
  const [parent, copy] = await changedCopy();
  rmSync(copy.root, { recursive: true });
  await expectHeld(parent, copy, /is gone/);
  await expectJoin(parent, copy, [], { force: true });
});

test("says so when the repository has moved, and joins once it is back", async () => {
  const [parent, copy] = await changedCopy();
  renameSync(parent.root, `${parent.root}-moved`);
  for (const operation of [copy.join, copy.discard])
    await expect(operation()).rejects.toThrow(
      `no longer at ${parent.path(".git")}. If you moved it, run "replicate recover"`,
    );
  renameSync(`${parent.root}-moved`, parent.root);
  await expectJoin(parent, copy, ["f"]);
});

test("a joined target's own target takes over", async () => {
  const [parent, copy] = await changedCopy();
  const inner = await engine.fork(copy, "inner");
  inner.write({ g: "inner\n" });
  await expectJoin(parent, copy, ["f"]);
  await copy.retire();
  await expectJoin(parent, inner, ["g"]);
  expect(filesUnder(parent.root)).toEqual({ f: "644 changed\n", g: "644 inner\n" });
});

test("joins into one checkout are serial", async () => {
  const parent = repository({ f: numbered(20) });
  const lines = [1, 7, 13, 19];
  const copies = await Promise.all(lines.map(() => engine.fork(parent)));
  copies.forEach((copy, index) => copy.write({ f: numbered(20, { [lines[index]]: "x" }) }));
  await Promise.all(copies.map((copy) => copy.join()));
  expect(parent.read("f")).toBe(numbered(20, { 1: "x", 7: "x", 13: "x", 19: "x" }));
});

test("a joined copy loses its branch and checkout, and a recycled one gets a new path and record", async () => {
  const [parent, copy] = await changedCopy();
  const record = copy.git("rev-parse", "--absolute-git-dir");
  await copy.join();
  await copy.retire();
  expect([branches(parent), existsSync(copy.root), existsSync(record)]).toEqual(["", false, false]);
  expect(sparesOf(parent)).toHaveLength(1);
  const next = await expectFork(parent);
  expect(sparesOf(parent)).toEqual([]);
  expect(next.root).not.toBe(copy.root);
  expect(next.git("rev-parse", "--absolute-git-dir")).not.toBe(record);
});

test("a joined copy stays while a process works in it, or if it was edited since", async () => {
  const [parent, copy] = await changedCopy();
  await copy.join();
  const user = spawn("cat", { cwd: copy.root });
  await once(user, "spawn");
  await copy.retire();
  user.stdin.end();
  await once(user, "exit");
  copy.write({ late: "edit\n" });
  await copy.retire();
  expect(copy.read("late")).toBe("edit\n");
  await expectJoin(parent, copy, ["late"]);
});

test("a retained copy is detached, so git push --all publishes none of it", async () => {
  const [parent, copy] = await changedCopy();
  await copy.retire();
  const remote = repository(undefined, "--bare");
  parent.git("push", "-q", "--all", remote.root);
  expect(remote.git("for-each-ref", "--format=%(refname)")).toBe("refs/heads/main");
  expect([copy.git("branch", "--show-current"), copy.read("f")]).toEqual(["", "changed\n"]);
});

test("a discarded copy survives garbage collection, and comes back with its commits", async () => {
  const [parent, copy] = await changedCopy();
  const commit = copy.commit();
  copy.write({ "new/tool": "t\n", g: null });
  chmod(copy, "new/tool", 0o755);
  link(copy, "l", "f");
  const files = filesUnder(copy.root);
  await untouched(parent, copy.discard);
  expect([existsSync(copy.root), branches(parent)]).toEqual([false, ""]);
  collect(parent);
  const restored = await copy.restore();
  expect([filesUnder(restored.root), restored.git("rev-parse", "HEAD")]).toEqual([files, commit]);
  await expectJoin(parent, restored, ["f", "g", "l", "new/tool"]);
});

test.each([false, true])(
  "a private file stays private through a discard (restored: %s)",
  async (restored) => {
    const [parent, copy] = await changedCopy();
    copy.write({ key: "k\n" });
    chmod(copy, "key", 0o600);
    await copy.discard();
    if (restored) await copy.restore();
    await expectJoin(parent, copy, ["f", "key"]);
    expect(permissionsOf(parent, "key")).toBe(0o600);
  },
);

test("forks and joins lose no object to a garbage collection that runs beside them", async () => {
  const parent = repository({ f: "f\n" });
  for (const round of ["1", "2", "3", "4", "5"]) {
    parent.write({ [`untracked/${round}`]: round });
    const collecting = once(
      spawn("git", ["gc", "-q", "--prune=now"], { cwd: parent.root, stdio: "ignore" }),
      "exit",
    );
    const copy = await engine.fork(parent);
    copy.write({ f: `round ${round}` });
    expect((await copy.join()).paths).toEqual(["f"]);
    await copy.retire();
    await collecting;
    parent.git("fsck", "--strict", "--no-dangling");
  }
});

test("our small packs are folded together", async () => {
  const parent = repository({ f: "f\n" });
  for (let round = 0; round < 20; round++) {
    const copy = await engine.fork(parent);
    copy.write({ f: `round ${round}` });
    await copy.join();
    await copy.retire();
  }
  expect(Number(/^packs: (\d+)/m.exec(parent.git("count-objects", "-v"))[1])).toBeLessThan(20);
  parent.git("fsck", "--strict", "--no-dangling");
});

test("stores an object again once garbage collection may have taken it", async () => {
  const parent = repository({ f: "f\n" });
  parent.write({ "dir/untracked": "u\n" });
  await age();
  const first = await engine.fork(parent);
  await engine.run(eraseChild(first.child));
  collect(parent);
  await expectFork(parent);
});

test("a hidden file's bytes outlive the other snapshot that held them", async () => {
  const parent = repository({ f: "f\n", conf: numbered(9) });
  parent.write({ conf: numbered(9, { 1: "local" }) });
  const first = await engine.fork(parent);
  parent.git("update-index", "--assume-unchanged", "conf");
  const copy = await engine.fork(parent);
  await engine.run(eraseChild(first.child));
  collect(parent);
  parent.write({ conf: numbered(9, { 1: "local", 5: "five" }) });
  copy.write({ conf: numbered(9, { 1: "local", 9: "nine" }) });
  // A new process has none of the objects in memory.
  expect(replicate(engine.home, parent.root, "join", copy.id)).toMatchObject({ status: 0 });
  expect(parent.read("conf")).toBe(numbered(9, { 1: "local", 5: "five", 9: "nine" }));
});

test.each([
  [{}, 0o600],
  [{ "core.sharedRepository": "0640" }, 0o440],
])("with %j, an operation writes one pack of the right mode and no loose object", async (settings, mode) => {
  const parent = configure(repository({ f: "f\n" }), settings);
  collect(parent);
  const folder = parent.path(".git/objects/pack");
  const before = readdirSync(folder);
  parent.write({ "a/b": "untracked\n" });
  await engine.fork(parent);
  const added = readdirSync(folder).filter((name) => !before.includes(name));
  expect(added.map((name) => name.split(".").at(-1)).sort()).toEqual(["idx", "pack"]);
  for (const name of added) expect(statSync(`${folder}/${name}`).mode & 0o777 & (mode | 0o077)).toBe(mode);
  expect(parent.git("count-objects")).toMatch(/^0 objects/);
});

test("a restore takes a spare, and rewrites only what differs", async () => {
  const parent = repository({ f: "f\n", g: "g\n", secret: "s\n" });
  await age();
  const [first, second] = [await engine.fork(parent), await engine.fork(parent)];
  first.write({ f: "first\n" });
  chmod(first, "secret", 0o600);
  first.write({ secret: "t\n" });
  second.write({ extra: "second\n", "second.log": "x" });
  const [files, { ino }] = [filesUnder(first.root), statSync(second.path("g"))];
  await first.discard({ spares: 0 });
  await age();
  await second.discard();
  const restored = await first.restore();
  expect([filesUnder(restored.root), statSync(restored.path("g")).ino]).toEqual([files, ino]);
  expect(sparesOf(parent)).toEqual([]);
  await expectJoin(parent, restored, ["f", "secret"]);
});

test.each([0, 1])("large folders leave at once and are deleted behind us, with %i spares", async (spares) => {
  const [parent, copy] = await changedCopy(repository({ f: "f\n", ".gitignore": "out\n" }));
  copy.write(Object.fromEntries(Array.from({ length: 1100 }, (_, at) => [`out/closed/${at}`, ""])));
  chmod(copy, "out/closed", 0o500);
  await copy.discard({ spares });
  expect(existsSync(copy.root)).toBe(false);
  expect(sparesOf(parent).map(({ path }) => readdirSync(path))).toEqual(spares ? [[".gitignore", "f"]] : []);
  await expect.poll(() => readdirSync(`${engine.home}/trash`), { timeout: 30_000 }).toEqual([]);
});

test("a large spare goes once it has expired", async () => {
  const parent = repository(Object.fromEntries(Array.from({ length: 1100 }, (_, at) => [`src/${at}`, ""])));
  await (await engine.fork(parent)).discard();
  const [{ path }] = sparesOf(parent);
  renameSync(path, path.replace(/\d+(?=-\w+$)/, "0"));
  writeFileSync(`${engine.home}/expired`, "");
  utimesSync(`${engine.home}/expired`, 0, 0);
  await engine.run(expire);
  expect(sparesOf(parent)).toEqual([]);
  await expect.poll(() => readdirSync(`${engine.home}/trash`), { timeout: 30_000 }).toEqual([]);
});

test("a new ignore rule reaches unchanged folders far below it", async () => {
  const parent = repository({ "a/b/kept": "1\n", "c/d/kept": "2\n" });
  parent.write({ "a/b/x.tmp": "x\n", "c/d/y.out": "y\n", ".gitignore": "*.out\n" });
  await age();
  await expectFork(parent, ["c/d/y.out"]);
  parent.write({ ".gitignore": "*.out\n*.none\n" });
  await expectFork(parent, ["c/d/y.out"]);
  parent.write({ ".gitignore": "*.tmp\n", "c/d/kept": "3\n" });
  await expectFork(parent, ["a/b/x.tmp"]);
});
