// What the surrounding process changes: its variables, its PATH and its privileges.
import { execFileSync, spawnSync } from "node:child_process";
import { chmodSync, readFileSync, writeFileSync } from "node:fs";
import { describe, expect, test, vi } from "vitest";
import { builtFile } from "../../engine/built-file.ts";
import { filesUnder, gitState, replicate, testEngine } from "../support/engine.ts";
import { checkout, numbered, repository, scratch } from "../support/repo.ts";
import { age, chmod } from "./support.ts";

// Every `git` that this file or its engine starts is logged.
const shim = scratch();
const realGit = execFileSync("sh", ["-c", "command -v git"], { encoding: "utf8" }).trim();
writeFileSync(`${shim}/git`, `#!/bin/sh\necho "$*" >> '${shim}/log'\nexec '${realGit}' "$@"\n`, {
  mode: 0o755,
});
process.env.PATH = `${shim}:${process.env.PATH}`;
const engine = testEngine();

test("a warm fork and join start no process", async () => {
  const parent = repository({ f: numbered(9), g: "g\n" });
  await age();
  async function startedByRound(line) {
    writeFileSync(`${shim}/log`, "");
    const copy = await engine.fork(parent);
    parent.write({ f: numbered(9, { 1: line }), [`same-${line}`]: "s\n" });
    copy.write({ f: copy.read("f") + "more\n", [`same-${line}`]: "s\n" });
    expect((await copy.join()).paths).toEqual(["f"]);
    await copy.undo();
    await copy.retire();
    return readFileSync(`${shim}/log`, "utf8");
  }
  expect(await startedByRound("cold")).toContain("config");
  expect(await startedByRound("warm")).toBe("");
});

test("inherited GIT_* variables change nothing", () => {
  const [parent, other, home] = [repository({ f: "f\n" }), repository({ o: "o\n" }), scratch()];
  const before = [gitState(parent), filesUnder(other.path(".git"))];
  vi.stubEnv("GIT_DIR", other.path(".git"));
  vi.stubEnv("GIT_WORK_TREE", other.root);
  vi.stubEnv("GIT_INDEX_FILE", other.path(".git/index"));
  vi.stubEnv("GIT_OBJECT_DIRECTORY", other.path(".git/objects"));
  checkout(replicate(home, parent.root, "fork", "x", "--json").json.path).write({ f: "edited\n" });
  const { json } = replicate(home, parent.root, "join", "x", "--json");
  vi.unstubAllEnvs();
  expect([json.paths, parent.read("f")]).toEqual([["f"], "edited\n"]);
  expect([gitState(parent), filesUnder(other.path(".git"))]).toEqual(before);
});

// Root reads any file, unless it gives up the capabilities to.
const limited =
  process.getuid() === 0 ? ["setpriv", "--bounding-set=-dac_override,-dac_read_search"] : ["env"];
const closed = scratch();
chmodSync(closed, 0);
const permissionsBind = spawnSync(limited[0], [...limited.slice(1), "ls", closed]).stderr?.includes(closed);
chmodSync(closed, 0o700);

describe.runIf(permissionsBind)("without the right to read everything", () => {
  function setUp(files) {
    const [parent, home] = [repository(files), scratch()];
    const run = (...args) =>
      spawnSync(limited[0], [...limited.slice(1), process.execPath, builtFile("cli.js"), ...args], {
        cwd: parent.root,
        env: { ...process.env, REPLICATE_HOME: home },
        encoding: "utf8",
      });
    const fork = (name) => {
      const { stdout, stderr } = run("fork", name, "--json");
      expect(stderr).toBe("");
      return checkout(JSON.parse(stdout).path);
    };
    return { parent, run, fork };
  }

  test("an unreadable file or folder on either side is no deletion", () => {
    const { parent, run, fork } = setUp({ "dir/f": "f\n" });
    const copy = fork("x");
    copy.write({ "dir/f": "edited\n" });
    for (const [side, name] of [
      [copy, "dir/f"],
      [copy, "dir"],
      [parent, "dir/f"],
    ]) {
      chmod(side, name, 0);
      expect(run("join", "x")).toMatchObject({ status: 2, stderr: expect.stringContaining(side.path(name)) });
      chmod(side, name, name === "dir" ? 0o755 : 0o644);
      expect(parent.read("dir/f")).toBe("f\n");
    }
  });

  test("a new folder that cannot be read keeps the checkout", () => {
    const { run, fork } = setUp({ f: "f\n" });
    const copy = fork("x");
    copy.write({ "closed/work": "w\n" });
    chmod(copy, "closed", 0);
    expect(run("join", "x").stdout).toContain("closed, which cannot be read");
    chmod(copy, "closed", 0o755);
    expect(copy.read("closed/work")).toBe("w\n");
  });

  test("a closed untracked folder, and a read-only one in a spare, do not stop a fork", () => {
    const { parent, run, fork } = setUp({
      ".gitignore": "db/\n.env\n",
      ".worktreeinclude": ".env\n",
      "dir/f": "f\n",
    });
    parent.write({ ".env": "e\n", "db/data": "d\n", "other/data": "d\n" });
    for (const name of ["db", "other"]) chmod(parent, name, 0);
    chmod(fork("x"), "dir", 0o555);
    expect(run("discard", "x").status).toBe(0);
    parent.write({ "dir/f": "edited\n" });
    const copy = fork("y");
    for (const name of ["db", "other"]) chmod(parent, name, 0o755);
    expect([copy.read(".env"), copy.read("dir/f")]).toEqual(["e\n", "edited\n"]);
  });
});
