// `replicate bench`: sets up a scratch repository for each contender, and runs the scenarios.
import { mkdtempSync, realpathSync } from "node:fs";
import { availableParallelism, cpus, tmpdir, totalmem } from "node:os";
import { resolve } from "node:path";
import { Fault } from "../../engine/fault.ts";
import { runGit } from "../../engine/git/program.ts";
import { removeTree } from "../../engine/platform/file-system.ts";
import type { Contender } from "./contender.ts";
import { filePicker } from "./edits.ts";
import { generateFiles, seeded } from "./generate.ts";
import { gitPeers } from "./git-peers.ts";
import { ISOMORPHIC_MAX_FILES, isomorphicPeer } from "./isomorphic-peer.ts";
import { PRODUCT, product } from "./product.ts";
import { type Row, type Scenario, SCENARIOS } from "./scenarios.ts";
import { openShell, quote } from "./shell.ts";

export interface SuiteOptions {
  /** Of a generated repository, unless `repo` names one to clone. */
  readonly files: number;
  readonly repo?: string | undefined;
  readonly seed: number;
  readonly rounds: number;
  readonly only?: readonly string[] | undefined;
  onProgress(step: string): void;
}

export interface Report {
  readonly files: number;
  readonly machine: string;
  readonly node: string;
  readonly git: string;
  /** `speedup` is the faster Git's median over ours. */
  readonly rows: (Row & { readonly speedup: number })[];
}

/** Neither the user's Git settings nor background maintenance may help or hinder a contender. */
const ENVIRONMENT = {
  GIT_CONFIG_GLOBAL: "/dev/null",
  GIT_CONFIG_NOSYSTEM: "1",
  GIT_CONFIG_PARAMETERS:
    "'user.name=bench' 'user.email=bench@localhost' 'gc.auto=0' 'maintenance.auto=false' 'init.defaultBranch=main'",
};

function chosen(names: readonly string[]): [string, Scenario][] {
  return names.map((name) => {
    if (Object.hasOwn(SCENARIOS, name)) return [name, SCENARIOS[name as keyof typeof SCENARIOS]];
    throw new Fault(
      "invalid",
      `There is no scenario "${name}". Choose from ${Object.keys(SCENARIOS).join(", ")}.`,
    );
  });
}

function withSpeedup(row: Row): Report["rows"][number] {
  const gits = Object.entries(row.timings).filter(([name]) => name.endsWith(" Git"));
  return {
    ...row,
    speedup:
      Math.min(...gits.map(([, { medianMs }]) => medianMs)) / (row.timings[PRODUCT]?.medianMs as number),
  };
}

/** It changes this process's Git environment for good, and nothing outside its temporary folder. */
export async function runSuite({
  files,
  repo,
  seed,
  rounds,
  only,
  onProgress,
}: SuiteOptions): Promise<Report> {
  const scenarios = chosen(only ?? Object.keys(SCENARIOS));
  const folder = realpathSync(mkdtempSync(`${tmpdir()}/replicate-bench-`));
  const source = `${folder}/source`;
  const random = seeded(seed);
  const all: Contender[] = [];
  Object.assign(process.env, ENVIRONMENT);
  const shell = openShell();
  try {
    onProgress("preparing the repositories");
    // Hard links would let a contender touch the user's own objects.
    if (repo !== undefined)
      runGit(folder, [
        "-c",
        "safe.directory=*",
        "clone",
        "--quiet",
        "--no-hardlinks",
        "--no-checkout",
        "--",
        resolve(repo),
        source,
      ]);
    else {
      generateFiles(source, files, random);
      await shell.run(
        `cd ${quote(source)}; git init -q; git add -A; git commit -qm generated; git repack -adq --window=0`,
      );
    }
    const clone = async (name: string, ...flags: string[]): Promise<string> => {
      await shell.run(`git clone --quiet ${flags.join(" ")} ${quote(source)} ${quote(`${folder}/${name}`)}`);
      return `${folder}/${name}`;
    };
    const ours = product(await clone("ours"), `${folder}/state`, shell);
    all.push(ours);
    const pick = filePicker(ours.root, random);
    const count = Number(await shell.run(`git -C ${quote(ours.root)} ls-files | wc -l`));
    const gits = await gitPeers(await clone("git", "--no-checkout"), folder);
    all.push(...gits);
    if (count <= ISOMORPHIC_MAX_FILES) all.push(await isomorphicPeer(await clone("isomorphic"), shell));

    const arena = { ours, gits, all, shell, random, pick, rounds, slowRounds: Math.ceil(rounds / 3) };
    const rows: Row[] = [];
    for (const [name, scenario] of scenarios) {
      onProgress(name);
      rows.push(...(await scenario(arena)));
    }
    return {
      files: count,
      machine: `${availableParallelism()} × ${cpus()[0]?.model}, ${Math.round(totalmem() / 2 ** 30)} GiB, ${process.platform}`,
      node: process.version,
      git: (await shell.run("git version")).replace("git version ", ""),
      rows: rows.map(withSpeedup),
    };
  } finally {
    onProgress("cleaning up");
    for (const contender of all) await contender.close();
    shell.close();
    removeTree(folder);
  }
}
