// Every copy below this session: the store's records, with the live feed laid over them.
import { stat } from "node:fs/promises";
import type { ExtensionContext } from "@earendil-works/pi-coding-agent";
import * as Effect from "effect/Effect";
import { thisChild } from "../../../engine/agent/brief.ts";
import { childFile } from "../../../engine/agent/files.ts";
import type { Row } from "../../../engine/agent/status.ts";
import type { Supervisor } from "../../../engine/agent/supervisor.ts";
import { tokensOf } from "../../../engine/agent/usage.ts";
import { childFolder } from "../../../engine/home.ts";
import type { AgentChild } from "../../../engine/lineage/agent-transactions.ts";
import { Store } from "../../../engine/lineage/store.ts";
import { isLive } from "./marks.ts";

export interface Entry {
  readonly id: string;
  readonly parent: string | undefined;
  readonly child: AgentChild;
  readonly row: Row | undefined;
  readonly elapsed: number;
  /** With those of its descendants that have reported. */
  readonly tokens: number;
  readonly cost: number;
}

export class Roster {
  /** Whether the records may have changed since they were loaded. */
  stale = true;
  readonly #supervisor: Supervisor;
  readonly #session: string;
  readonly #rows: () => readonly Row[];
  readonly #endedAt = new Map<string, number>();
  #children: readonly AgentChild[] = [];

  constructor(supervisor: Supervisor, ctx: ExtensionContext, rows: () => readonly Row[]) {
    this.#supervisor = supervisor;
    this.#session = ctx.sessionManager.getSessionId();
    this.#rows = rows;
  }

  /** Notes each change to the store, until the returned function is called. */
  async watch(): Promise<() => void> {
    return (await this.#supervisor.run(Store.use(Effect.succeed))).watch(() => (this.stale = true));
  }

  async load(): Promise<void> {
    this.stale = false;
    const self = thisChild()?.brief.id;
    const session = this.#session;
    const rows = this.#rows();
    const children = await this.#supervisor.run(
      Effect.gen(function* () {
        const store = yield* Store;
        const own = yield* self ? store.run("descendants", self) : store.run("agents", ["root", session]);
        // A tree can outlive the session that started it.
        const others = rows.filter(({ id }) => !own.some((child) => child.id === id));
        const found = yield* Effect.forEach(others, ({ id }) => store.run("findChild", id));
        return [...own, ...(found.filter(Boolean) as AgentChild[])];
      }),
    );
    for (const { id, state, updatedAt } of children) {
      if (isLive(state) || this.#endedAt.has(id)) continue;
      // The record's own time moves on with each join and undo.
      const session = await stat(childFile(childFolder(this.#supervisor.home, id), "session")).catch(
        () => undefined,
      );
      this.#endedAt.set(id, state === "cancelled" || !session ? updatedAt : session.mtimeMs);
    }
    this.#children = children;
  }

  /** Each copy straight before its descendants, oldest first. */
  entries(): Entry[] {
    const rows = new Map(this.#rows().map((row) => [row.id, row]));
    const known = new Set(this.#children.map(({ id }) => id));
    const below = Map.groupBy(this.#children, ({ agent }) =>
      known.has(agent.parent ?? "") ? agent.parent : undefined,
    );
    const walk = (parent: string | undefined): Entry[] =>
      (below.get(parent) ?? []).flatMap((child) => {
        const { id, agent, createdAt } = child;
        const descendants = walk(id);
        const row = rows.get(id);
        const reported = descendants.filter((entry) => entry.parent === id && entry.child.agent.delivered);
        const { tokens, cost } = agent.ending
          ? reported.reduce(
              (sum, entry) => ({ tokens: sum.tokens + entry.tokens, cost: sum.cost + entry.cost }),
              {
                tokens: tokensOf(agent.ending.spend),
                cost: agent.ending.spend.cost,
              },
            )
          : (row ?? { tokens: 0, cost: 0 });
        const elapsed = (this.#endedAt.get(id) ?? Date.now()) - createdAt;
        return [{ id, parent, child, row, elapsed, tokens, cost }, ...descendants];
      });
    return walk(undefined);
  }
}

/** What the whole tree has cost, with each cent counted once. */
export function totalCost(entries: readonly Entry[]): number {
  return entries
    .filter(({ parent, child }) => parent === undefined || !child.agent.delivered)
    .reduce((sum, { cost }) => sum + cost, 0);
}
