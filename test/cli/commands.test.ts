import {
  appendFileSync,
  chmodSync,
  mkdirSync,
  readFileSync,
  renameSync,
  rmSync,
  writeFileSync,
} from "node:fs";
import { execFileSync } from "node:child_process";
import { expect, test } from "vitest";
import { replicate } from "../support/engine.ts";
import { checkout, numbered, repository, scratch } from "../support/repo.ts";

function project() {
  const [home, repo] = [scratch(), repository({ "a.txt": numbered(12), ".gitignore": "*.log\n" })];
  const run = (...args) => replicate(home, repo.root, ...args);
  const fork = (name, files = {}, from = repo) => {
    const { json } = replicate(home, from.root, "fork", name, "--json");
    const copy = checkout(json.path);
    copy.write(files);
    return { ...copy, ...json, path: copy.path };
  };
  return { home, repo, run, fork };
}

test("a copy goes from fork to join, undo, restore and discard", () => {
  const { repo, run } = project();
  repo.write({ "draft.txt": "draft\n" });
  const { status, json } = run("fork", "fix", "--json");
  const { id, path, base } = json;
  expect({ status, ...json }).toMatchObject({ status: 0, name: "fix", branch: "replica/project/fix" });
  expect(repo.git("show", `${base}:draft.txt`)).toBe("draft");
  checkout(path).commit({ "a.txt": numbered(12, { 1: "one" }) });

  expect(run("list", "--json").json).toMatchObject([
    { id, name: "fix", state: "ready", path, branch: json.branch },
  ]);
  expect(run("diff", json.branch).stdout).toContain("-1\n+one\n");
  expect(run("diff", id, "--stat").stdout).toMatch(/\+1 -1 +a\.txt/);
  expect(run("show", "fix", "--json").json).toMatchObject({
    commits: [{ subject: "change" }],
    files: [{ path: "a.txt" }],
  });
  expect(run("join", "fix", "--json")).toMatchObject({
    status: 0,
    json: { status: "applied", paths: ["a.txt"], conflicts: [] },
  });
  expect(run("list", "--json").json).toMatchObject([{ state: "joined", path: null, branch: null }]);

  appendFileSync(repo.path("a.txt"), "later\n");
  expect(run("undo", "fix", "--json")).toMatchObject({
    status: 0,
    json: { status: "applied", paths: ["a.txt"] },
  });
  expect(repo.read("a.txt")).toBe(`${numbered(12)}later\n`);
  expect(run("undo", "fix")).toMatchObject({ status: 2, stderr: expect.stringContaining("no join to undo") });
  expect(run("restore", "fix", "--json").json).toEqual(json);
  expect(run("discard", "fix", "--json")).toMatchObject({ status: 0, json: { id, status: "discarded" } });
  expect(run("recover", "--json")).toMatchObject({ status: 0, json: { recovered: [], failures: [] } });
});

test("a conflict and a held join exit with 1, and say how to go on", () => {
  const { repo, run, fork } = project();
  const clash = fork("clash", { "a.txt": numbered(12, { 1: "copy" }) });
  fork("held", { "b.txt": "b\n" });
  repo.write({ "a.txt": numbered(12, { 1: "parent" }) });
  expect(run("join", "clash", "--json")).toMatchObject({
    status: 1,
    json: { status: "conflict", paths: [], conflicts: [{ path: "a.txt", kind: "content" }] },
  });
  expect(run("join", "clash").stdout).toContain(`replicate join ${clash.id} --markers`);
  expect(run("join", "clash", "--markers").status).toBe(1);
  expect(repo.read("a.txt")).toMatch(/^<{7} .*\nparent\n/);
  repo.git("checkout", "-q", "--orphan", "other");
  expect(run("join", "held", "--json")).toMatchObject({
    status: 1,
    json: { status: "held", reason: expect.stringContaining("other") },
  });
  expect(run("join", "held", "--force", "--json")).toMatchObject({ status: 0, json: { paths: ["b.txt"] } });
});

test.for([
  [["fork", "Bad Name"], "invalid", /kebab-case/],
  [["fork"], "invalid", /missing required argument/],
  [["join", "nobody"], "missing", /No copy here is named "nobody"/],
  [["prune", "--older-than", "soon"], "invalid", /number of days/],
  [["frok"], "invalid", /unknown command/],
])("%j exits with 2", ([args, code, message]) => {
  expect(project().run(...args, "--json")).toMatchObject({
    status: 2,
    stderr: expect.stringMatching(message),
    json: { error: { code } },
  });
});

