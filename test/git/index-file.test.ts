import { readFileSync, statSync, symlinkSync, writeFileSync } from "node:fs";
import * as fc from "fast-check";
import { describe, expect, test } from "vitest";
import { Fault } from "../../engine/fault.ts";
import { viewOf } from "../../engine/git/bytes.ts";
import { readIndex, STAT_BYTES } from "../../engine/git/index-file.ts";
import { indexWriter } from "../../engine/git/index-writer.ts";
import { folderOf, foldersAbove } from "../../engine/git/path.ts";
import { openRepository } from "../../engine/git/repository.ts";
import { repository } from "../support/repo.ts";
import { damage, expectSound, fault, gitBytes, outcome, seeded } from "./support.ts";

const NAMES = ["a", "d-", "d.x", "d/a", "d/e/f", "d/e0", "d/e/g/h", "d0", "new\nline", "é/ü", "z/y/x"];
const MANY = Array.from({ length: 200 }, (_, n) => `many/${n}`);

function project(...initArguments) {
  const repo = repository(
    Object.fromEntries([...NAMES, ...MANY].map((name) => [name, name])),
    ...initArguments,
  );
  return { repo, blob: repo.git("rev-parse", "HEAD:a") };
}

const stage = (repo, lines) =>
  gitBytes(
    repo,
    ["update-index", "-z", "--index-info"],
    Buffer.from(lines.map((line) => `${line}\0`).join(""), "latin1"),
  );

/** What `git ls-files` shows, keeping each path's lowest stage. */
function listed(repo) {
  const lines = gitBytes(repo, ["ls-files", "-z", "--stage", "-v"])
    .toString("latin1")
    .split("\0")
    .slice(0, -1);
  return lines
    .map((line) => /^(.) (\d+) (\w+) (\d)\t(.*)$/s.exec(line))
    .map(([, tag, mode, id, stage, path]) => ({
      path,
      mode: Number.parseInt(mode, 8),
      id,
      stage: Number(stage),
      skipWorktree: /s/i.test(tag),
      assumeUnchanged: /[a-z]/.test(tag),
    }))
    .filter((entry, at, all) => entry.path !== all[at - 1]?.path);
}

function expectSameAsGit(repo) {
  const index = readIndex(openRepository(repo.root));
  const entries = listed(repo);
  expect(entries.map(({ path }) => index.get(path))).toMatchObject(entries);
  for (const folder of new Set(["", ...entries.flatMap(({ path }) => foldersAbove(path))])) {
    expect([index.hasFolder(folder), index.get(folder)]).toEqual([true, undefined]);
  }
  expect(["a", "d/e0", "man", "zz"].filter(index.hasFolder)).toEqual([]);
  expect(index.unusual).toMatchObject(
    entries.filter((entry) => entry.skipWorktree || entry.assumeUnchanged || entry.mode === 0o160000),
  );
  return index;
}

const LAYOUTS = {
  plain: () => {},
  "version 4": (repo) => repo.git("update-index", "--index-version", "4"),
  split: (repo) => {
    repo.git("config", "splitIndex.maxPercentChange", "100");
    repo.git("update-index", "--split-index");
  },
  "skipHash and caches": (repo) => {
    for (const key of ["index.skipHash", "core.untrackedCache", "index.threads"])
      repo.git("config", key, "true");
    repo.git("status");
  },
};

describe.each(["sha1", "sha256"])("reading with %s", (format) => {
  test.each(Object.keys(LAYOUTS))("%s", (layout) => {
    const { repo, blob } = project(`--object-format=${format}`);
    LAYOUTS[layout](repo);
    const before = expectSameAsGit(repo);
    repo.write({
      intended: "",
      "d/a": "changed",
      ...Object.fromEntries(MANY.slice(0, 20).map((name) => [name, null])),
    });
    repo.git("add", "-u");
    repo.git("add", "-N", "intended");
    repo.git("update-index", "--skip-worktree", "d0");
    repo.git("update-index", "--assume-unchanged", "d/e/f");
    stage(repo, [
      `160000 ${blob} 0\tsub`,
      `100644 ${blob} 2\tboth`,
      `100755 ${blob} 3\tboth`,
      `100644 ${blob} 0\tbad\xff`,
      `100644 ${blob} 0\t${"long".repeat(1100)}/x`,
    ]);
    const index = expectSameAsGit(repo);
    expect([index.get("intended")?.path, index.get("many/3")]).toEqual(["intended", undefined]);
    expect(index.get("d/a").stat.readUInt32BE(20)).toBe(statSync(repo.path("d/a")).ino % 2 ** 32);
    expect(index.modified).toBe(statSync(repo.path(".git/index")).mtimeMs);
    expect(index.signature).not.toBe(before.signature);
    expect(readIndex(openRepository(repo.root))).toBe(index);
  });
});

