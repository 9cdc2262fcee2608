import { execFileSync } from "node:child_process";
import * as fc from "fast-check";
import { expect, test } from "vitest";
import { diffTrees } from "../../engine/git/tree.ts";
import { MAX_TEXT_BYTES } from "../../engine/merge/limits.ts";
import { countLines, renderPatch } from "../../engine/merge/patch.ts";
import { numbered } from "../support/repo.ts";
import { editedLines } from "./arbitraries.ts";
import { executable, gitlink, laboratory, symlink } from "./support.ts";

const lab = laboratory();
const git = (args, input?) =>
  execFileSync("git", args, { cwd: lab.repo.root, input, encoding: "latin1", stdio: "pipe" });

/** Each path's content before and after. */
function change(files) {
  const side = (index) =>
    lab.tree(Object.fromEntries(Object.entries(files).map(([path, pair]) => [path, pair[index]])));
  const [before, after] = [side(0), side(1)];
  return { before, after, changes: diffTrees(lab.objects, before, after) };
}

function applied(tree, patch) {
  git(["read-tree", tree]);
  git(["apply", "--cached", "--whitespace=nowarn"], patch);
  return git(["write-tree"]).trim();
}

const TEXT_CHANGES = {
  added: [null, "1\n2\n"],
  deleted: ["1\n", null],
  "added empty": [null, ""],
  "deleted empty": ["", null],
  emptied: ["1\n", ""],
  "mode only": ["1\n", executable("1\n")],
  "mode and text": ["1\n", executable("2\n")],
  "one hunk": [numbered(30), numbered(30, { 5: "a", 12: "b" })],
  "two hunks": [numbered(30), numbered(30, { 5: "a", 13: "b" })],
  "loses newline": ["1\n2\n", "1\n2"],
  "lacks newline": ["1\n2", "0\n2"],
  crlf: ["\xef\xbb\xbf1\r\n2\r\n", "\xef\xbb\xbf1\r\n\xe9\r3\r\n"],
  link: [symlink("a"), symlink("b")],
  retyped: ["1\n", symlink("b")],
  module: [gitlink(1), gitlink(2)],
  'odd/"\\\t\n\x1b\xff': ["1\n", "2\n"],
  "-caf\xc3\xa9 au lait": ["1\n", "2\n"],
};

test("a patch is Git's own, byte for byte", () => {
  const { before, after, changes } = change({
    ...TEXT_CHANGES,
    binary: ["\0a", "\0b"],
    "new binary": [null, "\0"],
  });
  const expected = git(["diff-tree", "-p", "--full-index", before, after]);
  expect(renderPatch(lab.objects, changes).toString("latin1")).toBe(expected);
});

test("git apply reproduces every kind of change, and random edits", async () => {
  const edits = await fc.sample(editedLines({ variety: 6, length: 80, edits: 6, run: 5 }), {
    seed: 1,
    numRuns: 100,
  });
  const random = edits.map(({ base, ours }, index) => [`random/${index}`, [base.file, ours.file]]);
  const { before, after, changes } = change({ ...TEXT_CHANGES, ...Object.fromEntries(random) });
  expect(applied(before, renderPatch(lab.objects, changes))).toBe(after);
});

test("line counts are Git's", () => {
  const { before, after, changes } = change({ ...TEXT_CHANGES, binary: ["\0a", "\0b"] });
  const counts = changes.map((each) => {
    const { added = "-", removed = "-" } = countLines(lab.objects, each) ?? {};
    return `${added}\t${removed}\t${each.path}\0`;
  });
  expect(counts.join("")).toBe(git(["diff-tree", "-r", "-z", "--numstat", before, after]));
});

test("a file past the size limit is not loaded", () => {
  const { changes } = change({ huge: ["1\n", "2\n"] });
  const objects = {
    hash: lab.objects.hash,
    size: () => MAX_TEXT_BYTES + 1,
    read: () => expect.unreachable(),
  };
  expect(countLines(objects, changes[0])).toBeUndefined();
  expect(renderPatch(objects, changes).toString()).toContain("Binary files a/huge and b/huge differ\n");
});
