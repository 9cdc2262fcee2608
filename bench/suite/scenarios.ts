// What is measured. In every round each contender gets the same edits, and their results must be equal.
import { writeFileSync } from "node:fs";
import { diskUse } from "../../engine/checkout/disk.ts";
import type { RepoPath } from "../../engine/git/path.ts";
import { type Contender, RESET } from "./contender.ts";
import { checkEqual, digestOf, edit, rename, renamed } from "./edits.ts";
import type { Stages } from "./floors.ts";
import { generateFiles, type Random } from "./generate.ts";
import { PRODUCT, type Product } from "./product.ts";
import { quote, type Shell } from "./shell.ts";
import { inTurn, Stopwatch, type Timing } from "./timing.ts";

export interface Arena {
  readonly ours: Product;
  readonly gits: readonly Contender[];
  readonly all: readonly Contender[];
  readonly shell: Shell;
  readonly random: Random;
  readonly rounds: number;
  /** For work that writes whole checkouts. */
  readonly slowRounds: number;
  pick(count: number): RepoPath[];
}

export interface Row {
  readonly work: string;
  readonly timings: Record<string, Timing>;
  /** What it cannot do without, for its floor. A row with none has no floor measured. */
  readonly stages: Stages;
  /** What else the reader needs to weigh the figure. */
  readonly remark?: string;
}

export type Scenario = (arena: Arena) => Promise<Row[]>;

interface JoinEdits {
  readonly parent: RepoPath[];
  readonly copies: RepoPath[][];
  readonly renames?: RepoPath[];
}

const CHANGED = 10;
const SIBLINGS = 16;
const DEPENDENCY_FILES = 30_000;
const WITH_SPARE = "with a spare";
const RECYCLING = "recycling";
const JOIN: Stages = { sweep: 1, saveFew: 1, swapFew: 1, record: 1 };
/** The record comes first, and then names the snapshot. */
const SNAPSHOT: Stages = { sweep: 1, saveFew: 1, record: 2 };

async function resetParents({ all, shell }: Arena): Promise<void> {
  for (const { root } of all) await shell.run(`cd ${quote(root)}; ${RESET}`);
}

async function timeJoins(
  arena: Arena,
  contenders: readonly Contender[],
  rounds: number,
  editsFor: () => JoinEdits,
): Promise<Row["timings"]> {
  const watch = new Stopwatch();
  for (let round = 0; round <= rounds; round++) {
    const { parent, copies, renames = [] } = editsFor();
    // Two contenders may share their copies, so all prepare before any is edited.
    const prepared = new Map<Contender, string[]>();
    for (const contender of contenders) prepared.set(contender, await contender.prepare(copies.length));
    for (const [root, at] of new Map(
      [...prepared.values()].flatMap((roots) => roots.map((root, at) => [root, at] as const)),
    )) {
      edit(root, copies[at] as RepoPath[], "copy", `${round}.${at}`);
      rename(root, renames);
    }
    for (const { root } of contenders) edit(root, parent, "parent", `${round}`);
    for (const contender of inTurn(contenders, round)) {
      await arena.ours.settle();
      await watch.time(contender.name, () => contender.join(prepared.get(contender) as string[]));
    }
    const touched =
      round === rounds ? undefined : [...parent, ...copies.flat(), ...renames, ...renames.map(renamed)];
    checkEqual(
      "the joined files",
      contenders.map(({ name, root }) => [name, digestOf(root, touched)]),
    );
  }
  return watch.timings();
}

/** Ten files on each side, three of them on both. */
function smallEdits({ pick }: Arena): JoinEdits {
  const paths = pick(2 * CHANGED - 3);
  return { parent: paths.slice(0, CHANGED), copies: [paths.slice(-CHANGED)] };
}

const join: Scenario = async (arena) => [
  {
    work: `Join, ${CHANGED} files changed on each side`,
    timings: await timeJoins(arena, arena.all, arena.rounds, () => smallEdits(arena)),
    stages: JOIN,
  },
];

const siblings: Scenario = async (arena) => {
  const timings = await timeJoins(arena, arena.all, arena.slowRounds, () => {
    const paths = arena.pick(SIBLINGS * CHANGED);
    const copies = Array.from({ length: SIBLINGS }, (_, copy) =>
      paths.filter((_path, at) => at % SIBLINGS === copy),
    );
    return { parent: paths.slice(0, CHANGED), copies };
  });
  // The waits of one join can pass during the sweep of another.
  const stages = { ...JOIN, sweep: SIBLINGS };
  const rates = Object.entries(timings).map(
    ([name, { medianMs }]) => `${name} ${((1000 * SIBLINGS) / medianMs).toFixed(1)}`,
  );
  return [
    { work: `${SIBLINGS} sibling joins`, timings, stages, remark: `Joins per second: ${rates.join(", ")}.` },
  ];
};

const largeJoin: Scenario = async (arena) => {
  const count = arena.pick(1000).length;
  const tenth = Math.floor(count / 10);
  const timings = await timeJoins(arena, arena.all, arena.slowRounds, () => {
    const paths = arena.pick(count);
    return { renames: paths.slice(0, tenth), copies: [paths.slice(tenth)], parent: paths.slice(-tenth) };
  });
  return [
    {
      work: `Join of ${count} files, ${tenth} merged and ${tenth} renamed`,
      timings,
      stages: { sweep: 1, saveMany: 1, swapMany: 1, record: 1 },
    },
  ];
};

