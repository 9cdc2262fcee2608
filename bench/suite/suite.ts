// `replicate bench`: sets up a scratch repository for each contender, and runs the scenarios.
import { availableParallelism, cpus, totalmem } from "node:os";
import { Fault } from "../../engine/fault.ts";
import type { Contender } from "./contender.ts";
import { filePicker } from "./edits.ts";
import { floorOf, measureFloors } from "./floors.ts";
import { seeded } from "./generate.ts";
import { gitPeers } from "./git-peers.ts";
import { ISOMORPHIC_MAX_FILES, isomorphicPeer } from "./isomorphic-peer.ts";
import { PRODUCT, product } from "./product.ts";
import { type Row, type Scenario, SCENARIOS } from "./scenarios.ts";
import { openScratch, type Source } from "./scratch.ts";
import { quote } from "./shell.ts";
import type { Timing } from "./timing.ts";

export interface SuiteOptions extends Omit<Source, "random"> {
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
  /** `speedup` is the faster Git's median over ours. `floorMs` is the sum of the row's stages, or 0 for none. */
  readonly rows: (Row & { readonly speedup: number; readonly floorMs: number })[];
  readonly floors: Record<string, Timing>;
}

function chosen(names: readonly string[]): [string, Scenario][] {
  return names.map((name) => {
    if (Object.hasOwn(SCENARIOS, name)) return [name, SCENARIOS[name as keyof typeof SCENARIOS]];
    throw new Fault(
      "invalid",
      `There is no scenario "${name}". Choose from ${Object.keys(SCENARIOS).join(", ")}.`,
    );
  });
}

function judge(row: Row, floors: Report["floors"]): Report["rows"][number] {
  const gits = Object.entries(row.timings).filter(([name]) => name.endsWith(" Git"));
  return {
    ...row,
    floorMs: floorOf(row.stages, floors),
    speedup:
      Math.min(...gits.map(([, { medianMs }]) => medianMs)) / (row.timings[PRODUCT]?.medianMs as number),
  };
}

export async function runSuite({
  files,
  repo,
  seed,
  rounds,
  only,
  onProgress,
}: SuiteOptions): Promise<Report> {
  const scenarios = chosen(only ?? Object.keys(SCENARIOS));
  const random = seeded(seed);
  const all: Contender[] = [];
  onProgress("preparing the repositories");
  const { folder, shell, clone, close } = await openScratch({ files, repo, random });
  try {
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
    onProgress("floors");
    const floors = await measureFloors(
      arena,
      folder,
      rows.map(({ stages }) => stages),
    );
    return {
      files: count,
      machine: `${availableParallelism()} × ${cpus()[0]?.model}, ${Math.round(totalmem() / 2 ** 30)} GiB, ${process.platform}`,
      node: process.version,
      git: (await shell.run("git version")).replace("git version ", ""),
      rows: rows.map((row) => judge(row, floors)),
      floors,
    };
  } finally {
    onProgress("cleaning up");
    for (const contender of all) await contender.close();
    close();
  }
}
