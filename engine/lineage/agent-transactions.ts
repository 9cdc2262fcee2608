import { Fault } from "../fault.ts";
import type { Placement } from "../hosts/placement.ts";
import { isAlive } from "../platform/process.ts";
import type { AgentRun, Ending, Lease } from "./agent-run.ts";
import type { Child } from "./child.ts";
import { childrenUnder, getChild, putChild } from "./children.ts";
import type { State } from "./state.ts";
import type { Key, Tables } from "./tables.ts";

export type AgentChild = Child & { readonly agent: AgentRun };

/** Whose results a supervisor collects, and its hold on them. */
interface Inbox {
  readonly owner: string;
  readonly consumer: string;
  readonly lease: Lease;
}

function agentChild(tables: Tables, id: string): AgentChild {
  const child = getChild(tables, id);
  if (!child.agent)
    throw new Fault("invalid", `${child.name} has no agent: it was forked from the command line.`);
  return child as AgentChild;
}

function agentsUnder(tables: Tables, index: Key): AgentChild[] {
  return childrenUnder(tables, index) as AgentChild[];
}

function changeRun(
  tables: Tables,
  child: AgentChild,
  change: Partial<AgentRun>,
  state: State = child.state,
): AgentChild {
  return putChild(tables, { ...child, state, agent: { ...child.agent, ...change } }) as AgentChild;
}

/** Everything below a child, each after its own descendants. */
function descendants(tables: Tables, id: string): AgentChild[] {
  return agentsUnder(tables, ["parent", id]).flatMap((child) => [...descendants(tables, child.id), child]);
}

/** Transactions that only read. */
export const agentQueries = { agentChild, agents: agentsUnder, descendants };

/** Transactions that write. */
export const agentCommands = {
  /** Stores a new child if its tree has room. Counting and storing are one step, so limits hold across processes. */
  admit(tables: Tables, input: { child: AgentChild; maxCopies: number; maxDepth: number }): AgentChild {
    const { child, maxCopies, maxDepth } = input;
    const { root, parent, depth } = child.agent;
    const above = parent === undefined ? undefined : agentChild(tables, parent).agent;
    if (above?.stop || above?.ending)
      throw new Fault("busy", "This agent is being stopped, so it cannot start another.");
    if (depth > maxDepth) {
      throw new Fault(
        "limit",
        `Copies may nest ${maxDepth} deep (the maxDepth setting). Do this work yourself.`,
      );
    }
    const live = agentsUnder(tables, ["live", root]).filter(({ agent, creator }) =>
      isAlive(agent.placement?.process ?? creator),
    );
    if (live.length >= maxCopies) {
      const advice = "Do this work yourself, or try again after a result arrives.";
      throw new Fault(
        "limit",
        `At most ${maxCopies} copies may run at once (the maxCopies setting). ${advice}`,
      );
    }
    return putChild(tables, child) as AgentChild;
  },

  /** Ends the launch, with a placement if a process was started. */
  launched(tables: Tables, { id, placement }: { id: string; placement: Placement | undefined }): AgentChild {
    const child = agentChild(tables, id);
    const state = placement && child.state === "ready" ? "running" : child.state;
    return changeRun(tables, child, { launching: false, placement }, state);
  },

  /** Marks a child and everything below it as stopping, which also bars new descendants. The child comes last. */
  stopTree(tables: Tables, { id, reason }: { id: string; reason: string }): AgentChild[] {
    return [...descendants(tables, id), agentChild(tables, id)].map((child) =>
      child.agent.ending || child.agent.stop
        ? child
        : changeRun(tables, child, { stop: reason, stopAt: Date.now() }),
    );
  },

  /** Gives a child its one ending. Later calls change nothing. */
  endRun(tables: Tables, input: { id: string; ending: Ending }): AgentChild {
    let child = agentChild(tables, input.id);
    const { stop, ending: earlier } = child.agent;
    if (earlier) return child;
    const ending: Ending = stop ? { ...input.ending, outcome: "cancelled", error: stop } : input.ending;
    // Its launcher died between starting it and saying so.
    if (child.state === "ready") child = changeRun(tables, child, {}, "running");
    const state =
      ending.outcome === "answered" ? "finished" : ending.outcome === "cancelled" ? "cancelled" : "failed";
    const unended = child.state === "forking" || child.state === "running";
    return changeRun(tables, child, { ending, launching: false }, unended ? state : child.state);
  },

  markRun(
    tables: Tables,
    { id, ...marks }: { id: string; closed?: boolean; delivered?: boolean; reported?: number },
  ): AgentChild {
    return changeRun(tables, agentChild(tables, id), marks);
  },

  /** Takes the open children that no live supervisor holds, and names the supervisors that hold the rest. */
  adopt(tables: Tables, { owner, consumer, lease }: Inbox): { adopted: AgentChild[]; rivals: Lease[] } {
    const adopted: AgentChild[] = [];
    const rivals: Lease[] = [];
    for (const child of agentsUnder(tables, ["open", owner, consumer])) {
      const held = child.agent.lease;
      if (held?.token === lease.token) continue;
      if (held && isAlive(held.process)) rivals.push(held);
      else adopted.push(changeRun(tables, child, { lease }));
    }
    return { adopted, rivals };
  },

  releaseLease(tables: Tables, { owner, consumer, lease }: Inbox): void {
    for (const child of agentsUnder(tables, ["open", owner, consumer])) {
      if (child.agent.lease?.token === lease.token) changeRun(tables, child, { lease: undefined });
    }
  },
};
