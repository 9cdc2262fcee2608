import * as Effect from "effect/Effect";
import type { Operation } from "../engine.ts";
import type { AgentChild } from "../lineage/agent-transactions.ts";
import type { JoinOutcome } from "../lineage/child.ts";
import { Store } from "../lineage/store.ts";
import { joinAndRetire } from "../replica/join.ts";

const REVIEW = "The user reviews each copy's changes before they are applied.";

/** Joins a replica that has answered, once. A join that fails is held, so that the summary still arrives. */
export function joinFinished(
  { id, agent }: AgentChild,
  into: string,
  spares: number,
): Operation<JoinOutcome> {
  // One that was closed while its parent was away gets no later clean-up.
  const joining = joinAndRetire(id, {
    from: "finished",
    into,
    spares,
    hold: agent.review ? REVIEW : undefined,
  });
  return Effect.catch(joining, ({ message: reason }) => {
    const outcome: JoinOutcome = { status: "held", paths: [], conflicts: [], notes: [], reason };
    return Effect.as(
      Store.use((store) => store.run("update", { id, state: "held", outcome })),
      outcome,
    );
  });
}