test("an ambiguous name lists the candidates, and a tree shows who joins whom", () => {
  const { run, fork } = project();
  const [first, second] = [fork("twin"), fork("twin")];
  const { status, stderr } = run("join", "twin");
  expect({ status, ids: stderr.match(/[0-9a-f]{12}/g) }).toEqual({ status: 2, ids: [first.id, second.id] });
  expect(run("show", "twin-2", "--json").json.id).toBe(second.id);
  fork("inner", {}, first);
  expect(run("list").stdout).toMatch(/^NAME +STATE .*\ntwin +ready .*\n└ inner +ready .*\ntwin +ready /);
  expect(run("cancel", "inner")).toMatchObject({
    status: 2,
    stderr: expect.stringContaining("has no agent"),
  });
});

test("every command's help has an example, and the reference covers it", () => {
  const { run } = project();
  const names = run("--help")
    .stdout.split("Commands:")[1]
    .match(/(?<=^ {2})(?!help)[a-z]+/gm);
  const reference = readFileSync(`${import.meta.dirname}/../../docs/cli.md`, "utf8");
  expect(names).toHaveLength(13);
  for (const name of names) {
    const { stdout } = run(name, "--help");
    expect(stdout).toContain(`Examples:\n  replicate ${name}`);
    for (const word of [`\`${name}`, ...stdout.match(/--(?!help)[a-z-]+/g)])
      expect(reference).toContain(word);
  }
});

test("no escape in a path, a file, a commit or an argument reaches the terminal", () => {
  const { repo, run, fork } = project();
  const hostile = "\x1b]0;title\x07\x9b2J\u202e";
  const copy = fork("odd", { [`name${hostile}`]: "copy\n", [`ignored${hostile}.log`]: "" });
  copy.git("commit", "-q", "--allow-empty", "-m", hostile);
  repo.write({ [`name${hostile}`]: `${hostile}\n` });
  for (const args of [
    ["join", "odd"],
    ["join", "odd", "--json"],
    ["show", "odd"],
    ["diff", "odd", "--stat"],
    ["show", hostile],
    [hostile],
  ]) {
    const { stdout, stderr } = run(...args);
    expect(stdout + stderr).toContain("]0;title");
    expect(stdout + stderr).not.toMatch(/[^\P{Cc}\n]|\u202e/u);
  }
});

test("prune frees joined copies, and takes unjoined work only with its flag", () => {
  const { repo, run, fork } = project();
  for (const name of ["joined", "undone", "restored", "discarded", "open"]) fork(name, { [name]: name });
  fork("report", { "only.log": "ignored, and so never joined" });
  for (const name of ["joined", "undone", "restored"]) run("join", name);
  for (const name of ["discarded", "report"]) run("discard", name);
  run("undo", "undone");
  run("restore", "restored");
  const pruned = (...args) =>
    run("prune", ...args, "--json").json.pruned.flatMap(({ id, name }) => (id ? name : []));
  expect(pruned()).toEqual([]);
  expect(run("prune", "--unjoined", "--dry-run").stdout).toMatch(/discarded[^]*Would free \d/);
  expect(pruned("--older-than", "0")).toEqual(["joined"]);
  expect(checkout(run("restore", "undone", "--json").json.path).read("undone")).toBe("undone");
  expect(pruned("--unjoined")).toHaveLength(5);
  expect(repo.git("for-each-ref", "--format=%(refname)")).toBe("refs/heads/main");
  expect(repo.git("worktree", "list").split("\n")).toHaveLength(1);
});

test("a deleted repository wedges nothing, and its copies keep their files until asked", () => {
  const { home, repo, run, fork } = project();
  const copy = fork("left", { "only.txt": "only here" });
  fork("done", { "b.txt": "b" });
  run("join", "done");
  rmSync(repo.root, { recursive: true });
  const outside = (...args) => replicate(home, scratch(), ...args);
  for (const args of [
    ["list", "--all"],
    ["show", "left"],
    ["recover"],
    ["prune", "--all", "--older-than", "0"],
  ])
    expect(outside(...args)).toMatchObject({ status: 0 });
  expect(copy.read("only.txt")).toBe("only here");
  expect(outside("prune", "--all", "--unjoined", "--json").json.pruned).toMatchObject([{ name: "left" }]);
  expect(outside("list", "--all", "--json").json).toEqual([]);
});

