import { appendFileSync, symlinkSync, writeFileSync } from "node:fs";
import { execFileSync } from "node:child_process";
import { afterEach, describe, expect, test, vi } from "vitest";
import { openGitDirectory, openRepository } from "../../engine/git/repository.ts";
import { runGit } from "../../engine/git/program.ts";
import { checkout, repository, scratch } from "../support/repo.ts";
import { fault } from "./support.ts";

afterEach(() => vi.unstubAllEnvs());

function ourFolders(folder) {
  const { root, gitDir, commonDir } = openRepository(folder);
  return [root, gitDir, commonDir];
}

function gitsFolders(folder) {
  const asked = ["--path-format=absolute", "--show-toplevel", "--git-dir", "--git-common-dir"];
  return checkout(folder)
    .git("rev-parse", ...asked)
    .split("\n");
}

function linked(repo, ...options) {
  const root = `${scratch()}/linked é`;
  repo.git("worktree", "add", "-q", ...options, root);
  return checkout(root);
}

describe("discovery", () => {
  test("finds the root from a subfolder, through a symlink, and past a hollow .git", () => {
    const repo = repository({ "a/b/c": "" });
    repo.write({ "a/.git/junk": "" });
    symlinkSync(repo.path("a/b"), `${repo.root}-link`);
    const folders = [`${repo.root}-link`];
    expect(folders.map(ourFolders)).toEqual(folders.map(gitsFolders));
  });

  test("opens linked worktrees, also of a bare repository", () => {
    const repo = repository({ a: "" });
    const bare = checkout(`${scratch()}/bare.git`);
    repo.git("clone", "-q", "--bare", ".", bare.root);
    const folders = [linked(repo, "--detach").root, linked(bare, "--detach").root];
    expect(folders.map(ourFolders)).toEqual(folders.map(gitsFolders));
  });

  test("opens a submodule, a worktree of it, and a separate Git directory", () => {
    const repo = repository({ a: "" }, `--separate-git-dir=${scratch()}/elsewhere`);
    repo.git("-c", "protocol.file.allow=always", "submodule", "-q", "add", repository({ b: "" }).root, "sub");
    const folders = [repo.root, repo.path("sub"), linked(checkout(repo.path("sub")), "--detach").root];
    expect(folders.map(ourFolders)).toEqual(folders.map(gitsFolders));
  });

  test("opens a Git directory alone, bare or not", () => {
    const repo = repository({ a: "" }, "--object-format=sha256");
    const head = repo.git("rev-parse", "HEAD");
    const bare = `${scratch()}/bare.git`;
    repo.git("clone", "-q", "--bare", ".", bare);
    vi.stubEnv("HOME", scratch());
    repo.git("config", "--global", "safe.bareRepository", "explicit");
    for (const folder of [bare, repo.path(".git")]) {
      const { root, objects } = openGitDirectory(folder);
      expect([root, objects.read(head).type]).toEqual([folder, "commit"]);
    }
    expect(() => openGitDirectory(scratch())).toThrow(fault("missing", "is gone"));
  });

  test("says what is wrong outside a work tree", () => {
    const repo = repository({ a: "" });
    expect(() => openRepository(scratch())).toThrow(fault("invalid", "git init"));
    expect(() => openRepository(repo.path("gone"))).toThrow(fault("missing", "gone"));
    expect(() => openRepository(repo.path(".git/refs"))).toThrow(fault("invalid", "work tree"));
    expect(() => openRepository(repository(undefined, "--bare").root)).toThrow(fault("invalid", "bare"));
    repo.write({ "moved/.git": "gitdir: /nowhere\n" });
    expect(() => openRepository(repo.path("moved"))).toThrow(fault("invalid", "moved/.git"));
    repo.git("config", "core.bare", "true");
    expect(() => openRepository(repo.root)).toThrow(fault("invalid", "bare"));
  });

  test("refuses an unknown extension by name", () => {
    const repo = repository();
    appendFileSync(
      repo.path(".git/config"),
      "[core]\nrepositoryformatversion = 1\n[extensions]\nteleport = true\n",
    );
    expect(() => openRepository(repo.root)).toThrow(fault("unsupported", "teleport"));
  });

  test("is not moved by inherited variables", () => {
    const [repo, other] = [repository({ a: "" }), repository({ b: "" }, "--object-format=sha256")];
    const head = repo.git("rev-parse", "HEAD");
    vi.stubEnv("GIT_DIR", other.path(".git"));
    vi.stubEnv("GIT_WORK_TREE", other.root);
    vi.stubEnv("GIT_INDEX_FILE", other.path(".git/index"));
    vi.stubEnv("GIT_CONFIG", other.path(".git/config"));
    vi.stubEnv("GIT_OBJECT_DIRECTORY", other.path(".git/objects"));
    const opened = openRepository(repo.root);
    expect([opened.root, opened.hash.name, opened.objects.read(head).type]).toEqual([
      repo.root,
      "sha1",
      "commit",
    ]);
    expect(runGit(repo.root, ["ls-files"]).toString()).toBe("a\n");
    expect(() => runGit(repo.root, ["cat-file", "-p", "nothing"])).toThrow(
      fault("program", "Not a valid object"),
    );
  });
});