test("a sparse index reads as its files", () => {
  const { repo } = project();
  repo.git("sparse-checkout", "set", "--cone", "--sparse-index", "z");
  expect(repo.git("ls-files", "--sparse")).toContain("\nd/\n");
  expect(expectSameAsGit(repo).get("d/e/g/h").skipWorktree).toBe(true);
});

test("a missing index is empty", () => {
  const index = readIndex(openRepository(repository().root));
  expect([index.get("a"), index.hasFolder("")]).toEqual([undefined, false]);
});

test.each(["sha1", "sha256"])("writes the very bytes that Git does (%s)", (format) => {
  const { repo, blob } = project(`--object-format=${format}`);
  symlinkSync("a", repo.path("link"));
  repo.commit();
  const rewritten = (trees) => {
    const opened = openRepository(repo.root);
    const writer = indexWriter(opened.hash);
    for (const { path } of listed(repo)) {
      const entry = readIndex(opened).get(path);
      const source = Buffer.concat([Buffer.from("pad"), entry.stat, Buffer.from(entry.id, "hex")]).fill(
        0,
        27,
        31,
      );
      writer.add("", path, entry.mode, viewOf(source), 3, 3 + STAT_BYTES, entry);
    }
    return writer.finish(trees);
  };
  // Git orders sibling folders by length first.
  const folders = ["", "d", "d/e", "d/e/g", "z", "z/y", "\xc3\xa9", "many"];
  const trees = folders.map((path) => ({
    path,
    id: repo.git("rev-parse", `HEAD:${Buffer.from(path, "latin1")}`),
    entries: listed(repo).filter((entry) => path === "" || entry.path.startsWith(`${path}/`)).length,
    subtrees: folders.filter((other) => other !== "" && folderOf(other) === path).length,
  }));
  expect(rewritten(trees).equals(readFileSync(repo.path(".git/index")))).toBe(true);

  stage(
    repo,
    Array.from({ length: 70 }, (_, n) => `100644 ${blob} 0\t${"x".repeat(4060 + n)}`),
  );
  repo.git("update-index", "--skip-worktree", "d0");
  repo.git("update-index", "--assume-unchanged", "a");
  const expected = listed(repo);
  writeFileSync(repo.path(".git/index"), rewritten());
  expect(listed(repo)).toEqual(expected);
  expectSound(repo);
});

describe("damage", () => {
  test("a wrong checksum and an unknown required extension are named", () => {
    const repo = repository({ a: "" });
    const data = readFileSync(repo.path(".git/index"));
    repo.write({ ".git/index": Buffer.from(data).fill(9, 20, 24) });
    expect(() => readIndex(openRepository(repo.root))).toThrow(fault("corrupt", ".git/index"));
    repo.write({
      ".git/index": Buffer.concat([data.subarray(0, -20), Buffer.from("next"), Buffer.alloc(24)]),
    });
    expect(() => readIndex(openRepository(repo.root))).toThrow(fault("unsupported", "next"));
  });

  test.each(["plain", "version 4", "split"])(
    "a damaged %s index with no checksum is read or named",
    async (layout) => {
      const repo = repository(Object.fromEntries(NAMES.slice(0, 6).map((name) => [name, name])));
      LAYOUTS[layout](repo);
      repo.git("rm", "-q", "a");
      const opened = openRepository(repo.root);
      const body = readFileSync(repo.path(".git/index")).subarray(0, -20);
      const paths = listed(repo).map(({ path }) => path);
      let faults = 0;
      const property = fc.property(damage, (harm) => {
        repo.write({ ".git/index": Buffer.concat([harm(body), Buffer.alloc(20)]) });
        const result = outcome(() => paths.map(readIndex(opened).get));
        if (result instanceof Fault) faults++;
        return !(result instanceof Fault) || result.message.includes(".git/index");
      });
      await fc.assert(property, seeded(600));
      expect(faults).toBeGreaterThan(100);
    },
  );
});
