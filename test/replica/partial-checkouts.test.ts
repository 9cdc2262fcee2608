// Checkouts whose disk and index differ by design: sparse ones, flagged files and nested repositories.
import { existsSync, mkdirSync } from "node:fs";
import { describe, expect, test } from "vitest";
import { filesUnder, gitState, testEngine, treeByGit } from "../support/engine.ts";
import { checkout, numbered, repository } from "../support/repo.ts";
import { allObjects, checksFor, clone, configure, link, snapshotTree } from "./support.ts";

const engine = testEngine();
const { expectFork, expectJoin, expectConflicts, untouched } = checksFor(engine);

describe("a sparse checkout", () => {
  const files = { top: "t\n", "in/f": "f\n", "out/g": numbered(9), "out/deep/h": "h\n" };
  function sparse(...options) {
    const repo = repository(files);
    repo.git("sparse-checkout", "set", ...options, "in");
    return repo;
  }

  test.each(["--cone", "--no-cone", "--sparse-index"])(
    "stays sparse and deletes nothing with %s",
    async (option) => {
      const parent = sparse(option);
      const copy = await expectFork(parent);
      expect(copy.git("sparse-checkout", "list")).toBe("in");
      copy.commit({ "in/f": "edited\n", "in/new": "n\n" });
      await expectJoin(parent, copy, ["in/f", "in/new"]);
      await copy.retire();
      expect(filesUnder((await copy.restore()).root)).toEqual(filesUnder(parent.root));
      expect(copy.git("status", "--porcelain")).toBe("");
    },
  );

  test("of a partial clone needs no remote", async () => {
    const source = configure(repository(files), { "uploadpack.allowFilter": "true" });
    const parent = clone(source, "--filter=blob:none", "--sparse");
    source.write({ ".git": null });
    const copy = await engine.fork(parent);
    copy.write({ top: "edited\n", added: "a\n" });
    await expectJoin(parent, copy, ["added", "top"]);
  });

  test("takes an edit that the copy made outside it, but no deletion", async () => {
    const parent = sparse();
    const copy = await engine.fork(parent);
    copy.git("sparse-checkout", "disable");
    copy.write({ "out/g": "edited\n" });
    await expectJoin(parent, copy, ["out/g"]);
    copy.write({ "out/deep/h": null });
    await expectConflicts(parent, copy, { "out/deep/h": "sparse" });
  });

  test("that either side narrows after the fork deletes nothing", async () => {
    const parent = repository(files);
    const copy = await engine.fork(parent);
    copy.git("sparse-checkout", "set", "in");
    await expectJoin(parent, copy, []);
    const other = await engine.fork(parent);
    parent.git("sparse-checkout", "set", "in");
    other.write({ "out/g": "edited\n" });
    await expectJoin(parent, other, ["out/g"]);
  });
});

describe.each([
  ["skip-worktree", "S"],
  ["assume-unchanged", "h"],
])("a file flagged %s", (flag, letter) => {
  const local = (edits) => numbered(9, { 5: "SECRET", ...edits });
  async function forked() {
    const parent = repository({ "etc/conf": numbered(9), f: "f\n" });
    parent.git("update-index", `--${flag}`, "etc/conf");
    parent.write({ "etc/conf": local() });
    return [parent, await expectFork(parent)];
  }

  test("is copied, saved and merged outside Git's objects", async () => {
    const [parent, copy] = await forked();
    parent.write({ "etc/conf": local({ 1: "one" }) });
    copy.write({ "etc/conf": local({ 9: "nine" }) });
    expect(copy.git("ls-files", "-v", "etc")).toBe(`${letter} etc/conf`);
    await copy.discard();
    expect((await copy.restore()).read("etc/conf")).toBe(local({ 9: "nine" }));
    expect(copy.git("ls-files", "-v", "etc")).toBe(`${letter} etc/conf`);
    await expectJoin(parent, copy, ["etc/conf"]);
    expect(parent.read("etc/conf")).toBe(local({ 1: "one", 9: "nine" }));
    expect(allObjects(parent)).not.toContain("SECRET");
  });

  test("stays hidden, in descendants too, once the copy clears the flag", async () => {
    const [parent, copy] = await forked();
    copy.git("update-index", `--no-${flag}`, "etc/conf");
    const inner = await engine.fork(copy);
    inner.write({ "etc/conf": local({ 9: "nine" }) });
    await expectJoin(copy, inner, ["etc/conf"]);
    await expectJoin(parent, copy, ["etc/conf"]);
    expect(allObjects(parent)).not.toContain("SECRET");
  });

  test("that the parent removed is absent in the copy, and no change", async () => {
    const [parent] = await forked();
    parent.write({ etc: null });
    await expectJoin(parent, await expectFork(parent), []);
  });
});

