// A parent, a state folder and the real command, with the checks that every crash test shares.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { cpSync, existsSync, mkdirSync, readdirSync, readFileSync, symlinkSync } from "node:fs";
import { text } from "node:stream/consumers";
import * as Effect from "effect/Effect";
import * as Layer from "effect/Layer";
import * as ManagedRuntime from "effect/ManagedRuntime";
import { afterAll, expect } from "vitest";
import { builtFile } from "../../engine/built-file.ts";
import { openHome } from "../../engine/home.ts";
import { abandonedLocks } from "../../engine/lineage/lock.ts";
import { directStore, Store } from "../../engine/lineage/store.ts";
import { Pool, threadedPool } from "../../engine/pool/pool.ts";
import { fork } from "../../engine/replica/fork.ts";
import { joinAndRetire } from "../../engine/replica/join.ts";
import { undo } from "../../engine/replica/undo.ts";
import { filesUnder, gitState } from "../support/engine.ts";
import { userEnvironment } from "../support/isolate.ts";
import { checkout, numbered, repository, scratch } from "../support/repo.ts";

/** `CRASH_SWEEP=all npm test -- test/crash` tries every step, not one of each kind. */
export const EVERY_STEP = userEnvironment.CRASH_SWEEP === "all";

const pool = ManagedRuntime.make(threadedPool);
afterAll(() => pool.dispose());
let template;

function makeParent(base) {
  template ??= repository(
    {
      "edited.txt": numbered(12),
      "merged.txt": numbered(12),
      "old/removed.txt": "removed\n",
      "becomes-folder": "a file\n",
      "becomes-file/inner.txt": "inner\n",
      ".gitignore": "*.log\n",
    },
    "--template=",
  );
  const parent = checkout(`${base}/project`);
  cpSync(template.root, parent.root, { recursive: true });
  parent.write({ "uncommitted.txt": "only here\n" });
  return parent;
}

/** A fresh parent and state folder. `run` uses a warm engine in this process, and `command` the real program. */
function world(base = scratch(), parentBase = base) {
  const parent = makeParent(parentBase);
  mkdirSync(`${base}/state`, { recursive: true, mode: 0o700 });
  const home = openHome(`${base}/state`);
  const services = Layer.mergeAll(
    directStore(home),
    Layer.effect(
      Pool,
      Effect.promise(() => pool.runPromise(Pool.use(Effect.succeed))),
    ),
  );
  const engine = ManagedRuntime.make(services);
  const run = (operation) => engine.runPromise(operation);

  async function command(args, trap, wrapper = []) {
    const preload = trap && {
      TRIPWIRE: JSON.stringify(trap),
      NODE_OPTIONS: `--require=${import.meta.dirname}/tripwire.cjs`,
    };
    const env = {
      ...process.env,
      REPLICATE_HOME: home,
      NODE_COMPILE_CACHE: `${process.env.HOME}/compiled`,
      ...preload,
    };
    const [program, ...rest] = [...wrapper, process.execPath, builtFile("cli.js"), ...args];
    const child = spawn(program, rest, { cwd: parent.root, env });
    const [stdout, stderr, [status, signal]] = await Promise.all([
      text(child.stdout),
      text(child.stderr),
      once(child, "close"),
    ]);
    return { status, signal, stdout, stderr };
  }

  return {
    home,
    parent,
    run,
    command,
    gitBefore: gitState(parent),
    files: () => filesUnder(parent.root),
    children: () => run(Store.use((store) => store.run("children", ["state"]))),
    /** A copy with one change of each kind, while the parent has moved on too. */
    async changedCopy() {
      const {
        id,
        checkout: { root },
      } = await run(fork("copy", parent.root));
      const copy = checkout(root);
      copy.write({ old: null, "becomes-folder": null, "becomes-file": null });
      copy.write({
        "edited.txt": numbered(12, { 1: "copy" }),
        "merged.txt": numbered(12, { 1: "copy" }),
        "new/added.txt": "added\n",
        "becomes-folder/inner.txt": "inner\n",
        "becomes-file": "a file\n",
        "report.log": "ignored\n",
      });
      symlinkSync("edited.txt", copy.path("link"));
      parent.write({ "merged.txt": numbered(12, { 6: "parent" }) });
      const { "report.log": _, ...work } = filesUnder(root);
      const joined = { ...work, "merged.txt": work["merged.txt"].replace("\n6\n", "\nparent\n") };
      return { ...copy, id, work, joined };
    },
    /** The steps of one undisturbed run. */
    async stepsOf(args) {
      const log = `${scratch()}/steps`;
      expect(await command(args, { log })).toMatchObject({ status: 0 });
      const seen = new Map();
      return readFileSync(log, "utf8")
        .trimEnd()
        .split("\n")
        .map((step) => {
          const skip = seen.get(step) ?? 0;
          seen.set(step, skip + 1);
          return { step, skip };
        });
    },
  };
}

