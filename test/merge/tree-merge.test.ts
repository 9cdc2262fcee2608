import { describe, expect, test } from "vitest";
import { MAX_EXCERPT_LENGTH } from "../../engine/merge/limits.ts";
import { executable, gitlink, laboratory, swapped, symlink, text } from "./support.ts";

const lab = laboratory();
const A = text("a");
const B = text("b");
const top = text("a", 20, { 2: "top" });
const otherTop = text("a", 20, { 2: "other top" });
const bottom = text("a", 20, { 19: "bottom" });
const firstLinesReplaced = (count) => text("b", count) + A.split("\n").slice(count).join("\n");

// Name: base, ours, theirs, and the conflicts.
const CASES = {
  "separate edits": [{ f: A }, { f: top }, { f: bottom }, {}],
  "the same edit and one more": [{ f: A }, { f: top }, { f: text("a", 20, { 2: "top", 9: "x" }) }, {}],
  "edits to one line": [{ f: A }, { f: top }, { f: otherTop }, { f: "content" }],
  "edits to neighbouring lines": [{ f: A }, { f: top }, { f: text("a", 20, { 3: "x" }) }, { f: "content" }],
  "a BOM, Latin-1, a lone CR and no final newline": [
    { f: "\xef\xbb\xbf1\r\n\xe9\r2\n3\n4" },
    { f: "\xef\xbb\xbf\xff\r\n\xe9\r2\n3\n4" },
    { f: "\xef\xbb\xbf1\r\n\xe9\r2\n3\n\xfe" },
    {},
  ],
  "a conflict in a CRLF file": [{ f: "1\r\n2" }, { f: "1\r\na" }, { f: "1\r\nb" }, { f: "content" }],
  "edits to a binary file": [{ f: `\0${A}` }, { f: `\0${top}` }, { f: `\0${bottom}` }, { f: "binary" }],
  "a mode and an edit": [{ f: A }, { f: executable(A) }, { f: top }, {}],
  "equal additions": [{ k: B }, { f: A, g: B }, { f: A }, {}],
  "different additions": [{ k: B }, { f: top }, { f: bottom }, { f: "add/add" }],
  "additions with different modes": [{ k: B }, { f: A }, { f: executable(A) }, { f: "mode" }],
  "an edit and a deletion": [{ f: A }, { f: top }, { f: null }, { f: "modify/delete" }],
  "deletions that empty the tree": [{ "d/f": A, "d/g": B }, { "d/f": null }, { "d/g": null }, {}],
  "two symlink targets": [{ f: symlink("a") }, { f: symlink("b") }, { f: symlink("c") }, { f: "symlink" }],
  "an edit and a symlink": [{ f: A }, { f: top }, { f: symlink("c") }, { f: "type" }],
  "a submodule moved by one": [{ m: gitlink(1) }, { m: gitlink(2) }, { f: A }, {}],
  "a submodule moved by both": [{ m: gitlink(1) }, { m: gitlink(2) }, { m: gitlink(3) }, { m: "submodule" }],
  "a file and a folder": [{ k: B }, { d: A }, { "d/f": B }, { d: "file/directory" }],
  "a file replaced by a folder": [{ d: A }, { d: null, "d/f": B }, { k: B }, {}],
  "a folder replaced by a file, and thinned": [
    { "d/f": A, "d/g": B },
    { "d/f": null, "d/g": null, d: "new\n" },
    { "d/f": null },
    {},
  ],
  "a folder and its subfolder each replaced by a file": [
    { "d/s/f": A },
    { "d/s/f": null, d: "1\n" },
    { "d/s/f": null, "d/s": "2\n" },
    { d: "file/directory" },
  ],
  "an exact rename and an edit": [{ f: A }, { f: null, "d/g": A }, { f: top }, {}],
  "a similar rename and an edit": [{ f: A }, { f: null, "\xff\n": bottom }, { f: top }, {}],
  "a rename that keeps half": [{ f: A }, { f: null, g: firstLinesReplaced(10) }, { f: bottom }, {}],
  "a rename that keeps less": [
    { f: A },
    { f: null, g: firstLinesReplaced(11) },
    { f: bottom },
    { f: "modify/delete" },
  ],
  "a rename onto a removed folder": [
    { f: A, "d/s/g": B },
    { f: null, "d/s/g": null, "d/s": A },
    { f: top },
    {},
  ],
  "a renamed empty file": [{ f: "" }, { f: null, g: "" }, { f: A }, { f: "modify/delete" }],
  "a renamed symlink": [{ f: symlink("a") }, { f: null, g: symlink("a") }, { f: symlink("b") }, {}],
  "a rename and a clashing edit": [{ f: A }, { f: null, g: top }, { f: otherTop }, { g: "content" }],
  "the same rename": [{ f: A }, { f: null, g: top }, { f: null, g: bottom }, {}],
  "different renames": [{ f: A }, { f: null, g: top }, { f: null, h: otherTop }, { f: "rename/rename" }],
  "two renames to one name": [{ f: A, g: B }, { f: null, h: A }, { g: null, h: B }, { h: "add/add" }],
  "a rename and a deletion": [{ f: A }, { f: null, g: A }, { f: null }, { g: "rename/delete" }],
  "a rename and a change of type": [{ f: A }, { f: null, g: A }, { f: symlink("a") }, { g: "rename/delete" }],
  "a rename onto an addition": [{ f: A }, { f: null, g: A }, { f: top, g: B }, { g: "add/add" }],
  "a renamed folder and an edit": [{ "d/f": A }, { "d/f": null, "e/f": A }, { "d/f": top }, {}],
  "a renamed folder and an addition": [
    { "d/f": A },
    { "d/f": null, "e/f": A },
    { "d/g": B },
    { "e/g": "directory-rename" },
  ],
  "a split folder and an addition": [
    { "d/f": A, "d/g": B },
    { "d/f": null, "d/g": null, "x/f": A, "y/g": B },
    { "d/h": "new\n" },
    { d: "directory-rename" },
  ],
  "a deleted folder and an addition": [{ "d/f": A }, { "d/f": null }, { "d/g": B }, {}],
};