describe("nested repositories", () => {
  const inner = (repo, folder) => checkout(repo.path(folder));
  function withSubmodule() {
    const source = repository({ s: numbered(9) });
    const parent = repository({ f: "f\n" });
    parent.git("-c", "protocol.file.allow=always", "submodule", "add", "-q", source.root, "libs/sub");
    parent.commit();
    source.write({ ".git": null });
    return parent;
  }

  test("a submodule is forked and joined as a repository of its own, offline", async () => {
    const parent = withSubmodule();
    const state = gitState(inner(parent, "libs/sub"));
    const copy = await expectFork(parent);
    parent.write({ "libs/sub/s": numbered(9, { 1: "one" }) });
    copy.write({ f: "edited\n", "libs/sub/s": numbered(9, { 9: "nine" }) });
    await expectJoin(parent, copy, ["f", "libs/sub/s"]);
    expect(parent.read("libs/sub/s")).toBe(numbered(9, { 1: "one", 9: "nine" }));
    expect(gitState(inner(parent, "libs/sub"))).toEqual(state);
    const files = filesUnder(copy.root);
    await copy.retire();
    expect(inner(parent, "libs/sub").git("worktree", "list").split("\n")).toHaveLength(1);
    expect(filesUnder((await copy.restore()).root)).toEqual(files);
    await copy.undo();
    expect(parent.read("libs/sub/s")).toBe(numbered(9, { 1: "one" }));
  });

  test.each(["libs", "libs/sub"])(
    "a symlink from the copy's %s to the parent's is never followed",
    async (path) => {
      const parent = withSubmodule();
      parent.write({ "libs/sub/uncommitted": "before the fork\n" });
      const copy = await engine.fork(parent);
      parent.write({ "libs/sub/later": "only here\n" });
      copy.write({ [path]: null });
      link(copy, path, parent.path(path));
      const [files, marker] = [filesUnder(parent.root), parent.read("libs/sub/.git")];
      await copy.discard({ spares: 1, force: true });
      expect(filesUnder(parent.root)).toEqual(files);
      await copy.restore();
      expect([filesUnder(parent.root), parent.read("libs/sub/.git")]).toEqual([files, marker]);
    },
  );

  test("a conflict in one repository stops the writes in all", async () => {
    const parent = withSubmodule();
    const copy = await engine.fork(parent);
    parent.write({ "libs/sub/s": "ours\n" });
    copy.write({ f: "edited\n", "libs/sub/s": "theirs\n" });
    await expectConflicts(parent, copy, { "libs/sub/s": "content" });
  });

  test("untracked ones come with their uncommitted files, at any depth and before a first commit", async () => {
    const parent = repository({ f: "f\n" });
    parent.git("init", "-q", "vendor");
    inner(parent, "vendor").commit({ v: "v\n" });
    const tree = treeByGit(parent);
    parent.git("init", "-q", "vendor/unborn");
    parent.write({ "vendor/v": "dirty\n", "vendor/unborn/u": "u\n" });
    const copy = await engine.fork(parent);
    expect([snapshotTree(copy), filesUnder(copy.root)]).toEqual([tree, filesUnder(parent.root)]);
    copy.write({ "vendor/v": null, "vendor/unborn/u": "edited\n" });
    expect((await expectJoin(parent, copy, ["vendor/unborn/u", "vendor/v"])).notes).toEqual([]);
  });

  test("a submodule that was never initialised is an empty folder", async () => {
    const parent = clone(withSubmodule());
    const copy = await expectFork(parent);
    expect(copy.has("libs/sub")).toBe(true);
    expect((await expectJoin(parent, copy, [])).notes).toEqual([]);
  });

  test.each([
    ["moved the HEAD", (copy) => inner(copy, "libs/sub").commit({ s: "committed\n" }), ["libs/sub/s"]],
    ["made the repository libs", (copy) => inner(copy, "libs").git("init", "-q"), []],
    ["removed or replaced", (copy) => copy.write({ libs: null }), []],
    [
      "made the repository",
      (copy) => {
        mkdirSync(copy.path("made"));
        inner(copy, "made").git("init", "-q");
        inner(copy, "made").commit({ m: "m\n" });
      },
      [],
    ],
  ])("a copy that %s is reported, and keeps its checkout", async (note, change, paths) => {
    const parent = withSubmodule();
    const copy = await engine.fork(parent);
    change(copy);
    expect((await expectJoin(parent, copy, paths)).notes.join(" ")).toContain(note);
    await copy.retire();
    expect(await untouched(copy, copy.discard)).toMatchObject({ code: "busy" });
    await copy.discard({ force: true });
    expect(existsSync(copy.root)).toBe(false);
  });
});