test("recover follows a repository that has moved", () => {
  const { home, repo, run, fork } = project();
  fork("open", { "open.txt": "open" });
  fork("done", { "done.txt": "done" });
  run("join", "done");
  const moved = checkout(`${scratch()}/moved`);
  renameSync(repo.root, moved.root);
  const there = (...args) => replicate(home, moved.root, ...args);
  expect(there("join", "open").stderr).toContain('"replicate recover"');
  expect(there("recover").status).toBe(0);
  expect(there("join", "open", "--json").json).toMatchObject({ status: "applied", paths: ["open.txt"] });
  expect(there("undo", "done", "--json").json).toMatchObject({ status: "applied", paths: ["done.txt"] });
});

test("a deleted copy can be restored, and one that Git moved is left to its user", () => {
  const { repo, run, fork } = project();
  const deleted = fork("deleted", { "saved.txt": "saved" });
  run("diff", "deleted");
  rmSync(deleted.root, { recursive: true });
  const moved = checkout(`${scratch()}/mine`);
  repo.git("worktree", "move", fork("moved", { "mine.txt": "mine" }).root, moved.root);
  for (const args of [["list"], ["recover"], ["prune"]]) expect(run(...args).status).toBe(0);
  expect(run("join", "deleted", "--json").json).toMatchObject({ status: "held" });
  expect(checkout(run("restore", "deleted", "--json").json.path).read("saved.txt")).toBe("saved");
  expect(run("join", "moved", "--json").json).toMatchObject({ status: "held" });
  run("prune", "--unjoined");
  expect(moved.git("status", "--short", "--branch")).toBe("## replica/project/moved\n?? mine.txt");
});

test("doctor passes a good set-up, and says what to do about a bad one", () => {
  const { home, repo, run } = project();
  const findings = (result) =>
    Object.fromEntries(result.json.map(({ check, status, message }) => [check, `${status}: ${message}`]));
  repo.git("config", "filter.crypt.clean", "cat");
  const good = run("doctor", "--json");
  expect(good.status).toBe(0);
  expect(findings(good)).toMatchObject({
    repository: `ok: ${repo.root}, filter crypt`,
    interrupted: "ok: none",
  });

  chmodSync(home, 0o755);
  repo.write({ ".pi/replicate.json": '{ "spares": "many" }' });
  mkdirSync(`${home}/journals/dead`, { recursive: true });
  expect(findings(run("doctor", "--json"))).toMatchObject({
    state: expect.stringMatching(/^warning: .*chmod 700/),
    settings: expect.stringMatching(/^error: .*spares/s),
    interrupted: expect.stringMatching(/^warning: .*replicate recover/),
  });
  expect(run("recover").status).toBe(0);
  writeFileSync(`${home}/store/lineage.mdb`, "garbage".repeat(2000));
  expect(run("doctor")).toMatchObject({
    status: 2,
    stdout: expect.stringMatching(/^error +store .*replicate recover/m),
  });
});

test("the manual's plain Git commands find and restore a copy's work without the state folder", () => {
  const { home, repo, run, fork } = project();
  repo.write({ "draft.txt": "the parent's\n" });
  const { id } = fork("fix-login", { "a.txt": numbered(12, { 1: "fixed" }), "new.bin": "\0\x01" });
  run("discard", "fix-login");
  rmSync(home, { recursive: true });
  repo.git("gc", "-q", "--prune=now");
  const manual = readFileSync(`${import.meta.dirname}/../../docs/recovery.md`, "utf8");
  const blocks = manual
    .split("## With plain Git")[1]
    .split("\n## ")[0]
    .match(/(?<=```sh\n)[^`]+/g);
  const script = blocks.join("").replaceAll("3f2a9c41d07e", id);
  expect(execFileSync("sh", ["-ec", script], { cwd: repo.root, encoding: "utf8", stdio: "pipe" })).toContain(
    "+fixed",
  );
  for (const place of [repo, checkout(`${repo.root}/../rescued`)])
    expect(["a.txt", "new.bin", "draft.txt"].map(place.read)).toEqual([
      numbered(12, { 1: "fixed" }),
      "\0\x01",
      "the parent's\n",
    ]);
});
