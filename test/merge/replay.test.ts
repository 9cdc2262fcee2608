import { spawnSync } from "node:child_process";
import { readdirSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { numbered, repository, scratch } from "../support/repo.ts";

const replay = (folder) =>
  spawnSync(process.execPath, [join(import.meta.dirname, "../../bench/replay.ts"), folder], {
    encoding: "utf8",
  });

test.each(["sha1", "sha256"])(
  "the replay tallies a bare %s repository's merges and writes nothing to it",
  (format) => {
    const repo = repository({ f: numbered(9) }, `--object-format=${format}`);
    const side = (edits) => {
      repo.git("checkout", "-q", "--detach", "main");
      return repo.commit({ f: numbered(9, edits) });
    };
    const ours = side({ 1: "ours" });
    for (const [name, edits] of Object.entries({ clean: { 9: "theirs" }, conflict: { 1: "theirs" } })) {
      repo.git(
        "branch",
        name,
        repo.git("commit-tree", "-m", name, "-p", ours, "-p", side(edits), "main^{tree}"),
      );
    }
    const bare = scratch();
    repo.git("clone", "-q", "--bare", ".", bare);
    const files = readdirSync(bare, { recursive: true });

    const { status, stdout } = replay(bare);
    expect(stdout).toMatch(/^2 merges.*\n +1 {2}clean, same tree\n +1 {2}conflict in both, same tree\n/);
    expect(status).toBe(0);
    expect(readdirSync(bare, { recursive: true })).toEqual(files);
  },
);

test("the replay names a folder that is not a repository", () => {
  const folder = scratch();
  expect(replay(folder)).toMatchObject({ status: 2, stderr: expect.stringContaining(folder) });
});
