import { execFile } from "node:child_process";
import { promisify } from "node:util";
import { expect, test } from "vitest";

test("the demo joins three copies and shows all four edits", async () => {
  const { stdout } = await promisify(execFile)(process.execPath, ["demo/main.ts"]);
  expect(stdout).toContain("The model is a script");
  expect(stdout.match(/^\+  return/gm)).toHaveLength(4);
});
