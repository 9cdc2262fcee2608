import { mkdirSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import * as fc from "fast-check";
import { afterEach, describe, expect, test, vi } from "vitest";
import { isRefName } from "../../engine/git/ref-store.ts";
import {
  createRef,
  deleteRef,
  listRefs,
  operationInProgress,
  readHead,
  readRef,
  removeAbandonedRefLocks,
  resolveRevision,
  setHead,
  updateRef,
} from "../../engine/git/refs.ts";
import { openRepository } from "../../engine/git/repository.ts";
import { checkout, repository, scratch } from "../support/repo.ts";
import {
  besideGit,
  damage,
  expectSound,
  fault,
  gitBytes,
  gitStatus,
  hasReftable,
  inProcess,
  outcome,
  seeded,
} from "./support.ts";

afterEach(() => vi.unstubAllEnvs());

function twoCommits(...initArguments) {
  const repo = repository(undefined, ...initArguments);
  const [first, second] = [repo.commit({ a: "1\n" }), repo.commit({ a: "2\n" })];
  return { repo, first, second, opened: openRepository(repo.root) };
}

const FORMATS = [
  ["--object-format=sha1"],
  ["--object-format=sha256"],
  ...(hasReftable ? [["--ref-format=reftable"]] : []),
];

describe.each(FORMATS)("refs with %s", (format) => {
  test("HEAD: unborn, on a branch, detached", () => {
    const repo = repository(undefined, format);
    const opened = openRepository(repo.root);
    expect(readHead(opened)).toEqual({ branch: "refs/heads/main", commit: undefined });
    const commit = repo.commit();
    repo.git("pack-refs", "--all");
    expect(readHead(opened)).toEqual({ branch: "refs/heads/main", commit });
    repo.git("switch", "-q", "--detach");
    expect(readHead(opened)).toEqual({ branch: undefined, commit });
  });

  test.each(["loose", "packed"])("a %s ref takes its name and the names around it", (storage) => {
    const { repo, opened, first, second } = twoCommits(format);
    expect(createRef(opened, "refs/heads/r/é/x", first)).toBe(true);
    if (storage === "packed") repo.git("pack-refs", "--all");
    for (const name of ["r", "r/é", "r/é/x", "r/é/x/y", "r/é/x/y/z"])
      expect(createRef(opened, `refs/heads/${name}`, second)).toBe(false);
    expect(() => updateRef(opened, "refs/heads/r", second)).toThrow("refs/heads/r");
    expect(createRef(opened, "refs/heads/r/é/x2", second)).toBe(true);
    expect(repo.git("rev-parse", "r/é/x", "r/é/x2")).toBe(`${first}\n${second}`);
    updateRef(opened, "refs/heads/r/é/x", second);
    expect([readRef(opened, "refs/heads/r/é/x"), readRef(opened, "refs/heads/r")]).toEqual([
      second,
      undefined,
    ]);
    const expected = new Map([
      ["refs/heads/r/é/x", second],
      ["refs/heads/r/é/x2", second],
    ]);
    for (const prefix of ["refs/heads/r", "refs/heads/r/", "refs/heads/r/é/x"])
      expect(listRefs(opened, prefix)).toEqual(expected);
    expectSound(repo);
  });

  test("deleting removes the loose ref, the packed one and the reflog, and runs no hook", () => {
    const { repo, opened, first, second } = twoCommits(format);
    repo.git("branch", "r/a/b", first);
    for (const tag of ["gone", "kept"]) repo.git("tag", "-am", tag, tag);
    repo.git("pack-refs", "--all");
    repo.git("branch", "-f", "r/a/b", second);
    writeFileSync(repo.path(".git/hooks/reference-transaction"), "#!/bin/sh\nexit 1\n", { mode: 0o755 });
    expect(deleteRef(opened, "refs/heads/r/a/b", first)).toBe(false);
    expect(deleteRef(opened, "refs/heads/r/a/b", second)).toBe(true);
    expect([deleteRef(opened, "refs/heads/r/a/b", second), deleteRef(opened, "refs/heads/r/a/b")]).toEqual([
      false,
      true,
    ]);
    expect(deleteRef(opened, "refs/tags/gone")).toBe(true);
    expect(repo.git("show-ref", "-d").match(/refs.*/g)).toEqual([
      "refs/heads/main",
      "refs/tags/kept",
      "refs/tags/kept^{}",
    ]);
    expect([repo.has(".git/refs/heads/r"), repo.has(".git/logs/refs/heads/r")]).toEqual([false, false]);
    expectSound(repo);
  });

  test("gives a new worktree record its HEAD, with no identity set", () => {
    const { repo, opened, first, second } = twoCommits(format);
    const copy = checkout(`${scratch()}/copy`);
    const gitDir = repo.path(".git/worktrees/copy");
    vi.stubEnv("HOME", scratch());
    repo.write({
      ".git/worktrees/copy/commondir": "../..\n",
      ".git/worktrees/copy/gitdir": `${copy.root}/.git\n`,
    });
    createRef(opened, "refs/heads/copy", first);
    setHead({ ...opened, root: copy.root, gitDir }, { branch: "refs/heads/copy" });
    copy.write({ ".git": `gitdir: ${gitDir}\n` });
    expect(copy.git("rev-parse", "HEAD", "--symbolic-full-name", "HEAD")).toBe(`${first}\nrefs/heads/copy`);
    setHead(openRepository(copy.root), { commit: second });
    expect(readHead(openRepository(copy.root))).toEqual({ branch: undefined, commit: second });
    expect([repo.git("rev-parse", "copy"), readHead(opened).branch]).toEqual([first, "refs/heads/main"]);
    expectSound(repo);
  });

  test("tells each operation, and one run of it from the next", () => {
    const { repo, opened, first } = twoCommits(format);
    repo.git("switch", "-qc", "side", first);
    for (const a of ["3\n", "4\n"]) repo.commit({ a });
    repo.write({ "../patch": gitBytes(repo, ["format-patch", "--stdout", "-1", "main"]) });
    const cases = [
      ["merge", "main"],
      ["rebase", "main"],
      ["rebase", "--apply", "main"],
      ["am", "../patch"],
      ["cherry-pick", "main"],
      ["cherry-pick", "main", first],
      ["revert", "main"],
      ["revert", "main", first],
      ["bisect", "start"],
    ];
    for (const [kind, ...args] of cases) {
      const tokens = [1, 2].map(() => {
        expect(operationInProgress(opened)).toBeUndefined();
        gitStatus(repo, kind, ...args);
        const operation = operationInProgress(opened);
        expect(operation?.kind).toBe(kind);
        if (kind === "rebase") gitStatus(repo, "rebase", "--skip");
        else repo.git("add", "-A");
        expect(operationInProgress(opened)).toEqual(operation);
        repo.git(kind, kind === "bisect" ? "reset" : "--abort");
        return operation.token;
      });
      expect(tokens[0]).not.toBe(tokens[1]);
    }
  });
});

test("ref names follow git check-ref-format", async () => {
  const repo = repository();
  const part = fc.constantFrom(
    "a",
    "a",
    "é",
    "/",
    ".",
    ".lock",
    "@",
    "{",
    "-",
    " ",
    "\n",
    "\x7f",
    "~",
    "^",
    ":",
    "*",
    "[",
    "\\",
  );
  const property = fc.property(fc.array(part, { maxLength: 3 }), (parts) => {
    const name = `refs/${parts.join("")}`;
    expect(isRefName(name)).toBe(gitStatus(repo, "check-ref-format", name) === 0);
  });
  await fc.assert(property, seeded(200));
  expect(() => deleteRef(openRepository(repo.root), "refs/../config")).toThrow(
    fault("invalid", "refs/../config"),
  );
});

test("resolves a user's revision, which is never an option", () => {
  const { repo, opened, first, second } = twoCommits();
  repo.git("tag", "-am", "tag", "v1", first);
  expect(["v1", "HEAD~", ":/change"].map((text) => resolveRevision(opened, text))).toEqual([
    first,
    first,
    second,
  ]);
  for (const text of ["--all", "nothing", "HEAD:a", "", "^HEAD", "v1..HEAD", "HEAD@{99}", "@{upstream}"]) {
    expect(() => resolveRevision(opened, text)).toThrow(fault("missing", "does not name a commit"));
  }
});

describe("ref files", () => {
  test("a folder with no refs in it does not take a name", () => {
    const { repo, opened, first } = twoCommits();
    mkdirSync(repo.path(".git/refs/heads/x/y/z"), { recursive: true });
    expect(createRef(opened, "refs/heads/x", first)).toBe(true);
  });

  test("each name has one winner among processes, beside git pack-refs", async () => {
    const { repo, first } = twoCommits();
    const racer = (name) =>
      inProcess(
        repo.root,
        `for (let n = 0; n < 100; n++) {
        if (createRef(repo, "refs/heads/race/" + n + "/x", "${first}")) console.log(n);
        const own = "refs/heads/own/${name}/" + n;
        if (!createRef(repo, own, "${first}") || !deleteRef(repo, own, "${first}")) process.exit(1);
      }`,
      );
    const { result } = await besideGit(repo, ["pack-refs", "--all"], Promise.all(["a", "b", "c"].map(racer)));
    expect(result.map(({ ended }) => ended)).toEqual([0, 0, 0]);
    expect(result.flatMap(({ output }) => output.match(/\d+/g) ?? [])).toHaveLength(100);
    expect(repo.git("for-each-ref").split("\n")).toHaveLength(101);
  });

  test("clears our dead process's locks, and respects Git's", async () => {
    const { repo, opened, first } = twoCommits();
    const die = () =>
      inProcess(
        repo.root,
        `withLock(repo, repo.commonDir + "/refs/heads/a/b", "", () =>
      withLock(repo, repo.commonDir + "/packed-refs", "", () => process.kill(process.pid, "SIGKILL")))`,
      );
    const litter = () =>
      readdirSync(repo.path(".git"), { recursive: true }).filter((name) => /\.(lock|tmp)$/.test(name));
    repo.write({ ".git/refs/heads/theirs.lock": "" });
    await die();
    expect(litter()).toHaveLength(5);
    removeAbandonedRefLocks(opened);
    expect(litter()).toEqual(["refs/heads/theirs.lock"]);
    await die();
    expect(createRef(opened, "refs/heads/a/b", first)).toBe(true);
    expect(() => createRef(opened, "refs/heads/theirs", first)).toThrow(fault("busy", "theirs.lock"));
    expect(litter()).toEqual(["refs/heads/theirs.lock"]);
  });

  test.each(["packed-refs", "HEAD", "refs/heads/loose"])("a damaged %s is read or named", async (name) => {
    const { repo, opened } = twoCommits();
    repo.git("pack-refs", "--all");
    repo.git("branch", "loose");
    const data = readFileSync(repo.path(`.git/${name}`));
    const property = fc.property(damage, (harm) => {
      repo.write({ [`.git/${name}`]: harm(data) });
      const result = outcome(() =>
        [readHead(opened).commit ?? "", ...listRefs(opened, "refs/").values()].join(""),
      );
      expect(result.message ?? result).toMatch(new RegExp(`^([0-9a-f]{40})*$|${name} is damaged`));
    });
    await fc.assert(property, seeded(200));
  });
});
