import { execFileSync } from "node:child_process";
import { once } from "node:events";
import {
  readdirSync,
  readFileSync,
  rmSync,
  statSync,
  truncateSync,
  utimesSync,
  writeFileSync,
} from "node:fs";
import { createServer } from "node:net";
import { describe, expect, test } from "vitest";
import { MAX_TREE_DEPTH } from "../../engine/git/tree.ts";
import { MAX_TEXT_BYTES } from "../../engine/merge/limits.ts";
import { filesUnder, replicate, testEngine, treeByGit } from "../support/engine.ts";
import { checkout, numbered, repository, scratch } from "../support/repo.ts";
import {
  age,
  checksFor,
  chmod,
  clone,
  configure,
  gitSupports,
  link,
  permissionsOf,
  snapshotTree,
} from "./support.ts";

const engine = testEngine();
const { expectFork, expectJoin, expectConflicts } = checksFor(engine);
const files = { f: numbered(9), "dir/g": "g\n" };
const prepared = (...args) => {
  const repo = repository(files);
  repo.git(...args);
  return repo;
};
const packsOf = (repo, ending) =>
  readdirSync(repo.path(".git/objects/pack"))
    .filter((name) => name.endsWith(ending))
    .map((name) => repo.path(`.git/objects/pack/${name}`));

function withHistory() {
  const repo = repository({ old: "old\n" });
  repo.commit(files);
  return configure(repo, { "uploadpack.allowFilter": "true" });
}

function worktreeOf(main) {
  const root = `${scratch()}/linked`;
  main.git("worktree", "add", "-q", "--detach", root);
  return checkout(root);
}

/** Edits both sides, joins, and then restores the copy from its checkpoint. */
async function expectRoundTrip(parent) {
  parent.write({ untracked: "u\n" });
  const copy = await expectFork(parent);
  parent.write({ f: numbered(9, { 1: "one" }) });
  copy.commit({ f: numbered(9, { 9: "nine" }), "dir/g": null, "new/h": "h\n" });
  const copied = filesUnder(copy.root);
  await expectJoin(parent, copy, ["dir/g", "f", "new/h"]);
  expect(parent.read("f")).toBe(numbered(9, { 1: "one", 9: "nine" }));
  await copy.retire();
  expect(parent.git("branch", "--list", "replica/*")).toBe("");
  expect(filesUnder((await copy.restore()).root)).toEqual(copied);
}

test.each(
  Object.entries({
    "index version 3, with intent-to-add": () => {
      const repo = repository(files);
      repo.write({ intended: "i\n" });
      repo.git("add", "-N", "intended");
      return repo;
    },
    "index version 4": () => prepared("update-index", "--index-version", "4"),
    "a split index": () => prepared("update-index", "--split-index"),
    "index.skipHash": () => prepared("-c", "index.skipHash=true", "update-index", "--force-write-index"),
    "packed objects and refs": () => prepared("gc", "-q"),
    "the 64-bit offsets of a pack over 2 GiB": () => {
      const repo = prepared("gc", "-q");
      const [pack] = packsOf(repo, ".pack");
      rmSync(pack.replace(/pack$/, "idx"));
      repo.git("index-pack", "--index-version=2,0x10", pack);
      return repo;
    },
    alternates: sharedClone,
    "a shallow clone": () => clone(withHistory(), "--depth=1"),
    "a partial clone": () => clone(withHistory(), "--filter=blob:none"),
    "SHA-256": () => repository(files, "--object-format=sha256"),
    "a linked worktree": () => worktreeOf(repository(files)),
    "a worktree of a bare repository": () => worktreeOf(clone(repository(files), "--bare")),
  }),
)("forks and joins with %s", (_, make) => expectRoundTrip(make()));

function sharedClone() {
  const root = `${scratch()}/shared`;
  repository(files).git("clone", "-q", "--shared", ".", root);
  return checkout(root);
}

test.runIf(gitSupports("init", "--ref-format=reftable"))("forks and joins with reftable", () =>
  expectRoundTrip(repository(files, "--ref-format=reftable")),
);

