import type { ChildPlan } from "../../../engine/agent/plan.ts";
import type { AgentChild } from "../../../engine/lineage/agent-transactions.ts";

/** What delegation keeps in a subagent's record. */
export interface Profile {
  readonly role?: string | undefined;
  readonly thinking: NonNullable<ChildPlan["thinking"]>;
  /** Its parent gets no notices about it. */
  readonly interactive: boolean;
  readonly persistent: boolean;
  /** As launched, before `caller_ping` and `subagent_done` are settled. A resumed subagent gets the same. */
  readonly tools: NonNullable<ChildPlan["tools"]>;
  /** The subagent whose conversation it continues. */
  readonly resumes?: string;
}

export function profileOf(child: AgentChild): Profile {
  return child.agent.data as Profile;
}
