// What a merge reads, and how it answers past a limit.
import { expect, test } from "vitest";
import { scratchObjects } from "../../engine/git/object.ts";
import { Mode, treeLookup } from "../../engine/git/tree.ts";
import { MAX_RENAME_PAIRS, MAX_TEXT_LINES } from "../../engine/merge/limits.ts";
import { mergeTrees } from "../../engine/merge/tree-merge.ts";
import { LABELS, laboratory, TEXT_DRIVER, text } from "./support.ts";

const lab = laboratory();

/** A blob that claims to hold 1 GiB. It does not exist, so reading it throws. */
const huge = (number) => ({ mode: Mode.file, id: `${number}`.padStart(40, "f") });

function mergeWatched(edits) {
  const sides = lab.trees(edits);
  const read = [];
  const objects = scratchObjects({
    hash: lab.objects.hash,
    size: (id) => (id.startsWith("ffffffff") ? 2 ** 30 : lab.objects.size(id)),
    read: (id) => (read.push(id), lab.objects.read(id)),
  });
  return { ...mergeTrees(objects, sides, { labels: LABELS, driverFor: () => TEXT_DRIVER }), sides, read };
}

const rows = (count, row) => ({ f: Array.from({ length: count }, (_, index) => `${row(index)}\n`).join("") });

test("folders that only one side changed are never opened", () => {
  const { read, sides, conflicts } = mergeWatched({
    base: { "a/f": "1\n", "b/f": "2\n", "c/f": "3\n" },
    ours: { "a/f": "4\n" },
    theirs: { "b/f": null, "d/f": "2\n" },
  });
  expect(conflicts).toEqual([]);
  expect(new Set(read)).toEqual(new Set(Object.values(sides)));
});

test("huge files are changed, renamed and deleted without being read", () => {
  const { tree, conflicts } = mergeWatched({
    base: { changed: huge(1), renamed: huge(2), deleted: huge(3), small: text("a") },
    ours: { changed: huge(4), renamed: huge(5), deleted: null, small: text("a", 21) },
    theirs: { renamed: null, moved: huge(2), deleted: null, small: null, tiny: text("a", 20, { 1: "x" }) },
  });
  expect(conflicts).toEqual([]);
  expect(tree).toBe(lab.tree({ changed: huge(4), moved: huge(5), tiny: text("a", 21, { 1: "x" }) }));
});

test("a huge file that both sides changed conflicts", () => {
  const { tree, conflicts, sides } = mergeWatched({
    base: { f: huge(1) },
    ours: { f: huge(2) },
    theirs: { f: huge(3) },
  });
  expect(conflicts).toEqual([{ path: "f", kind: "too-large", detail: expect.stringContaining("32 MiB") }]);
  expect(tree).toBe(sides.ours);
});

test("a huge file that one side deleted and the other may have renamed conflicts", () => {
  const { conflicts } = mergeWatched({
    base: { f: huge(1) },
    ours: { f: null },
    theirs: { f: null, g: huge(2) },
  });
  expect(conflicts).toMatchObject([{ path: "f", kind: "too-large" }]);
});

test("too many rename candidates conflict, and exact renames are still followed", () => {
  const count = Math.sqrt(MAX_RENAME_PAIRS) + 1;
  const many = (folder, content) =>
    Object.fromEntries(Array.from({ length: count }, (_, n) => [`${folder}/${folder}${n}`, content]));
  const { conflicts, tree } = lab.merge({
    base: { ...many("a", "1\n"), f: "exact\n" },
    ours: { ...many("a", null), f: "edited\n" },
    theirs: { ...many("a", null), ...many("b", "2\n"), f: null, g: "exact\n" },
  });
  expect(conflicts.map(({ kind }) => kind)).toEqual(Array(count).fill("too-large"));
  expect(treeLookup(lab.objects, tree)("f")).toBeUndefined();
  expect(lab.read(tree, "g")).toBe("edited\n");
});

test.each([
  ["lines", (side) => ({ f: `${side}${"\n".repeat(MAX_TEXT_LINES + 1)}` })],
  ["scattered changes", (side) => rows(100_000, (n) => (n % 3 === 0 ? "" : n % 3 === 1 ? n : `${side}${n}`))],
])("a file with too many %s conflicts", (what, file) => {
  const { conflicts } = lab.merge({ base: file("a"), ours: file("b"), theirs: file("c") });
  expect(conflicts).toEqual([{ path: "f", kind: "too-large", detail: expect.stringContaining(what) }]);
});

test.each([
  [
    "a 20,000-line lock file in which every package changes",
    2000,
    (n, changed) =>
      `"p${n}": {\n"version": "${+changed}",\n"integrity": "${n}-${changed}",\n"dev": true,\n"license": "MIT",\n"engines": {\n"node": ">=8"\n}\n},\n`,
  ],
  ["a table in which every other row changes", 50_000, (n, changed) => `${n},kept\n${n},${changed}`],
  ["a file of long rows", 200, (n, changed) => `${n}\n${"x".repeat(20_000)}${n + 1000}${+changed}`],
])("%s merges within the limits", (_, count, row) => {
  const file = (isChanged) => rows(count, (n) => row(n, isChanged(n)));
  const { tree, conflicts } = lab.merge({
    base: file(() => false),
    ours: file((n) => n % 2 === 0),
    theirs: file((n) => n % 2 === 1),
  });
  expect(conflicts).toEqual([]);
  expect(tree).toBe(lab.tree(file(() => true)));
});