const command: Scenario = async (arena) => {
  const { ours, gits, rounds } = arena;
  const asProcess: Contender = {
    ...ours,
    join: async ([copy]) => void (await ours.command("join", ours.idOf(copy as string))),
  };
  const timings = await timeJoins(arena, [asProcess, ...gits], rounds, () => smallEdits(arena));
  return [
    {
      work: "`replicate join` as a whole process",
      timings,
      stages: { ...JOIN, sweep: 0, process: 1 },
      remark: "The command also frees the copy's checkout and branch, which the peers do not.",
    },
  ];
};

const snapshot: Scenario = async (arena) => {
  const watch = new Stopwatch();
  await resetParents(arena);
  for (let round = 0; round <= arena.rounds; round++) {
    const paths = arena.pick(CHANGED);
    const trees: [string, string][] = [];
    for (const { root } of arena.all) edit(root, paths, "parent", `${round}`);
    for (const contender of inTurn(arena.all, round)) {
      await arena.ours.settle();
      const commit = await watch.time(contender.name, () => contender.snapshot());
      trees.push([
        contender.name,
        await arena.shell.run(`git -C ${quote(contender.root)} rev-parse ${commit}^{tree}`),
      ]);
    }
    checkEqual("the snapshot's tree", trees);
  }
  return [{ work: `Snapshot, ${CHANGED} files changed`, timings: watch.timings(), stages: SNAPSHOT }];
};

/** Each round forks once into the last round's checkout, and once from nothing. */
async function timeForks(arena: Arena, peers: readonly Contender[], suffix: string): Promise<Row[]> {
  const { ours, slowRounds } = arena;
  const watch = new Stopwatch();
  let spareBytes = 0;
  await ours.prepare(0);
  await ours.command("prune");
  await resetParents(arena);
  for (let round = 0; round <= slowRounds; round++) {
    const paths = arena.pick(CHANGED);
    for (const { root } of arena.all) edit(root, paths, "parent", `${round}`);
    const compared = round === slowRounds ? undefined : paths;
    await arena.ours.settle();
    const recycled = await watch.time(WITH_SPARE, () => ours.fork());
    const digests: [string, string][] = [[WITH_SPARE, digestOf(recycled, compared)]];
    for (const contender of inTurn([ours, ...peers], round)) {
      await arena.ours.settle();
      const copy = await watch.time(contender.name, () => contender.fork());
      digests.push([contender.name, digestOf(copy, compared)]);
      await contender.remove(copy);
    }
    checkEqual("the forked files", digests);
    edit(recycled, arena.pick(CHANGED), "copy", `${round}`);
    if (round === slowRounds) spareBytes = diskUse([recycled]);
    await watch.time(RECYCLING, () => ours.recycle(recycled));
  }
  const { [WITH_SPARE]: withSpare, [RECYCLING]: recycling, ...fresh } = watch.timings();
  const remark = `A spare${suffix && `${suffix},`} takes ${Math.round(spareBytes / 1e6)} MB of disk, and ${recycling?.medianMs.toFixed(0)} ms of background work to save and recycle.`;
  return [
    {
      work: `Fork with a spare${suffix}`,
      timings: { ...fresh, [PRODUCT]: withSpare as Timing },
      stages: { ...SNAPSHOT, sweep: 2, index: 1, record: 3 },
      remark,
    },
    { work: `Fork without a spare${suffix}`, timings: fresh, stages: {} },
  ];
}

const dependencies: Scenario = async (arena) => {
  const { ours, gits, shell, random } = arena;
  const folder = `${ours.root}/bench_modules`;
  generateFiles(folder, DEPENDENCY_FILES, random, 3);
  for (const { root } of [ours, ...gits]) {
    const exclude = await shell.run(
      `git -C ${quote(root)} rev-parse --path-format=absolute --git-path info/exclude`,
    );
    writeFileSync(exclude, "/bench_modules\n/.worktreeinclude\n");
  }
  writeFileSync(`${ours.root}/.worktreeinclude`, "/bench_modules\n");
  const peers = gits.map((peer): Contender => ({
    ...peer,
    async fork() {
      const copy = await peer.fork();
      await shell.run(`cp -a ${quote(folder)} ${quote(copy)}`);
      return copy;
    },
  }));
  const rows = await timeForks(
    arena,
    peers,
    `, with ${DEPENDENCY_FILES.toLocaleString("en")} dependency files`,
  );
  await shell.run(`rm -r ${quote(folder)} ${quote(ours.root)}/.worktreeinclude`);
  // No floor is measured for the dependencies.
  return rows.map((row) => ({ ...row, stages: {} }));
};

export const SCENARIOS = {
  join,
  siblings,
  "large-join": largeJoin,
  snapshot,
  fork: (arena) =>
    timeForks(
      arena,
      arena.all.filter((contender) => contender !== arena.ours),
      "",
    ),
  command,
  dependencies,
} satisfies Record<string, Scenario>;
