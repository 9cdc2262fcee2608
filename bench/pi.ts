// What the extension costs inside real Pi, against a scripted model: `node bench/pi.ts [repository]`.
// Without a repository to clone, it generates one of 2,500 files.
import { EventEmitter, once } from "node:events";
import { setTimeout as sleep } from "node:timers/promises";
import { BARE_PI_ARGUMENTS, PI_ARGUMENTS } from "../demo/pi-program.ts";
import { call, type Reply, type Request, type Script, startModel } from "../demo/scripted-model.ts";
import { openEngine } from "../engine/engine.ts";
import { Store } from "../engine/lineage/store.ts";
import { openPi, type OpenPi, type Vitals, writeLongSession } from "./pi-session.ts";
import { edit, filePicker } from "./suite/edits.ts";
import { seeded } from "./suite/generate.ts";
import { openScratch } from "./suite/scratch.ts";
import { percentile } from "./suite/timing.ts";

const ROUNDS = 9;
const IDLE_COPIES = 16;
const IDLE_MS = 10_000;
/** Longer than it takes idle threads to end and V8 to shrink its heaps, as most real tasks are. */
const LONG_TASK_MS = 150_000;

const scratch = await openScratch({ files: 2500, repo: process.argv[2], random: seeded(1) });
const root = await scratch.clone("project");
const pick = filePicker(root, seeded(1));
const env = { PATH: process.env.PATH, HOME: scratch.folder, REPLICATE_HOME: `${scratch.folder}/state` };
const engine = openEngine(env.REPLICATE_HOME);

/** Emits each request under its actor's name, with the function that answers it. */
const requests = new EventEmitter().setMaxListeners(0);
const ask = (request: Request): Promise<Reply> =>
  new Promise((answer) => requests.emit(request.actor, answer, performance.now()) || answer("Done."));
const model = await startModel(new Proxy({}, { get: () => new Proxy([], { get: () => ask }) }) as Script);
model.install(`${scratch.folder}/.pi/agent`);

const requestOf = (actor: string): Promise<[answer: (reply: Reply) => void, at: number]> =>
  once(requests, actor) as never;
const median = (samples: readonly number[]): number => percentile(samples, 0.5);
const report = (what: string, figure: string): void => console.log(`${what}: ${figure}`);
const delays = ({ delayP99Ms, delayMaxMs }: Vitals): string =>
  `${delayP99Ms.toFixed(1)} ms at p99, ${delayMaxMs.toFixed(0)} ms at most`;
let copies = 0;

/** Has the parent's model call `replicate`, and waits for each copy's first request. */
async function replicate(
  pi: OpenPi,
  count: number,
): Promise<{ name: string; answer: (reply: Reply) => void; startMs: number }[]> {
  const names = Array.from({ length: count }, () => `copy-${++copies}`);
  const [[answer]] = await Promise.all([requestOf("parent"), pi.prompt("Go.")]);
  const [asked, settled, start] = [names.map(requestOf), pi.settled(), performance.now()];
  answer(names.map((name) => call("replicate", { name, task: "Work." })));
  await settled;
  return (await Promise.all(asked)).map(([reply, at], index) => ({
    name: names[index] as string,
    answer: reply,
    startMs: at - start,
  }));
}

async function untilCleared(): Promise<void> {
  const all = Store.use((store) => store.run("agents", ["root"]));
  while (!(await engine.runPromise(all)).every(({ agent }) => agent.closed && agent.delivered))
    await sleep(50);
}

/** One copy's life, with ten files changed on each side. Its model takes `workMs` to answer. */
async function roundTrip(pi: OpenPi, workMs = 0): Promise<{ startMs: number; returnMs: number }> {
  await scratch.shell.run("sync");
  const [{ name, answer, startMs }] = (await replicate(pi, 1)) as [
    Awaited<ReturnType<typeof replicate>>[number],
  ];
  const [child] = await engine.runPromise(Store.use((store) => store.run("children", ["name", name])));
  const paths = pick(17);
  edit(root, paths.slice(0, 10), "parent", name);
  edit(child?.cwd as string, paths.slice(-10), "copy", name);
  await sleep(workMs);
  const [next, settled, answered] = [requestOf("parent"), pi.settled(), performance.now()];
  answer("Edited ten files.");
  const [acknowledge, at] = await next;
  acknowledge("Thanks.");
  await settled;
  await untilCleared();
  return { startMs, returnMs: at - answered };
}