test("a broken signer, failing hooks and held locks change nothing", async () => {
  const parent = repository(files);
  configure(parent, { "commit.gpgSign": "true", "gpg.program": "false", "user.name": "" });
  for (const hook of ["pre-commit", "post-checkout", "reference-transaction"]) {
    parent.write({ [`.git/hooks/${hook}`]: "#!/bin/sh\nexit 1\n" });
    chmod(parent, `.git/hooks/${hook}`, 0o755);
  }
  parent.write({ ".git/index.lock": "held", ".git/config.lock": "held" });
  const copy = await expectFork(parent);
  copy.write({ f: "changed\n" });
  await expectJoin(parent, copy, ["f"]);
  expect([parent.read(".git/index.lock"), parent.read(".git/config.lock")]).toEqual(["held", "held"]);
});

test.each(["false", "true"])("obeys every source of ignore rules, with core.ignoreCase %s", async (fold) => {
  const excludes = `${scratch()}/excludes`;
  writeFileSync(excludes, "global\n");
  const parent = repository({ ".gitignore": "*.log\n", "dir/.gitignore": "!kept.log\n" });
  configure(parent, { "core.excludesFile": excludes, "core.ignoreCase": fold });
  const names = ["a.log", "B.LOG", "dir/kept.log", "forced.log", "global", "local"];
  parent.write({ ".git/info/exclude": "local\n", ...Object.fromEntries(names.map((name) => [name, name])) });
  parent.git("add", "-f", "forced.log");
  const copy = await expectFork(parent, ["a.log", "global", "local", ...(fold === "true" ? ["B.LOG"] : [])]);
  copy.write({ "forced.log": "edited", "new.log": "ignored", "added.log": "forced" });
  copy.git("add", "-f", "added.log");
  await expectJoin(parent, copy, ["added.log", "forced.log"]);
  await age();
  await engine.fork(parent);
  writeFileSync(excludes, "");
  expect(snapshotTree(await engine.fork(parent))).toBe(treeByGit(parent));
});

test("sees same-size edits that keep the modification time", async () => {
  const parent = repository({ f: "0" });
  const overwrite = (repo, content) => {
    repo.write({ f: content });
    utimesSync(repo.path("f"), 1e9, 1e9);
  };
  for (const [before, after] of ["12", "34", "56"]) {
    overwrite(parent, before);
    const copy = await engine.fork(parent);
    expect(copy.read("f")).toBe(before);
    overwrite(copy, after);
    await copy.join();
    expect(parent.read("f")).toBe(after);
  }
});

test("core.fileMode=false hides the disk's executable bit", async () => {
  const parent = configure(repository(files), { "core.fileMode": "false" });
  chmod(parent, "f", 0o755);
  parent.git("update-index", "--chmod=+x", "dir/g");
  const copy = await expectFork(parent);
  chmod(copy, "f", 0o644);
  copy.write({ "dir/g": "edited\n" });
  await expectJoin(parent, copy, ["dir/g"]);
  expect([permissionsOf(parent, "f"), permissionsOf(parent, "dir/g")]).toEqual([0o755, 0o644]);
});

test("core.symlinks=false keeps links as plain files", async () => {
  const source = repository(files);
  link(source, "l", "f");
  source.commit();
  const parent = clone(source, "-c", "core.symlinks=false");
  const copy = await expectFork(parent);
  copy.write({ l: "dir/g" });
  await expectJoin(parent, copy, ["l"]);
  await copy.retire();
  for (const { root } of [parent, await copy.restore()]) expect(filesUnder(root).l).toBe("644 dir/g");
});

test("carries any file name, and skips sockets and FIFOs", async () => {
  const parent = repository(files);
  const names = ["a b", "new\nline", "-rf", "日本語/файл", 'q"\\*', "tab\t"];
  const invalid = (repo, name) => Buffer.concat([Buffer.from(repo.path(name)), Buffer.from([0xff, 0xe9])]);
  parent.write(Object.fromEntries(names.map((name) => [name, "old\n"])));
  writeFileSync(invalid(parent, "old"), "old\n");
  execFileSync("mkfifo", [parent.path("pipe")]);
  const server = createServer().listen(parent.path("socket"));
  await once(server, "listening");
  const copy = await expectFork(parent).finally(() => server.close());
  copy.write(Object.fromEntries(names.map((name) => [name, "new\n"])));
  rmSync(invalid(copy, "old"));
  writeFileSync(invalid(copy, "dir/new"), "other\n");
  execFileSync("mkfifo", [copy.path("dir/pipe")]);
  const before = filesUnder(parent.root);
  expect((await copy.join()).paths).toEqual(expect.arrayContaining(names));
  expect(filesUnder(parent.root)).toEqual(filesUnder(copy.root));
  await copy.undo();
  expect(filesUnder(parent.root)).toEqual(before);
});