describe("as Git does, in both directions", () => {
  const cases = Object.values(CASES).map(([base, ours, theirs]) => ({ base, ours, theirs }));
  const results = [lab.mergeAll(cases), lab.mergeAll(cases.map(swapped))];

  test.each(Object.keys(CASES).map((name, index) => [name, index]))("%s", (name, index) => {
    for (const { git, mine } of results.map((each) => each[index])) {
      expect(Object.fromEntries(mine.conflicts.map(({ path, kind }) => [path, kind]))).toEqual(
        CASES[name][3],
      );
      expect({ clean: mine.conflicts.length === 0, tree: mine.tree }).toEqual({
        clean: git.clean,
        tree: git.tree,
      });
    }
  });
});

test("lines that a shifted hunk shares with the other file are matched, as since Git 2.54", () => {
  const lines = (letters) => ({ f: [...letters].map((letter) => `${letter}\n`).join("") });
  const { tree, conflicts } = lab.merge({
    base: lines("accaacb"),
    ours: lines("accbbcb"),
    theirs: lines("accaacx"),
  });
  expect(conflicts).toEqual([]);
  expect(tree).toBe(lab.tree(lines("accbbcx")));
});

test("an edit is not lost when both sides put the renamed file's old content at its new path", () => {
  const edits = { base: { f: A }, ours: { f: top, g: A }, theirs: { f: null, g: A } };
  for (const each of [edits, swapped(edits)]) {
    const { tree, conflicts } = lab.merge(each);
    expect(conflicts).toMatchObject([{ path: "g" }]);
    expect(lab.read(tree, "g")).toContain("top\n");
  }
});

test("a file that both sides renamed is not lost when a folder rename leads back to its old path", () => {
  const { tree, conflicts } = lab.merge({
    base: { "b/f": A, "c/g": B },
    ours: { "b/f": null, "c/f": top },
    theirs: { "b/f": null, "c/g": null, h: A, "b/g": B },
  });
  expect(conflicts).toContainEqual(expect.objectContaining({ path: "b/f", kind: "rename/rename" }));
  expect(lab.read(tree, "c/f")).toBe(top);
});

test("a text conflict quotes its lines, with each side's line number", () => {
  const { conflicts } = lab.merge({
    base: { f: A },
    ours: { f: `new\n${text("a", 20, { 9: "caf\xc3\xa9" })}` },
    theirs: { f: text("a", 20, { 9: "tea" }) },
  });
  expect(conflicts[0].detail.split("\n")).toEqual([
    "parent and copy both changed this file, and disagree in one place.",
    "Line 10 in parent, line 9 in copy:",
    "<<<<<<< parent",
    "café",
    "=======",
    "tea",
    ">>>>>>> copy",
  ]);
});

test("a long conflict is cut short", () => {
  const { conflicts } = lab.merge({
    base: { f: A },
    ours: { f: text("x", 9000) },
    theirs: { f: text("y", 9000) },
  });
  expect(conflicts[0].detail).toMatch(/\(cut short\)$/);
  expect(conflicts[0].detail.length).toBeLessThan(MAX_EXCERPT_LENGTH + 100);
});