describe("config", () => {
  const value = (repo, key = "test.value") => openRepository(repo.root).config.get(key);

  test("reads keys, lists and booleans as Git does", () => {
    const repo = repository();
    appendFileSync(
      repo.path(".git/config"),
      '[Test "Sub.X"]\nBare\nempty =\nn = 2\nlist = a\nlist = "b\\nc é"\n',
    );
    const { config } = openRepository(repo.root);
    expect(config.get("TEST.Sub.X.List")).toBe("b\nc é");
    expect(config.get("test.sub.x.list")).toBeUndefined();
    expect(["bare", "empty", "n", "absent"].map((key) => config.flag(`test.Sub.X.${key}`, false))).toEqual([
      true,
      false,
      true,
      false,
    ]);
    expect(() => config.flag("test.Sub.X.list", true)).toThrow(fault("invalid", "test.Sub.X.list"));
  });

  test("sees every change, also to files that were absent", () => {
    const repo = repository();
    const home = checkout(scratch());
    vi.stubEnv("HOME", home.root);
    expect(value(repo)).toBeUndefined();
    home.write({ ".config/git/config": "[test]\nvalue = 1\n" });
    expect(value(repo)).toBe("1");
    home.write({ ".gitconfig": "[include]\npath = ~/included\n" });
    expect(value(repo)).toBe("1");
    for (const digit of "234") {
      home.write({ included: `[test]\nvalue = ${digit}\n[include]\npath = nested\n` });
      expect(value(repo)).toBe(digit);
    }
    home.write({ nested: "[test]\nvalue = 5\n" });
    expect(value(repo)).toBe("5");
  });

  test("keeps worktrees apart when their config can differ", () => {
    const repo = repository({ a: "" });
    const other = linked(repo, "-b", "side");
    repo.git("config", "extensions.worktreeConfig", "true");
    expect(value(repo)).toBeUndefined();
    other.git("config", "--worktree", "test.value", "own");
    expect([value(other), value(repo)]).toEqual(["own", undefined]);
    repo.write({ ".git/topic": "[test]\nvalue = topic\n" });
    repo.git("config", "includeIf.onbranch:topic.path", "topic");
    expect(value(repo)).toBeUndefined();
    repo.git("switch", "-qc", "topic");
    expect([value(repo), value(linked(repo, "--detach"))]).toEqual(["topic", undefined]);
  });

  test("a warm open starts no process, even in a new worktree", () => {
    const repo = repository({ a: "" });
    const other = linked(repo, "--detach");
    const bin = checkout(scratch());
    const git = execFileSync("which", ["git"], { encoding: "utf8" }).trim();
    writeFileSync(bin.path("git"), `#!/bin/sh\necho run >> ${bin.path("log")}\nexec ${git} "$@"\n`, {
      mode: 0o755,
    });
    vi.stubEnv("PATH", `${bin.root}:${process.env.PATH}`);
    for (const { root } of [repo, repo, other]) openRepository(root);
    expect(bin.read("log")).toBe("run\n");
  });

  test("names a malformed file", () => {
    const repo = repository();
    appendFileSync(repo.path(".git/config"), "[broken\n");
    expect(() => openRepository(repo.root)).toThrow(fault("program", ".git/config"));
  });
});
