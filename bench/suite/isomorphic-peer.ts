import * as fs from "node:fs";
import git from "isomorphic-git";
import { type Contender, RESET } from "./contender.ts";
import { quote, type Shell } from "./shell.ts";

/** It reads whole packs into memory, and takes minutes on a larger tree. */
export const ISOMORPHIC_MAX_FILES = 10_000;

const author = { name: "bench", email: "bench@localhost" };

/** The library has no linked worktrees, so a copy's Git directory borrows the parent's objects and refs. */
export async function isomorphicPeer(root: string, shell: Shell): Promise<Contender> {
  const cache = {};
  const head = await git.resolveRef({ fs, dir: root, ref: "HEAD" });
  const prepared: string[] = [];
  let forks = 0;

  async function snapshot(dir: string, ref: string): Promise<string> {
    const stale = (await git.statusMatrix({ fs, dir, cache })).filter(
      ([, , working, staged]) => working !== staged,
    );
    const filepath = stale.filter(([, , working]) => working !== 0).map(([path]) => path);
    if (filepath.length > 0) await git.add({ fs, dir, cache, filepath, force: true });
    for (const [path, , working] of stale)
      if (working === 0) await git.remove({ fs, dir, cache, filepath: path });
    return git.commit({
      fs,
      dir,
      cache,
      ref: `refs/heads/${ref}`,
      parent: [head],
      message: "snapshot",
      author,
    });
  }

  async function checkOut(commit: string): Promise<string> {
    const dir = `${root}-copy-${++forks}`;
    fs.mkdirSync(`${dir}/.git`, { recursive: true });
    for (const name of ["objects", "refs", "config"])
      fs.symlinkSync(`${root}/.git/${name}`, `${dir}/.git/${name}`);
    fs.writeFileSync(`${dir}/.git/HEAD`, `${head}\n`);
    await git.checkout({ fs, dir, cache, ref: commit, force: true, noUpdateHead: true });
    return dir;
  }

  return {
    name: "isomorphic-git",
    root,
    snapshot: () => snapshot(root, "ours"),
    fork: async () => checkOut(await snapshot(root, "ours")),
    remove: (copy) => fs.promises.rm(copy, { recursive: true }),
    async prepare(count) {
      while (prepared.length < count) prepared.push(await checkOut(head));
      for (const dir of [root, ...prepared.slice(0, count)]) await shell.run(`cd ${quote(dir)}; ${RESET}`);
      return prepared.slice(0, count);
    },
    async join(copies) {
      for (const copy of copies) {
        await snapshot(copy, "theirs");
        await snapshot(root, "ours");
        await git.merge({ fs, dir: root, cache, ours: "ours", theirs: "theirs", author });
        await git.checkout({ fs, dir: root, cache, ref: "ours", force: true, noUpdateHead: true });
      }
    },
    close: async () => {},
  };
}
