// The children whose results one supervisor has still to deliver, and the latest that it knows of each.
import { EventEmitter, once } from "node:events";
import type { AgentChild } from "../lineage/agent-transactions.ts";
import type { Row } from "./status.ts";
import { rowsOf, startTracking, type Tracked } from "./tracked.ts";
import type { Standing } from "./wire.ts";

export interface Followed extends Tracked {
  /** Undefined until it listens. */
  standing?: Standing;
  /** Its task results are delivered one after another. */
  reporting?: Promise<unknown>;
}

export class FollowedChildren {
  readonly #children = new Map<string, Followed>();
  readonly #updates = new EventEmitter().setMaxListeners(0);
  readonly #home: string;
  readonly #changed: (rows: Row[]) => void;

  constructor(home: string, changed: (rows: Row[]) => void) {
    this.#home = home;
    this.#changed = changed;
  }

  add(child: AgentChild): Followed {
    const followed = startTracking(child);
    this.#children.set(child.id, followed);
    this.update(followed, {});
    return followed;
  }

  update(followed: Followed, change: Partial<Followed>): void {
    const { child, standing } = Object.assign(followed, change);
    const { delivered, ending, reported = 0 } = child.agent;
    // It counts as resting only once its owner has all that it has reported.
    followed.rest = !ending && standing?.results === reported ? standing.rest : undefined;
    if (delivered) this.#children.delete(child.id);
    this.#updates.emit(child.id);
    this.#changed([...this.#children.values()].flatMap((each) => rowsOf(this.#home, each)));
  }

  /** Whether a result will come without any further order. */
  expecting(): boolean {
    return [...this.#children.values()].some(({ rest }) => !rest);
  }

  /** Waits until a child passes `test` or has ended, but for no longer than `signal` allows. */
  async until(id: string, signal: AbortSignal, test: (followed: Followed) => unknown): Promise<void> {
    const followed = this.#children.get(id);
    while (followed && !test(followed) && !followed.child.agent.ending && !signal.aborted)
      await once(this.#updates, id, { signal }).catch(() => {});
  }
}
