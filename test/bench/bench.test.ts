import { existsSync } from "node:fs";
import { expect, test } from "vitest";
import { checkEqual, digestOf } from "../../bench/suite/edits.ts";
import { filesUnder, replicate } from "../support/engine.ts";
import { numbered, repository, scratch } from "../support/repo.ts";

test("the benchmark times every contender on a clone, and leaves the repository and the state folder alone", () => {
  const repo = repository(
    Object.fromEntries(
      Array.from({ length: 60 }, (_, n) => [`f${n % 5}/${n}`, numbered(30, { 1: `file ${n}` })]),
    ),
  );
  const home = `${scratch()}/state`;
  const before = filesUnder(repo.path(".git"));
  const scenarios = ["join", "snapshot", "fork", "command", "large-join"];
  const { json, stderr } = replicate(
    home,
    repo.root,
    "bench",
    "--repo",
    ".",
    "--rounds",
    "1",
    "--json",
    "--only",
    ...scenarios,
  );
  expect(stderr).toBe("");
  expect(json.files).toBe(60);
  expect(json.rows).toHaveLength(6);
  expect(Object.keys(json.rows[0].timings)).toEqual([
    "pi-replicate",
    "stock Git",
    "tuned Git",
    "isomorphic-git",
  ]);
  expect(filesUnder(repo.path(".git"))).toEqual(before);
  expect(existsSync(home)).toBe(false);
});

test("the benchmark prints a table for a generated repository", () => {
  const { stdout } = replicate(
    scratch(),
    scratch(),
    "bench",
    "--files",
    "50",
    "--rounds",
    "1",
    "--only",
    "siblings",
  );
  expect(stdout).toMatch(/^50 files; Git[^]*\n16 sibling joins .*× +[\d.]+\n[^]*Joins per second/);
});

test("contenders whose files differ stop the benchmark", () => {
  const results = ["same", "same", "other"].map((text) => [text, digestOf(repository({ "a/b": text }).root)]);
  expect(() => checkEqual("the files", results.slice(0, 2))).not.toThrow();
  expect(() => checkEqual("the files", results)).toThrow("disagree on the files");
});

test.each([
  [["--only", "joins"], 'no scenario "joins"'],
  [["--files", "ten"], "whole number"],
  [["--repo", "nowhere"], "nowhere"],
])("bench %j is refused with its cause", (flags, message) => {
  expect(replicate(scratch(), scratch(), "bench", ...flags)).toMatchObject({
    status: 2,
    stderr: expect.stringContaining(message),
  });
});
