import { mkdtempSync, realpathSync } from "node:fs";
import { tmpdir } from "node:os";
import { resolve } from "node:path";
import { runGit } from "../../engine/git/program.ts";
import { removeTree } from "../../engine/platform/file-system.ts";
import { generateFiles, type Random } from "./generate.ts";
import { openShell, quote, type Shell } from "./shell.ts";

/** A temporary folder with one repository to clone from. */
export interface Scratch {
  readonly folder: string;
  readonly shell: Shell;
  clone(name: string, ...flags: string[]): Promise<string>;
  close(): void;
}

export interface Source {
  /** Of a generated repository, unless `repo` names one to clone. */
  readonly files: number;
  readonly repo?: string | undefined;
  readonly random: Random;
}

/** Neither the user's Git settings nor background maintenance may help or hinder a contender. */
const ENVIRONMENT = {
  GIT_CONFIG_GLOBAL: "/dev/null",
  GIT_CONFIG_NOSYSTEM: "1",
  GIT_CONFIG_PARAMETERS:
    "'user.name=bench' 'user.email=bench@localhost' 'gc.auto=0' 'maintenance.auto=false' 'init.defaultBranch=main'",
};

/** It changes this process's Git environment for good, and nothing outside its folder. */
export async function openScratch({ files, repo, random }: Source): Promise<Scratch> {
  Object.assign(process.env, ENVIRONMENT);
  const folder = realpathSync(mkdtempSync(`${tmpdir()}/replicate-bench-`));
  const source = `${folder}/source`;
  const shell = openShell();
  const close = (): void => {
    shell.close();
    removeTree(folder);
  };
  try {
    // Hard links would let a contender touch the user's own objects.
    if (repo !== undefined)
      runGit(folder, ["clone", "--quiet", "--no-hardlinks", "--no-checkout", "--", resolve(repo), source]);
    else {
      generateFiles(source, files, random);
      await shell.run(
        `cd ${quote(source)}; git init -q; git add -A; git commit -qm generated; git repack -adq --window=0`,
      );
    }
  } catch (error) {
    close();
    throw error;
  }
  return {
    folder,
    shell,
    close,
    async clone(name, ...flags) {
      await shell.run(`git clone --quiet ${flags.join(" ")} ${quote(source)} ${quote(`${folder}/${name}`)}`);
      return `${folder}/${name}`;
    },
  };
}
