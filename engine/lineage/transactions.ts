// Every transaction, by name. Each takes and returns plain data, since it may run on another thread.
import { agentCommands, agentQueries } from "./agent-transactions.ts";
import type { Child, Fork } from "./child.ts";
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

export interface ForkChange extends Partial<Omit<Child, "fork">> {
  readonly id: string;
  readonly fork: Partial<Fork>;
}

/** Where a copy joins. Once the copy above it has been joined, that one's target takes over. */
export interface Route {
  readonly child: Child;
  /** The copy, itself or one above, whose target takes the join. */
  readonly link: Child;
  /** The copy that has that target as its checkout. */
  readonly above: Child | undefined;
}

function route(tables: Tables, id: string): Route {
  const child = getChild(tables, id);
  for (let link = child; ;) {
    const above = link.fork && findChild(tables, link.fork.target.id);
    if (above?.state !== "joined" || !above.fork) return { child, link, above };
    link = above;
  }
}

export const queries = {
  ...agentQueries,
  route,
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
    return updateChild(tables, id, (child) => ({ ...change, fork: { ...(child.fork as Fork), ...fork } }));
  },
  /** Records a finished checkout. A child that was cancelled meanwhile stays so. */
  markReady(tables: Tables, { id, ...change }: Partial<Child> & { id: string }): Child {
    return updateChild(tables, id, ({ state }) => ({
      ...change,
      state: state === "forking" ? "ready" : state,
    }));
  },
  remove: removeChild,
};

export type Transactions = typeof queries & typeof commands;
