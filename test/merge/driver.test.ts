import { readdirSync } from "node:fs";
import { tmpdir } from "node:os";
import { expect, test } from "vitest";
import { attributeRules } from "../../engine/git/attributes.ts";
import { openRepository } from "../../engine/git/repository.ts";
import { mergeDriver } from "../../engine/merge/driver.ts";
import { laboratory, text } from "./support.ts";

const edits = (path, theirLine) => ({
  base: { [path]: text("a") },
  ours: { [path]: text("a", 20, { 2: "ours" }) },
  theirs: { [path]: text("a", 20, { [theirLine]: "theirs" }) },
});

function configured(attributes, config) {
  const lab = laboratory();
  lab.repo.write({ ".git/info/attributes": `* ${attributes}\n` });
  for (const [key, value] of Object.entries(config)) lab.repo.git("config", key, value);
  const repo = openRepository(lab.repo.root);
  return { ...lab, driverFor: (path) => mergeDriver(repo, attributeRules(repo).of(path)) };
}

// Attributes, config, and the conflict when the sides edit one line and when they edit two.
test.each([
  ["merge", { "merge.default": "union" }, "content", undefined],
  ["-merge", {}, "binary", "binary"],
  ["binary", {}, "binary", "binary"],
  ["merge=binary", {}, "binary", "binary"],
  ["merge=union", {}, undefined, undefined],
  ["merge=undefined", { "merge.default": "union" }, "content", undefined],
  ["text", { "merge.default": "union" }, undefined, undefined],
  ["conflict-marker-size=12", {}, "content", undefined],
  ["conflict-marker-size=-1", {}, "content", undefined],
  ["merge=ours", { "merge.ours.driver": "true" }, undefined, undefined],
  ["merge=union", { "merge.union.driver": "false" }, "content", "content"],
  ["merge=Mixed.Case", { "merge.Mixed.Case.driver": 'cat %O "%B" >> %A' }, undefined, undefined],
  [
    "merge=x conflict-marker-size=9",
    { "merge.x.driver": "echo %L %P 100%% é $PWD > %A; exit 1" },
    "content",
    "content",
  ],
  ["merge=x", { "merge.x.driver": "no-such-merge-program %A" }, "content", "content"],
])("%s with %o merges as in Git", (attributes, config, ...kinds) => {
  const lab = configured(attributes, config);
  const path = "d/it's $(exit) %A \xff!";
  const results = lab.mergeAll([edits(path, 2), edits(path, 19)], lab.driverFor);
  expect(results.map(({ mine }) => mine.conflicts[0]?.kind)).toEqual(kinds);
  expect(results.map(({ mine }) => mine.tree)).toEqual(results.map(({ git }) => git.tree));
  expect(results.map(({ git }) => git.clean)).toEqual(kinds.map((kind) => kind === undefined));
});

test("a driver gets the labels, works outside the work tree, and has its complaint quoted", () => {
  const lab = configured("merge=x", { "merge.x.driver": "echo %X %Y $(ls -A) >&2; exit 1" });
  const { conflicts } = lab.merge(edits("f", 19), lab.driverFor);
  expect(conflicts[0].detail).toMatch(/the merge driver "x" could not merge it\.\nparent copy \.git$/);
});

test.each([
  ["kill -TERM $$", "it ended with SIGTERM"],
  ["rm %A", "it left no result"],
])("the driver `%s` is a fault that names the file, and leaves nothing behind", (command, cause) => {
  const lab = configured("merge=x", { "merge.x.driver": command });
  expect(() => lab.merge(edits("d/f", 19), lab.driverFor)).toThrow(
    `The merge driver "x" failed on d/f: ${cause}`,
  );
  expect(readdirSync(tmpdir()).filter((name) => name.startsWith("replicate-merge-"))).toEqual([]);
});
