// Real Git's answers to many merges at once: the oracle of the replay and of the merge tests.
import type { Oid } from "../engine/git/object.ts";
import type { RepoPath } from "../engine/git/path.ts";
import { runGit, tryGit } from "../engine/git/program.ts";
import type { Labels } from "../engine/merge/conflict.ts";
import type { Trio } from "../engine/merge/survey.ts";

export interface GitMerge {
  readonly clean: boolean;
  readonly tree: Oid;
  /** The paths that Git would leave unmerged in an index. */
  readonly paths: RepoPath[];
  /** What Git called each side. */
  readonly labels: Labels;
}

/** Merges each trio of trees in the repository at `folder`, which it writes to. A failure gives Git's message. */
export function gitMerges(folder: string, merges: readonly Trio<Oid>[]): (GitMerge | string)[] {
  const commits = commitSides(folder, merges);
  const results: (GitMerge | string)[] = [];
  while (results.length < commits.length) {
    const input = commits.slice(results.length).map(({ ours, theirs }) => `${ours} ${theirs}\n`);
    const run = tryGit(folder, ["merge-tree", "--stdin", "--name-only", "--no-messages"], {
      input: input.join(""),
    });
    for (const record of run.stdout.toString("latin1").split("\0\0").slice(0, -1)) {
      const [status, tree, ...paths] = record.split("\0") as [string, Oid, ...RepoPath[]];
      results.push({ clean: status === "1", tree, paths, labels: commits[results.length]! });
    }
    // Git stops at the first merge that it cannot do.
    if (results.length < commits.length) results.push(run.stderr.toString().trim());
  }
  return results;
}

/** Git 2.39 cannot be given a merge base, so each pair of sides is committed on top of its own. */
function commitSides(folder: string, merges: readonly Trio<Oid>[]): Labels[] {
  const commit = (mark: number, tree: Oid, from = ""): string =>
    `commit refs/merge-oracle\nmark :${mark}\ncommitter Oracle <> 0 +0000\ndata 0\n${from}M 040000 ${tree} ""\n\n`;
  const script = merges.map(
    ({ base, ours, theirs }) =>
      `reset refs/merge-oracle\n${commit(1, base)}${commit(2, ours, "from :1\n")}${commit(3, theirs, "from :1\n")}get-mark :2\nget-mark :3\n`,
  );
  const ids = runGit(folder, ["fast-import", "--quiet", "--force"], { input: script.join("") })
    .toString()
    .split("\n");
  return merges.map((_, index) => ({ ours: ids[2 * index]!, theirs: ids[2 * index + 1]! }));
}
