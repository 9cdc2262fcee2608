import { spawnSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { describe, expect, test } from "vitest";
import { filesUnder, testEngine, treeByGit } from "../support/engine.ts";
import { numbered, repository } from "../support/repo.ts";
import { age, allObjects, checksFor, configure, move, snapshotTree } from "./support.ts";

const engine = testEngine();
const { expectFork, expectJoin, expectConflicts, untouched } = checksFor(engine);
const crlf = (text) => text.replaceAll("\n", "\r\n");
const installed = (program) => !spawnSync(program, ["--version"]).error;

function converting(attributes, settings, files) {
  const repo = configure(repository(), settings);
  repo.commit({ ".gitattributes": attributes, ...files });
  return repo;
}

test.each([
  ["core.autocrlf=true", "", { "core.autocrlf": "true" }, crlf],
  ["core.autocrlf=input", "", { "core.autocrlf": "input" }, crlf],
  ["text=auto", "* text=auto", {}, crlf],
  ["eol=crlf", "* text eol=crlf", {}, crlf],
  ["eol=crlf on files with LF", "* text eol=crlf", {}, (text) => text],
  [
    "working-tree-encoding",
    "*.txt working-tree-encoding=UTF-16LE",
    {},
    (text) => Buffer.from(text, "utf16le"),
  ],
  [
    "a clean and smudge filter",
    "*.txt filter=case",
    { "filter.case.clean": "tr A-Z a-z", "filter.case.smudge": "tr a-z A-Z" },
    (text) => text.toUpperCase(),
  ],
])("with %s, files arrive and merge in their working form", async (_, attributes, settings, form) => {
  const parent = converting(attributes, settings, { "f.txt": form(numbered(9)) });
  parent.write({ "untracked.txt": form("u\n") });
  const copy = await expectFork(parent);
  parent.write({ "f.txt": form(numbered(9, { 1: "one" })) });
  copy.write({ "f.txt": form(numbered(9, { 9: "nine" })), "untracked.txt": form("edited\n") });
  await expectJoin(parent, copy, ["f.txt", "untracked.txt"]);
  expect(readFileSync(parent.path("f.txt"))).toEqual(Buffer.from(form(numbered(9, { 1: "one", 9: "nine" }))));
  expect(readFileSync(parent.path("untracked.txt"))).toEqual(Buffer.from(form("edited\n")));
});

test("a merged file keeps the parent's line endings, and any other arrives with the copy's", async () => {
  const parent = converting("* text", {}, { merged: crlf(numbered(9)), taken: crlf("old\n") });
  const copy = await engine.fork(parent);
  parent.write({ merged: crlf(numbered(9, { 1: "one" })) });
  copy.write({ merged: numbered(9, { 9: "nine" }), taken: "mixed\r\nendings\n" });
  await expectJoin(parent, copy, ["merged", "taken"]);
  expect(parent.read("merged")).toBe(crlf(numbered(9, { 1: "one", 9: "nine" })));
  expect(parent.read("taken")).toBe("mixed\r\nendings\n");
});

test.each([false, true])("the copy's line endings outlast its checkout (restored: %s)", async (restored) => {
  const parent = converting("* text", {}, { f: "old\n" });
  const copy = await engine.fork(parent);
  copy.write({ f: "mixed\r\nendings\n" });
  await copy.discard();
  if (restored) await copy.restore();
  await expectJoin(parent, copy, ["f"]);
  expect(parent.read("f")).toBe("mixed\r\nendings\n");
});

test("ident is expanded afresh in a merged file", async () => {
  const parent = converting("f ident", {}, { f: numbered(9, { 5: "$Id: stale $" }) });
  const copy = await expectFork(parent);
  parent.write({ f: numbered(9, { 1: "one", 5: "$Id: ours $" }) });
  copy.write({ f: numbered(9, { 9: "nine", 5: "$Id: theirs $" }) });
  await expectJoin(parent, copy, ["f"]);
  expect(parent.read("f")).toBe(
    numbered(9, { 1: "one", 5: `$Id: ${parent.git("hash-object", "f")} $`, 9: "nine" }),
  );
});

test.each([
  [null, "* text"],
  ["", "* text"],
  ["* text", ""],
  ["dos text", "other text"],
  ["* diff=cpp", "* diff=cpp\nother text"],
])(
  "a .gitattributes that goes from %j to %j invalidates the cached ids beneath it",
  async (before, after) => {
    const parent = repository({ f: "f\n" });
    parent.write({ "a/b/dos": crlf("text\n"), "a/c/other": crlf("text\n") });
    if (before !== null) parent.write({ "a/.gitattributes": before });
    await age();
    await engine.fork(parent);
    parent.write({ "a/.gitattributes": after });
    expect(snapshotTree(await engine.fork(parent))).toBe(treeByGit(parent));
  },
);

test("new attributes alone rewrite no file", async () => {
  const parent = repository({ dos: crlf("text\n") });
  const copy = await engine.fork(parent);
  copy.write({ ".gitattributes": "* text\n" });
  await expectJoin(parent, copy, [".gitattributes"]);
});

test("a copy can be discarded and joined though its smudge filter fails", async () => {
  const settings = {
    "filter.x.clean": "tr A-Z a-z",
    "filter.x.smudge": "false",
    "filter.x.required": "true",
  };
  const parent = converting("f filter=x", settings, { f: "OLD\n" });
  const copy = await engine.fork(parent);
  copy.write({ f: "NEW\n" });
  await copy.discard();
  await expectJoin(parent, copy, ["f"]);
  expect(parent.read("f")).toBe("NEW\n");
});

test("a failed filter stops the join, and is no deletion", async () => {
  const settings = { "filter.x.clean": "cat", "filter.x.smudge": "cat", "filter.x.required": "true" };
  const parent = converting("f filter=x", settings, { f: "f\n" });
  const copy = await engine.fork(parent);
  copy.write({ f: "edited\n" });
  configure(parent, { "filter.x.clean": "false" });
  expect(await untouched(parent, copy.join)).toMatchObject({
    code: "program",
    message: expect.stringContaining(" f"),
  });
});

describe("a filter that hides part of a file", () => {
  const notebook = (output, edits) => `${numbered(9, edits)}output ${output}\n`;
  async function forked() {
    const parent = converting(
      "nb filter=strip",
      { "filter.strip.clean": "sed /^output/d" },
      { nb: notebook("old") },
    );
    return [parent, await expectFork(parent)];
  }

  test.each([
    ["an edit", notebook("old", { 1: "one" })],
    ["a hidden edit", notebook("theirs")],
    ["a deletion", null],
  ])("the parent's hidden change conflicts with %s", async (_, nb) => {
    const [parent, copy] = await forked();
    parent.write({ nb: notebook("ours") });
    copy.write({ nb });
    await expectConflicts(parent, copy, { nb: "filter" }, { markers: true });
  });

  test("a merge that would drop the hidden part conflicts", async () => {
    const [parent, copy] = await forked();
    parent.write({ nb: notebook("old", { 1: "one" }) });
    copy.write({ nb: notebook("old", { 9: "nine" }) });
    await expectConflicts(parent, copy, { nb: "filter" });
  });

  test("the parent's hidden change conflicts with a rename", async () => {
    const parent = converting(
      "nb* filter=strip",
      { "filter.strip.clean": "sed /^output/d" },
      { nb: notebook("old") },
    );
    const copy = await engine.fork(parent);
    parent.write({ nb: notebook("ours") });
    move(copy, "nb", "nb2");
    await expectConflicts(parent, copy, { nb: "filter" });
  });

  test("the copy's hidden change arrives, also after an undo and without its checkout", async () => {
    const [parent, copy] = await forked();
    copy.write({ nb: notebook("theirs") });
    await expectJoin(parent, copy, ["nb"]);
    await copy.retire();
    await copy.undo();
    expect(parent.read("nb")).toBe(notebook("old"));
    await expectJoin(parent, copy, ["nb"]);
    expect(parent.read("nb")).toBe(notebook("theirs"));
  });

  test.each(["old", "ours"])(
    "a restored copy does not strip the parent's file (output %s)",
    async (output) => {
      const [parent, copy] = await forked();
      await copy.discard({ spares: 0 });
      parent.write({ nb: notebook(output) });
      await copy.restore();
      // The hidden bytes of a file that the copy never changed are restored from the parent, if it still has them.
      expect((await untouched(parent, copy.join)).status).toBe(output === "old" ? "unchanged" : "conflict");
    },
  );
});

test.runIf(installed("git-lfs"))("git-lfs files arrive and return as content", async () => {
  const parent = repository();
  parent.git("lfs", "install", "--local");
  parent.commit({
    ".gitattributes": "*.bin filter=lfs diff=lfs merge=lfs -text\n",
    "a.bin": "\0payload one",
  });
  parent.write({ "b.bin": "\0payload two" });
  const copy = await expectFork(parent);
  copy.write({ "a.bin": "\0payload three", "c.bin": "\0payload four" });
  const files = filesUnder(copy.root);
  await copy.discard();
  expect(filesUnder((await copy.restore()).root)).toEqual(files);
  await expectJoin(parent, copy, ["a.bin", "c.bin"]);
  expect(filesUnder(parent.root)).toEqual(files);
  expect(allObjects(parent)).not.toContain("payload");
});

describe.runIf(installed("git-crypt"))("git-crypt: plaintext never reaches the object store", () => {
  const secret = (edits) => numbered(9, { 5: "PLAINTEXT", ...edits });
  const encrypting = (pattern) => `${pattern} filter=git-crypt diff=git-crypt\n`;
  async function forked() {
    const parent = repository();
    parent.git("crypt", "init");
    parent.commit({ ".gitattributes": encrypting("*.key"), "a.key": secret() });
    parent.write({ "untracked.key": secret({ 2: "two" }) });
    return [parent, await expectFork(parent)];
  }

  test("when the copy edits, commits and is restored", async () => {
    const [parent, copy] = await forked();
    copy.commit({ "a.key": secret({ 1: "one" }) });
    copy.write({ "new.key": secret({ 3: "three" }) });
    const files = filesUnder(copy.root);
    await copy.discard();
    expect(filesUnder((await copy.restore()).root)).toEqual(files);
    await expectJoin(parent, copy, ["a.key", "new.key"]);
    expect(filesUnder(parent.root)).toEqual(files);
    expect(allObjects(parent)).not.toContain("PLAINTEXT");
  });

  test("when the copy drops the rule and its target is gone", async () => {
    const [parent, copy] = await forked();
    const inner = await engine.fork(copy);
    await copy.discard();
    inner.write({ ".gitattributes": "" });
    await inner.discard();
    expect(allObjects(parent)).not.toContain("PLAINTEXT");
  });

  test.each([
    [
      "both sides edit",
      { "a.key": secret({ 1: "one" }) },
      { "a.key": secret({ 9: "nine" }) },
      { "a.key": "binary" },
    ],
    [
      "the copy drops the rule",
      {},
      { ".gitattributes": "" },
      { "a.key": "filter", "untracked.key": "filter" },
    ],
    [
      "the parent adds a rule",
      { ".gitattributes": encrypting("*.key") + encrypting("*.env") },
      { "a.env": secret() },
      { "a.env": "filter" },
    ],
    [
      "the parent drops the rule",
      { ".gitattributes": "" },
      { "a.key": secret({ 9: "nine" }) },
      { "a.key": "filter" },
    ],
  ])("when %s, which conflicts", async (_, ours, theirs, conflicts) => {
    const [parent, copy] = await forked();
    parent.write(ours);
    copy.write(theirs);
    await expectConflicts(parent, copy, conflicts);
    const files = filesUnder(copy.root);
    await copy.discard();
    expect(filesUnder((await copy.restore()).root)).toEqual(files);
    expect(allObjects(parent)).not.toContain("PLAINTEXT");
  });
});

test("a tracked file that its encoding cannot convert stops nothing until it is edited", async () => {
  const parent = repository({ "odd.txt": Buffer.from("\xe9\n", "latin1"), f: "f\n" });
  parent.write({ ".gitattributes": "odd.txt working-tree-encoding=NO-SUCH\n" });
  const copy = await engine.fork(parent);
  expect(filesUnder(copy.root)).toEqual(filesUnder(parent.root));
  copy.write({ f: "changed\n" });
  await copy.discard({ spares: 0 });
  const restored = await copy.restore();
  expect((await copy.join()).paths).toEqual(["f"]);
  expect(filesUnder(restored.root)).toEqual(filesUnder(parent.root));
  parent.write({ "odd.txt": "edited\n" });
  await expect(engine.fork(parent)).rejects.toThrow(/iconv cannot convert odd.txt/);
});