const names = (folder) => (existsSync(folder) ? readdirSync(folder) : []);
const everything = (folder) => readdirSync(folder, { recursive: true }).map(String);

/** Nothing exists in Git or in the state folder but what the store's records account for. */
export async function expectTidy({ parent, home, children, gitBefore }) {
  const records = await children();
  const present = records.filter(({ checkout }) => checkout?.present);
  const refs = parent.git("for-each-ref", "--format=%(refname)").split("\n");
  expect({
    unfinished: records.filter(({ state }) => state === "forking"),
    locks: abandonedLocks(home),
    branches: refs.filter((ref) => ref.startsWith("refs/heads/replica/")),
    strayRefs: refs.filter(
      (ref) => ref.startsWith("refs/replicate/") && !records.some(({ id }) => ref.endsWith(id)),
    ),
    worktrees: names(parent.path(".git/worktrees")),
    checkouts: names(`${home}/checkouts`),
    strayChildren: names(`${home}/children`).filter((name) => !records.some(({ id }) => id === name)),
    litter: [
      ...everything(parent.path(".git")).filter(
        (path) =>
          /\.(lock|tmp|keep)$|replicate-stage/.test(path) ||
          (path.endsWith(".pack") && !parent.has(`.git/${path.slice(0, -4)}idx`)),
      ),
      ...names(`${home}/journals`),
      ...names(`${home}/trash`),
    ],
    fsck: parent.git("fsck", "--no-dangling", "--strict"),
    git: gitState(parent),
  }).toEqual({
    unfinished: [],
    locks: [],
    branches: present
      .flatMap(({ checkout }) => (checkout.attached ? `refs/heads/${checkout.branch}` : []))
      .sort(),
    strayRefs: [],
    worktrees: present.map(({ id }) => `replica-${id}`).sort(),
    checkouts: present.map(({ id, name }) => `${name}-${id}`).sort(),
    strayChildren: [],
    litter: [],
    fsck: "",
    git: gitBefore,
  });
}

/** One step of each kind, leaving out those that only prepare a file or keep a cache. Each commit is its own kind. */
export function distinct(
  steps,
  skipped = /^(open|write\w*|mkdir|chmod|copyFile) (?!.*(bell|json)$)|\/cache|\/trash\/TEMP\/|\/stage\/\S+$(?<=unlink \S+)/,
) {
  if (EVERY_STEP) return steps;
  const kinds = Map.groupBy(
    steps.filter(({ step }) => !skipped.test(step)),
    ({ step, skip }) =>
      step.endsWith("/bell")
        ? skip
        : step
            .replace(/project\/[^.\s]\S*|(?<=copy-ID\/)[^.\s]\S*|(?<=\.tmp\/)\S+/g, "FILE")
            .replace(/\d+/g, "N"),
  );
  return [...kinds.values()].map((alike) => alike[alike.length >> 1]);
}

/** Runs `attempt` for each step, two at a time, and reports every step that failed. */
export async function forEachStep(steps, attempt) {
  const queue = steps.entries();
  const failures = [];
  const lane = async () => {
    for (const [index, step] of queue) {
      await attempt(step, index).catch((error) =>
        failures.push({ ...step, error: error.message, actual: error.actual, expected: error.expected }),
      );
    }
  };
  await Promise.all([lane(), lane()]);
  expect(steps.length).toBeGreaterThan(0);
  expect(failures).toEqual([]);
}

export async function withCopy(base, parentBase) {
  const at = world(base, parentBase);
  const copy = await at.changedCopy();
  return { ...at, copy, unjoined: at.files() };
}

/** The parent has all of the join or none, and the join can be repeated and undone. */
export async function expectJoinable(at) {
  const { state } = (await at.children()).find(({ id }) => id === at.copy.id);
  expect(at.files()).toEqual(state === "joined" ? at.copy.joined : at.unjoined);
  const { status } = await at.run(joinAndRetire(at.copy.id, { spares: 4 }));
  expect(status).toBe(state === "joined" ? "unchanged" : "applied");
  expect(at.files()).toEqual(at.copy.joined);
  await at.run(undo(at.copy.id));
  expect(at.files()).toEqual(at.unjoined);
}