describe("limits", () => {
  test("too much in untracked files names the largest, and leaves nothing", async () => {
    const parent = repository(files);
    parent.write({ "disk.img": "" });
    truncateSync(parent.path("disk.img"), 2 ** 32 + 1);
    await expect(engine.fork(parent)).rejects.toMatchObject({
      code: "limit",
      message: expect.stringMatching(/disk\.img/),
    });
    expect(parent.git("for-each-ref", "--format=%(refname)")).toBe("refs/heads/main");
  });

  test("a plain join reads only the paths that the copy changed", async () => {
    const parent = repository(files);
    const copy = await engine.fork(parent);
    parent.write({ "disk.img": "" });
    truncateSync(parent.path("disk.img"), 2 ** 32 + 1);
    copy.write({ f: "edited\n", "dir/new": "n\n" });
    await expectJoin(parent, copy, ["dir/new", "f"]);
  });

  test("a tree that is too deep names the path", async () => {
    const parent = repository(files);
    parent.write({ [`${"d/".repeat(MAX_TREE_DEPTH + 1)}f`]: "f\n" });
    await expect(engine.fork(parent)).rejects.toMatchObject({
      code: "limit",
      message: expect.stringMatching(/d\/d\/d/),
    });
  });

  test("a rename too large to recognise is a conflict", async () => {
    const parent = repository(files);
    const large = "x".repeat(MAX_TEXT_BYTES + 1);
    parent.write({ large });
    const copy = await engine.fork(parent);
    parent.write({ large: "edited\n" });
    copy.write({ large: null, renamed: `${large}x` });
    await expectConflicts(parent, copy, { large: "too-large" });
  });

  test("a text too large to merge is a conflict", async () => {
    const parent = repository(files);
    const copy = await engine.fork(parent);
    parent.write({ f: numbered(9, { 1: "one" }) });
    copy.write({ f: numbered(9) + "x".repeat(MAX_TEXT_BYTES) });
    await expectConflicts(parent, copy, { f: "too-large" });
  });
});

describe("damage gives a named error and writes nothing", () => {
  const truncate = (file) => truncateSync(file, statSync(file).size >> 1);
  const scramble = (file) => writeFileSync(file, readFileSync(file).fill(7, 14, 60));
  const looseBlob = (repo) =>
    repo.path(`.git/objects/${repo.git("rev-parse", "HEAD:f").replace(/^../, "$&/")}`);

  test.each(
    Object.entries({
      "a loose object": (repo) => truncate(looseBlob(repo)),
      "a truncated pack": (repo) => packsOf(repo, ".pack").forEach(truncate),
      "a scrambled pack": (repo) => packsOf(repo, ".pack").forEach(scramble),
      "a pack's index": (repo) => packsOf(repo, ".idx").forEach(truncate),
      "the index": (repo) => truncate(repo.path(".git/index")),
    }),
  )("%s", async (_, damage) => {
    const parent = repository(files);
    parent.write({ untracked: "u\n" });
    const copy = await engine.fork(parent);
    parent.write({ f: numbered(9, { 1: "one" }), n: "n\n" });
    copy.write({ f: numbered(9, { 9: "nine" }), n: "n\n" });
    damage(parent);
    // A new process has none of the objects in memory.
    const before = filesUnder(parent.root);
    const { status, stderr } = replicate(engine.home, parent.root, "join", copy.id);
    expect([status, stderr]).toEqual([2, expect.stringMatching(/\.git\/\S+.* is damaged|[0-9a-f]{40}/)]);
    expect(filesUnder(parent.root)).toEqual(before);
  });
});
