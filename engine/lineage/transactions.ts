// Every transaction, by name. Each takes and returns plain data, since it may run on another thread.
import * as Schema from "effect/Schema";
import { isAlive, type ProcessId, sameProcess } from "../platform/process.ts";
import { agentCommands, agentQueries } from "./agent-transactions.ts";
import { type Child, type Fork, StoredProcess } from "./child.ts";
import {
  childrenUnder,
  findChild,
  getChild,
  putChild,
  removeChild,
  repositoryIndex,
  updateChild,
} from "./children.ts";
import type { Tables } from "./tables.ts";

const decodeHolder = Schema.decodeUnknownSync(Schema.UndefinedOr(StoredProcess));

export interface ForkChange extends Partial<Omit<Child, "fork">> {
  readonly id: string;
  readonly fork: Partial<Fork>;
}

interface Lock {
  readonly checkout: string;
  readonly holder: ProcessId;
}

/** The live process that holds a checkout's lock. */
function holderOf(tables: Tables, checkout: string): ProcessId | undefined {
  const holder = decodeHolder(tables.get(["lock", checkout]));
  return holder && isAlive(holder) ? holder : undefined;
}

export const queries = {
  ...agentQueries,
  holder: holderOf,
  /** The checkouts whose lock a dead process left. */
  abandonedLocks: (tables: Tables): string[] =>
    tables
      .range(["lock"])
      .map(({ key }) => String(key[1]))
      .filter((checkout) => !holderOf(tables, checkout)),
  child: getChild,
  findChild,
  children: childrenUnder,
  childrenOfRepository: (tables: Tables, repository: string): Child[] =>
    childrenUnder(tables, repositoryIndex(repository)),
};

export const commands = {
  ...agentCommands,
  create: putChild,
  update: (tables: Tables, { id, ...change }: Partial<Child> & { id: string }): Child =>
    updateChild(tables, id, change),
  /** Changes only the named fields of a replica's fork, which recovery may be changing too. */
  updateFork(tables: Tables, { id, fork, ...change }: ForkChange): Child {
    return updateChild(tables, id, { ...change, fork: { ...(getChild(tables, id).fork as Fork), ...fork } });
  },
  /** Records a finished checkout. A child that was cancelled meanwhile stays so. */
  markReady(tables: Tables, { id, ...change }: Partial<Child> & { id: string }): Child {
    const { state } = getChild(tables, id);
    return updateChild(tables, id, { ...change, state: state === "forking" ? "ready" : state });
  },
  remove: removeChild,

  /** Takes a checkout's lock unless a live process has it. Returns that process. */
  lock(tables: Tables, { checkout, holder }: Lock): ProcessId | undefined {
    const current = holderOf(tables, checkout);
    if (!current) tables.put(["lock", checkout], holder);
    return current;
  },

  unlock(tables: Tables, { checkout, holder }: Lock): void {
    if (sameProcess(decodeHolder(tables.get(["lock", checkout])), holder)) tables.remove(["lock", checkout]);
  },
};

export type Transactions = typeof queries & typeof commands;
