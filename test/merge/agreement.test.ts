// Seeded random merges, each in both directions, against real Git.
import { execFileSync } from "node:child_process";
import * as fc from "fast-check";
import { expect, test } from "vitest";
import { ambiguousRenames, editedLines, editedTrees } from "./arbitraries.ts";
import { laboratory, swapped } from "./support.ts";

// Git 2.54 began to compare shifted hunks again, as we do. An older one differs on a few files full of repeats.
const gitVersion = execFileSync("git", ["--version"], { encoding: "utf8" });
const OLD_GIT_SHARE = gitVersion.localeCompare("git version 2.54", "en", { numeric: true }) < 0 ? 0.05 : 0;

async function mergeSamples(arbitrary, numRuns, kind = "text") {
  const lab = laboratory();
  lab.repo.write({ ".git/info/attributes": `* merge=${kind}\n` });
  const cases = (await fc.sample(arbitrary, { seed: 1, numRuns })).flatMap((each) => [each, swapped(each)]);
  return lab
    .mergeAll(cases, () => ({ kind, markerSize: 7 }))
    .map((result, index) => ({ ...result, input: cases[index] }));
}

const sameVerdict = ({ git, mine }) => git.clean === (mine.conflicts.length === 0);
const sameOutcome = (result) => sameVerdict(result) && result.git.tree === result.mine.tree;

test.each([
  ["short files", { variety: 12, length: 60, edits: 4, run: 5 }, 400, "text"],
  ["unions", { variety: 4, length: 30, edits: 3, run: 4 }, 400, "union"],
  ["files with no rare line", { variety: 3, length: 700, edits: 8, run: 30 }, 100, "union"],
  ["rewritten files with no rare line", { variety: 4, length: 4000, edits: 8, run: 900 }, 20, "union"],
])("%s merge to Git's bytes, markers included", async (_, shape, count, kind) => {
  const results = await mergeSamples(editedLines(shape), count, kind);
  const different = results.filter((result) => !sameOutcome(result));
  expect(different.slice(Math.floor(results.length * OLD_GIT_SHARE))).toEqual([]);
});

test("of several equally good renames, Git's is picked", async () => {
  const results = [
    ...(await mergeSamples(ambiguousRenames({ files: 20, folders: 4 }), 100)),
    ...(await mergeSamples(ambiguousRenames({ files: 150, folders: 200 }), 6)),
  ];
  expect(results.filter((result) => !sameOutcome(result))).toEqual([]);
});

test("edited trees conflict when Git's do, and otherwise merge to its tree", async () => {
  // Git aborts on a few tangles of folder renames and file/folder clashes.
  const results = (await mergeSamples(editedTrees({ files: 8, steps: 4 }), 500)).filter(({ mine }) => mine);
  const [clean, conflicted] = [true, false].map((verdict) =>
    results.filter(({ git }) => git.clean === verdict),
  );
  expect(Math.min(clean.length, conflicted.length)).toBeGreaterThan(300);
  expect(clean.filter((result) => !sameOutcome(result))).toEqual([]);
  expect(conflicted.filter((result) => !sameVerdict(result))).toEqual([]);
  // Where several conflicts overlap, we may leave a file at another path than Git does.
  expect(conflicted.filter(sameOutcome).length / conflicted.length).toBeGreaterThan(0.97);
});
