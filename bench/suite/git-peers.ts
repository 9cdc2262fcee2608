// Git's plumbing at its best: a kept private index for each checkout, `merge-tree`, and `read-tree`.
import { availableParallelism } from "node:os";
import { runGit } from "../../engine/git/program.ts";
import { type Contender, RESET } from "./contender.ts";
import { openShell, quote, type Shell } from "./shell.ts";

function tuning(clone: string): string[] {
  const monitors = runGit(clone, ["version", "--build-options"]).includes("fsmonitor--daemon");
  const settings = [
    "core.untrackedCache=true",
    "index.skipHash=true",
    `checkout.workers=${availableParallelism()}`,
  ];
  return monitors ? ["core.fsmonitor=true", ...settings] : settings;
}

/** Stock and tuned Git, each with a parent of its own. They join from the same copies, which saves much disk. */
export async function gitPeers(clone: string, folder: string): Promise<Contender[]> {
  const lanes = Array.from({ length: availableParallelism() }, openShell);
  const [shell, ...others] = lanes as [Shell, ...Shell[]];
  const shared: string[] = [];
  const monitored = new Set<string>();
  const add = (path: string, commit: string, git = "git"): string =>
    `${git} -C ${quote(clone)} worktree add --quiet ${quote(path)} ${commit}`;

  async function peer(name: string, key: string, settings: readonly string[]): Promise<Contender> {
    const root = `${folder}/${key}`;
    const git = ["git", ...settings.flatMap((setting) => ["-c", setting])].join(" ");
    const index = (checkout: string): string => quote(`${checkout}.${key}-index`);
    const enter = (checkout: string): string =>
      `cd ${quote(checkout)}; export GIT_INDEX_FILE=${index(checkout)}`;
    /** Leaves the commit in `$commit`. */
    const snapshot = (checkout: string): string =>
      `${enter(checkout)}; ${git} add -A; commit=$(${git} commit-tree -p HEAD -m snapshot $(${git} write-tree)); ${git} update-ref refs/bench/$commit $commit`;
    const warm = async (checkout: string): Promise<void> => {
      if (settings.includes("core.fsmonitor=true")) monitored.add(checkout);
      const seed = `test -e ${index(checkout)} || cp -p "$(git rev-parse --git-path index)" ${index(checkout)}`;
      await shell.run(`cd ${quote(checkout)}; ${seed}; ${snapshot(checkout)}`);
    };
    await shell.run(add(root, "--detach HEAD"));
    await warm(root);
    let forks = 0;

    return {
      name,
      root,
      snapshot: () => shell.run(`${snapshot(root)}; echo $commit`),
      async fork() {
        const copy = `${root}-fork-${++forks}`;
        await shell.run(
          `${snapshot(root)}; unset GIT_INDEX_FILE; ${add(copy, `-b ${key}-${forks} $commit`, git)}`,
        );
        if (settings.includes("core.fsmonitor=true")) monitored.add(copy);
        return copy;
      },
      async remove(copy) {
        if (monitored.delete(copy)) await shell.run(`git -C ${quote(copy)} fsmonitor--daemon stop || true`);
        await shell.run(`rm -rf ${quote(copy)}; git -C ${quote(clone)} worktree prune`);
      },
      async prepare(count) {
        while (shared.length < count) {
          shared.push(`${folder}/copy-${shared.length}`);
          await shell.run(add(shared.at(-1) as string, "--detach HEAD"));
        }
        for (const checkout of [root, ...shared.slice(0, count)]) {
          await shell.run(`cd ${quote(checkout)}; ${RESET}`);
          await warm(checkout);
        }
        return shared.slice(0, count);
      },
      async join(copies) {
        const merge = (theirs: string): string =>
          `${snapshot(root)}; ${git} read-tree -m -u $commit $(${git} merge-tree --write-tree $commit ${theirs})`;
        const [only, ...more] = copies as [string, ...string[]];
        if (more.length === 0)
          return void (await shell.run(`${snapshot(only)}; theirs=$commit; ${merge("$theirs")}`));
        // The other cores snapshot copies while this one merges.
        const queues = (others.length > 0 ? others : [shell]).map((lane) => ({
          lane,
          last: Promise.resolve(""),
        }));
        const snapshots = copies.map((copy, at) => {
          const queue = queues[at % queues.length] as (typeof queues)[number];
          return (queue.last = queue.last.then(() => queue.lane.run(`${snapshot(copy)}; echo $commit`)));
        });
        if (others.length === 0) await Promise.all(snapshots);
        for (const theirs of snapshots) await shell.run(merge(await theirs));
      },
      async close() {
        for (const checkout of monitored)
          await shell.run(`git -C ${quote(checkout)} fsmonitor--daemon stop || true`);
        monitored.clear();
        for (const lane of lanes) lane.close();
      },
    };
  }
  return [await peer("stock Git", "stock", []), await peer("tuned Git", "tuned", tuning(clone))];
}
