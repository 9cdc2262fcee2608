import * as Schema from "effect/Schema";
import type { Key } from "./tables.ts";

/** The part of a child's record that exists when an agent works in it. */
export const AgentRun = Schema.Struct({ task: Schema.String });
export type AgentRun = typeof AgentRun.Type;

/** The index entries under which `childrenUnder` finds a child with this run. */
export function agentIndexes(_run: AgentRun): Key[] {
  return [];
}
