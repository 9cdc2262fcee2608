// Repeats each two-parent merge of a repository with our merge and with Git's, and compares them.
// Both get the same single merge base, default settings and no attributes. The repository is only read.
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { Fault, toFault } from "../engine/fault.ts";
import { readCommit } from "../engine/git/commit.ts";
import { openObjectDatabase } from "../engine/git/object-database.ts";
import { type ObjectReader, type Oid, scratchObjects, SHA1, SHA256 } from "../engine/git/object.ts";
import { runGit } from "../engine/git/program.ts";
import type { Trio } from "../engine/merge/survey.ts";
import { mergeTrees } from "../engine/merge/tree-merge.ts";
import { type GitMerge, gitMerges } from "./git-merges.ts";

const OUTCOMES = {
  sameClean: "clean, same tree",
  sameConflict: "conflict in both, same tree",
  otherConflict: "conflict in both, different tree",
  falseConflict: "conflict where Git is clean",
  falseClean: "clean where Git conflicts",
  wrongBytes: "clean, different tree",
  noBase: "skipped: no merge base",
  missing: "skipped: an object is missing",
  gitFailed: "skipped: Git failed",
} as const;

type Outcome = keyof typeof OUTCOMES;

const MAX_FALSE_CONFLICT_SHARE = 0.001;
const BATCH = 500;

function lines(folder: string, ...args: string[]): string[] {
  return runGit(folder, args).toString().split("\n").slice(0, -1);
}

/** The first merge base of each pair. For `a...b`, Git prints both commits and then each base after a `^`. */
function mergeBases(folder: string, pairs: [Oid, Oid][]): (Oid | undefined)[] {
  const output = lines(folder, "rev-parse", ...pairs.map((pair) => pair.join("...")));
  let at = 0;
  return pairs.map(() => {
    const first = (at += 2);
    while (output[at]?.startsWith("^")) at++;
    return at > first ? output[first]!.slice(1) : undefined;
  });
}

function compare(objects: ObjectReader, trees: Trio<Oid>, git: GitMerge): Outcome {
  const { tree, conflicts } = mergeTrees(scratchObjects(objects), trees, {
    labels: git.labels,
    driverFor: () => ({ kind: "text", markerSize: 7 }),
  });
  if (conflicts.length === 0)
    return !git.clean ? "falseClean" : tree === git.tree ? "sameClean" : "wrongBytes";
  return git.clean ? "falseConflict" : tree === git.tree ? "sameConflict" : "otherConflict";
}

function* replay(folder: string, scratch: string): Generator<[merge: Oid, outcome: Outcome]> {
  const [format, objectFolder] = lines(
    folder,
    "rev-parse",
    "--show-object-format",
    "--path-format=absolute",
    "--git-path",
    "objects",
  );
  const objects = openObjectDatabase(objectFolder!, format === "sha256" ? SHA256 : SHA1);
  const merges = lines(folder, "rev-list", "--all", "--parents", "--min-parents=2", "--max-parents=2").map(
    (line) => line.split(" ") as [merge: Oid, ours: Oid, theirs: Oid],
  );
  // Git's results go to a repository that borrows the objects.
  Object.assign(process.env, {
    GIT_CONFIG_GLOBAL: "/dev/null",
    GIT_CONFIG_NOSYSTEM: "1",
    GIT_ATTR_NOSYSTEM: "1",
  });
  runGit(scratch, ["init", "--bare", `--object-format=${format}`]);
  runGit(scratch, ["config", "core.attributesFile", "/dev/null"]);
  writeFileSync(`${scratch}/objects/info/alternates`, `${objectFolder}\n`);

  const treeOf = (commit: Oid): Oid => readCommit(objects, commit).tree;
  for (let start = 0; start < merges.length; start += BATCH) {
    const batch = merges.slice(start, start + BATCH);
    const bases = mergeBases(
      folder,
      batch.map(([, ...parents]) => parents),
    );
    const cases: (Trio<Oid> & { merge: Oid })[] = [];
    for (const [index, [merge, ours, theirs]] of batch.entries()) {
      const base = bases[index];
      if (base === undefined) yield [merge, "noBase"];
      else cases.push({ merge, base: treeOf(base), ours: treeOf(ours), theirs: treeOf(theirs) });
    }
    for (const [index, git] of gitMerges(scratch, cases).entries()) {
      const { merge, ...trees } = cases[index]!;
      try {
        if (typeof git !== "string") yield [merge, compare(objects, trees, git)];
        else yield [merge, /unable to read|missing|invalid object/i.test(git) ? "missing" : "gitFailed"];
      } catch (error) {
        if (!(error instanceof Fault && error.code === "missing")) throw error;
        yield [merge, "missing"];
      }
    }
  }
}

/** Prints the tally, and says whether it meets the bar. */
function report(folder: string, scratch: string): boolean {
  const counts = new Map<string, number>();
  for (const [merge, outcome] of replay(folder, scratch)) {
    counts.set(outcome, (counts.get(outcome) ?? 0) + 1);
    if (!["sameClean", "sameConflict", "noBase"].includes(outcome))
      console.log(`${merge}  ${OUTCOMES[outcome]}`);
  }
  const count = (...outcomes: string[]): number =>
    outcomes.reduce((sum, each) => sum + (counts.get(each) ?? 0), 0);
  const total = count(...counts.keys());
  console.log(`${total} merges, against ${lines(scratch, "--version")[0]}`);
  for (const [outcome, text] of Object.entries(OUTCOMES))
    console.log(`${`${count(outcome)}`.padStart(8)}  ${text}`);
  const compared = total - count("noBase", "missing", "gitFailed");
  return (
    count("falseClean", "wrongBytes") === 0 && count("falseConflict") <= compared * MAX_FALSE_CONFLICT_SHARE
  );
}

const scratch = mkdtempSync(`${tmpdir()}/replicate-replay-`);
try {
  if (process.argv.length !== 3) throw new Fault("invalid", "Usage: node bench/replay.ts <repository>");
  process.exitCode = report(process.argv[2]!, scratch) ? 0 : 1;
} catch (error) {
  console.error(toFault(error).message);
  process.exitCode = 2;
} finally {
  rmSync(scratch, { recursive: true, force: true });
}
