import { setTimeout as sleep } from "node:timers/promises";
import * as Effect from "effect/Effect";
import { builtFile } from "../../engine/built-file.ts";
import { type Engine, openEngine } from "../../engine/engine.ts";
import { Fault } from "../../engine/fault.ts";
import { namesIn } from "../../engine/git/files.ts";
import { trashFolder } from "../../engine/home.ts";
import { newChild } from "../../engine/lineage/new-child.ts";
import { Store } from "../../engine/lineage/store.ts";
import { fork, snapshotParent } from "../../engine/replica/fork.ts";
import { join } from "../../engine/replica/join.ts";
import { discard, retire } from "../../engine/replica/retire.ts";
import { type Contender, RESET } from "./contender.ts";
import { quote, type Shell } from "./shell.ts";

export const PRODUCT = "pi-replicate";

export interface Product extends Contender {
  readonly engine: Engine;
  /** First retires the last copies, and keeps this many as spares. */
  prepare(count: number, spares?: number): Promise<string[]>;
  /** Frees a copy's checkout and keeps it as a spare. */
  recycle(copy: string): Promise<void>;
  /** Runs the command line as a process of its own. */
  command(...args: string[]): Promise<string>;
  idOf(copy: string): string;
  /** Waits out background deletions and writes out what is dirty, so that the next one timed pays for neither. */
  settle(): Promise<void>;
}

/** Our engine, warm, as the Pi extension holds it. Each join is the first of a new copy. */
export function product(root: string, home: string, shell: Shell): Product {
  const engine = openEngine(home);
  const ids = new Map<string, string>();
  const idOf = (copy: string): string => ids.get(copy) as string;
  let prepared: string[] = [];
  let made = 0;

  async function untilDeleted(): Promise<void> {
    while (namesIn(trashFolder(home)).length > 0) await sleep(20);
  }

  async function forkOne(): Promise<string> {
    const { id, checkout } = await engine.runPromise(fork(`copy-${++made}`, root));
    ids.set(checkout.root, id);
    return checkout.root;
  }

  return {
    name: PRODUCT,
    root,
    engine,
    idOf,
    fork: forkOne,
    async settle() {
      await untilDeleted();
      await shell.run("sync");
    },
    // All that the tool does before it returns: the record, the snapshot and the branch.
    snapshot: () =>
      engine.runPromise(
        Store.use((store) =>
          store.run(
            "create",
            newChild({ name: `copy-${++made}`, origin: "bench", mode: "worktree", parentCwd: root }),
          ),
        ).pipe(
          Effect.flatMap(snapshotParent),
          Effect.map(({ child }) => child.checkout.start),
        ),
      ),
    async remove(copy) {
      await engine.runPromise(discard(idOf(copy), { spares: 0 }));
      await untilDeleted();
    },
    recycle: async (copy) => void (await engine.runPromise(discard(idOf(copy), { spares: 1 }))),
    command: (...args) =>
      shell.run(
        `cd ${quote(root)}; REPLICATE_HOME=${quote(home)} PI_CODING_AGENT_DIR=${quote(home)} ${[process.execPath, builtFile("cli.js"), ...args].map(quote).join(" ")}`,
      ),
    async prepare(count, spares = count) {
      for (const copy of prepared) await engine.runPromise(retire(idOf(copy), { spares }));
      await untilDeleted();
      await shell.run(`cd ${quote(root)}; ${RESET}`);
      for (prepared = []; prepared.length < count;) prepared.push(await forkOne());
      return prepared;
    },
    async join(copies) {
      const outcomes = await Promise.all(copies.map((copy) => engine.runPromise(join(idOf(copy)))));
      const failed = outcomes.find(({ status }) => status !== "applied");
      if (failed) throw new Fault("program", `A join did not apply: ${JSON.stringify(failed)}`);
    },
    close: () => engine.dispose(),
  };
}
