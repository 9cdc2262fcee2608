import { readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { filesUnder, testEngine } from "../support/engine.ts";
import { numbered, repository } from "../support/repo.ts";
import { oracleFor } from "./edits.ts";
import { checksFor, chmod, clone, configure, kinds, link, move, permissionsOf } from "./support.ts";

const engine = testEngine();
const { expectJoin, expectConflicts, untouched } = checksFor(engine);
const top = numbered(20, { 1: "top" });
const bottom = numbered(20, { 20: "bottom" });
const both = numbered(20, { 1: "top", 20: "bottom" });
const odd = (edits) => Buffer.from(`${numbered(9, { 5: "caf\xe9\rlone", ...edits })}end`, "latin1");
const write = (files) => (repo) => repo.write(files);
const relink = (target) => (repo) => {
  repo.write({ l: null });
  link(repo, "l", target);
};

function starting() {
  const repo = repository();
  link(repo, "l", "f");
  repo.commit({
    f: numbered(20),
    "dir/one": "one\n",
    "dir/two": "two\n",
    odd: odd(),
    bin: "\0base",
    ".gitattributes": "*.union merge=union\n*.lock merge=binary\n*.own merge=own\n",
    ...Object.fromEntries(["x.union", "x.lock", "x.own"].map((name) => [name, `${name}\n`.repeat(9)])),
  });
  return configure(repo, { "merge.own.driver": "cat %B >> %A" });
}

test.each(
  [
    ["edits to one file", write({ f: top }), write({ f: bottom })],
    [
      "Latin-1, a lone CR and no final newline",
      write({ odd: odd({ 1: "\xfc" }) }),
      write({ odd: odd({ 8: "\xe5" }) }),
    ],
    ["a binary file that one side changed", write({ f: top }), write({ bin: "\0\xff\r\n" })],
    ["the copy's exact rename", write({ f: top }), (repo) => move(repo, "f", "new/g")],
    ["the parent's similar rename", write({ f: null, g: top }), write({ f: bottom })],
    ["a folder rename beside an edit", (repo) => move(repo, "dir", "lib"), write({ "dir/one": "1\n" })],
    ["a mode beside an edit", write({ f: top }), (repo) => chmod(repo, "f", 0o755)],
    ["a symlink", write({ f: top }), relink("dir")],
    ["equal additions", write({ n: "same\n" }), write({ n: "same\n", m: "more\n" })],
    ["a file that becomes a folder", write({ odd: "" }), write({ f: null, "f/inner": "inner\n" })],
    ["a folder that becomes a file", write({ f: top }), write({ dir: null, "./dir": "file\n" })],
    ["merge=union", write({ "x.union": "ours\n" }), write({ "x.union": "theirs\n" })],
    ["a custom driver", write({ "x.own": "ours\n" }), write({ "x.own": "theirs\n" })],
    ["overlapping edits", write({ f: top }), write({ f: numbered(20, { 1: "other" }) }), { f: "content" }],
    ["binary edits", write({ bin: "\0ours" }), write({ bin: "\0theirs" }), { bin: "binary" }],
    [
      "merge=binary",
      write({ "x.lock": `a\n${"x.lock\n".repeat(9)}` }),
      write({ "x.lock": `${"x.lock\n".repeat(9)}b\n` }),
      { "x.lock": "binary" },
    ],
    ["add/add", write({ n: "ours\n" }), write({ n: "theirs\n" }), { n: "add/add" }],
    ["modify/delete", write({ f: top }), write({ f: null }), { f: "modify/delete" }],
    ["delete/modify", write({ f: null }), write({ f: top }), { f: "modify/delete" }],
    ["two symlinks", relink("odd"), relink("dir"), { l: "symlink" }],
    [
      "a file against a folder",
      write({ n: "file\n" }),
      write({ "n/inner": "inner\n" }),
      { n: "file/directory" },
    ],
    [
      "an addition to a renamed folder",
      (repo) => move(repo, "dir", "lib"),
      write({ "dir/new": "new\n" }),
      { "lib/new": "directory-rename" },
    ],
  ].map(([name, ours, theirs, conflicts]) => ({ name, ours, theirs, conflicts })),
)("joins $name as Git does", async ({ ours, theirs, conflicts }) => {
  const parent = starting();
  const oracle = oracleFor(parent);
  const copy = await engine.fork(parent);
  ours(parent);
  theirs(copy);
  const merged = oracle.merge(copy.child.checkout.start, oracle.add(parent), oracle.add(copy));
  expect(merged === undefined).toBe(conflicts !== undefined);
  const expected = merged ? oracle.files(merged) : filesUnder(parent.root);
  const outcome = await copy.join();
  expect([outcome.status, kinds(outcome)]).toEqual([merged ? "applied" : "conflict", conflicts ?? {}]);
  expect(filesUnder(parent.root)).toEqual(expected);
});

async function forked(files = { f: numbered(20), g: "g\n" }) {
  const parent = repository(files);
  return [parent, await engine.fork(parent)];
}

test("the sides are the working files, whatever was pulled, committed or staged", async () => {
  const upstream = repository({ f: numbered(20), g: "g\n" });
  const parent = clone(upstream);
  const copy = await engine.fork(parent);
  upstream.commit({ f: top });
  parent.git("pull", "-q");
  parent.commit({ committed: "c\n" });
  parent.write({ g: "staged\n" });
  parent.git("add", "g");
  const commit = copy.commit({ f: bottom });
  copy.write({ later: "uncommitted\n" });

  const { notes } = await expectJoin(parent, copy, ["f", "later"]);
  expect(parent.read("f")).toBe(both);
  expect(parent.git("status", "--porcelain")).toBe(" M f\nM  g\n?? later");
  expect(notes).toEqual(["The copy made 1 commit. Its changes arrive as uncommitted changes."]);
  await copy.retire();
  expect(parent.git("for-each-ref", "--contains", commit, "--format=%(refname)")).toMatch(
    /^refs\/replicate\/saved\/\S+$/,
  );
});

test("a second join brings only what changed since the first", async () => {
  const [parent, copy] = await forked();
  copy.write({ g: "first\n" });
  await expectJoin(parent, copy, ["g"]);
  parent.write({ g: "rewritten\n" });
  await expectJoin(parent, copy, []);
  copy.write({ f: top });
  await expectJoin(parent, copy, ["f"]);
  expect(parent.read("g")).toBe("rewritten\n");
});

test("a conflict writes nothing and quotes the lines, unless markers are asked for", async () => {
  const [parent, copy] = await forked();
  parent.write({ f: top });
  copy.write({ f: numbered(20, { 1: "other" }), g: "clean\n" });
  const { conflicts } = await expectConflicts(parent, copy, { f: "content" });
  expect(conflicts[0].detail).toMatch(/top\n=+\nother/);
  await copy.retire();
  expect(copy.read("g")).toBe("clean\n");

  expect(await copy.join({ markers: true })).toMatchObject({ status: "conflict", paths: ["f", "g"] });
  expect(parent.read("f")).toBe(numbered(20, { 1: "<<<<<<< parent\ntop\n=======\nother\n>>>>>>> copy" }));
  await copy.undo();
  expect([parent.read("f"), parent.read("g")]).toEqual([top, "g\n"]);
});

test("an ignored file in the way is a conflict, even with markers", async () => {
  const [parent, copy] = await forked({ ".gitignore": "*.log\n", "dir/f": "f\n" });
  parent.write({ "a.log": "precious\n", "dir/b.log": "precious\n" });
  copy.write({ ".gitignore": "", "a.log": "new\n", dir: null, "./dir": "file\n" });
  await expectConflicts(
    parent,
    copy,
    { "a.log": "in-the-way", dir: "in-the-way" },
    { markers: true, force: true },
  );
});

test("no write passes through a symlink", async () => {
  const [parent, copy] = await forked({ ".gitignore": "/hooks\n" });
  link(parent, "hooks", ".git/hooks");
  copy.write({ ".gitignore": "", "hooks/new": "new\n" });
  await expectConflicts(parent, copy, { "hooks/new": "in-the-way" });
  expect(parent.has(".git/hooks/new")).toBe(false);
});

test("a path in the base is read from disk, whatever the index and ignore rules now say", async () => {
  const [parent, copy] = await forked();
  for (const side of [parent, copy]) {
    side.write({ ".gitignore": "f\ng\n" });
    side.git("rm", "-q", "--cached", "f", "g");
  }
  parent.write({ f: top });
  copy.write({ f: bottom });
  await expectJoin(parent, copy, ["f"]);
  expect([parent.read("f"), parent.read("g")]).toEqual([both, "g\n"]);
});

test("a replaced file keeps its permissions, apart from the executable bit", async () => {
  const [parent, copy] = await forked();
  chmod(parent, "f", 0o600);
  chmod(parent, "g", 0o640);
  copy.write({ f: top, secret: "s\n" });
  chmod(copy, "g", 0o755);
  chmod(copy, "secret", 0o600);
  await expectJoin(parent, copy, ["f", "g", "secret"]);
  expect(["f", "g", "secret"].map((name) => permissionsOf(parent, name))).toEqual([0o600, 0o750, 0o600]);
});

test("names the copy's ignored files, and keeps the small ones", async () => {
  const [parent, copy] = await forked({ ".gitignore": "*.log\nbuild/\n" });
  copy.write({ "report.log": "findings\n", "build/big": Buffer.alloc(2 << 20) });
  const { notes } = await expectJoin(parent, copy, []);
  await copy.retire();
  const [, names, folder] = /not joined: (.*)\. The small ones are kept in (.*)\.$/.exec(notes[0]);
  expect(names).toBe("build/, report.log");
  expect(Object.keys(filesUnder(folder))).toEqual(["report.log"]);
  expect(readFileSync(`${folder}/report.log`, "utf8")).toBe("findings\n");
});

test("undo keeps later edits, and restores the earlier base", async () => {
  const [parent, copy] = await forked();
  copy.write({ f: top, g: null, "new/file": "n\n" });
  await expectJoin(parent, copy, ["f", "g", "new/file"]);
  await copy.retire();
  parent.write({ f: both, mine: "m\n" });
  expect(await copy.undo()).toMatchObject({ status: "applied", paths: ["f", "g", "new/file"] });
  expect(filesUnder(parent.root)).toEqual({ f: `644 ${bottom}`, g: "644 g\n", mine: "644 m\n" });
  expect(parent.has("new")).toBe(false);
  await expectJoin(parent, copy, ["f", "g", "new/file"]);
  expect(parent.read("f")).toBe(both);
});

test("undo is all or nothing", async () => {
  const [parent, copy] = await forked();
  copy.write({ f: top, g: "changed\n", added: "a\n" });
  await copy.join();
  parent.write({ f: numbered(20, { 1: "again" }), added: "edited\n" });
  expect(await untouched(parent, copy.undo)).toMatchObject({
    status: "conflict",
    conflicts: [{ path: "added" }, { path: "f" }],
  });
});
