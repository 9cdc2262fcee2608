import { childFolder } from "../home.ts";
import type { AgentChild } from "../lineage/agent-transactions.ts";
import { titleOf } from "../lineage/child.ts";
import { childFile } from "./files.ts";
import type { Activity, Row } from "./status.ts";

/** The latest that a supervisor knows of one child. */
export interface Tracked {
  child: AgentChild;
  activity: Activity;
  /** As the child relays them. */
  below: readonly Row[];
  rest?: Row["rest"];
}

export function startTracking(child: AgentChild): Tracked {
  const activity: Activity = {
    phase: "starting",
    tool: undefined,
    tokens: 0,
    cost: 0,
    lastActivity: Date.now(),
  };
  return { child, activity, below: [] };
}

/** The child's row, then its descendants'. */
export function rowsOf(home: string, { child, activity, below, rest }: Tracked): Row[] {
  const { id, name, state, createdAt: startedAt } = child;
  const { parent, depth } = child.agent;
  const sessionFile = childFile(childFolder(home, id), "session");
  return [
    { ...activity, id, parent, depth, name, title: titleOf(child), state, rest, startedAt, sessionFile },
    ...below,
  ];
}
