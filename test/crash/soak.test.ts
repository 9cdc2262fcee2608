import { spawnSync } from "node:child_process";
import { expect, test } from "vitest";

test("a short soak loses no edit and upsets no Git command", { timeout: 600_000 }, () => {
  const args = [
    "--no-warnings",
    `${import.meta.dirname}/../../bench/soak.ts`,
    "--jobs=32",
    "--processes=4",
    "--kills=0.4",
    "--seed=7",
  ];
  const figures = JSON.parse(spawnSync(process.execPath, args, { encoding: "utf8" }).stdout);
  expect(figures).toMatchObject({ joined: 32, problems: [] });
  expect(figures.kills).toBeGreaterThan(0);
});