type Start = Record<"ms" | "mb", number>;

async function coldStart(args: readonly string[]): Promise<Start> {
  const start = performance.now();
  const pi = openPi(args, root, env);
  const [[answer, at]] = await Promise.all([requestOf("parent"), pi.prompt("Go.")]);
  answer("Done.");
  await pi.settled();
  const { peakRssMb } = await pi.vitals();
  await pi.close();
  return { ms: at - start, mb: peakRssMb };
}

try {
  const starts: (readonly [bare: Start, extended: Start])[] = [];
  for (let round = 0; round <= 2 * ROUNDS; round++)
    starts.push([await coldStart(BARE_PI_ARGUMENTS), await coldStart(PI_ARGUMENTS)] as const);
  const typical = (side: 0 | 1, figure: "ms" | "mb"): number =>
    median(starts.slice(1).map((pair) => pair[side][figure]));
  const added = (figure: "ms" | "mb"): string =>
    `${typical(0, figure).toFixed(0)} bare, ${typical(1, figure).toFixed(0)} with the extension (${(100 * (typical(1, figure) / typical(0, figure) - 1)).toFixed(1)}% more)`;
  report("Start to first request, ms", added("ms"));
  report("Peak memory, MB", added("mb"));

  const pi = openPi(PI_ARGUMENTS, root, env);
  await pi.vitals("watch");
  report(
    "Tool call to the copy's first request, first fork",
    `${(await roundTrip(pi)).startMs.toFixed(0)} ms`,
  );
  report("Event-loop delay, first fork and join", delays(await pi.vitals("watch")));
  await roundTrip(pi);
  const trips = [];
  for (let round = 0; round < ROUNDS; round++) {
    await scratch.shell.run("sync");
    trips.push({ bareMs: (await coldStart(BARE_PI_ARGUMENTS)).ms, ...(await roundTrip(pi)) });
  }
  const warm = await pi.vitals();
  const startMs = median(trips.map((trip) => trip.startMs));
  report(
    "Tool call to the copy's first request, with a spare",
    `${startMs.toFixed(0)} ms, ${(startMs / median(trips.map((trip) => trip.bareMs))).toFixed(2)} times a bare start`,
  );
  report(
    "The copy's last answer to the parent's next request, join included",
    `${median(trips.map((trip) => trip.returnMs)).toFixed(0)} ms`,
  );
  report("Event-loop delay, later forks and joins", delays(warm));
  report("Peak memory that the engine adds", `${(warm.peakRssMb - typical(1, "mb")).toFixed(0)} MB`);
  report(
    "The copy's last answer to the parent's next request, after a long task",
    `${(await roundTrip(pi, LONG_TASK_MS)).returnMs.toFixed(0)} ms`,
  );

  await pi.prompt("/replica-directory shared");
  const idle = await replicate(pi, IDLE_COPIES);
  // V8 collects the launches' garbage in the first seconds of rest.
  await sleep(2 * IDLE_MS);
  await pi.vitals();
  await sleep(IDLE_MS);
  report(
    `Supervising ${IDLE_COPIES} idle copies`,
    `${((100 * (await pi.vitals()).cpuMs) / IDLE_MS).toFixed(2)}% of a core`,
  );
  for (const { answer } of idle) answer("Done.");
  await untilCleared();
  await pi.prompt("/replica-directory worktree");
  await pi.close();

  writeLongSession(`${scratch.folder}/long.jsonl`, root, 50);
  const long = openPi([...PI_ARGUMENTS, "--session", `${scratch.folder}/long.jsonl`], root, env);
  await Promise.all([long.settled(), long.prompt("Warm up.")]);
  await long.vitals("watch");
  await roundTrip(long);
  report("Event-loop delay, first fork of a 50 MB session", delays(await long.vitals()));
  await long.close();
} finally {
  model.close();
  await engine.dispose();
  scratch.close();
}
