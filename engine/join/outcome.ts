import type { JoinOutcome } from "../lineage/child.ts";

export function held(reason: string, notes: readonly string[] = []): JoinOutcome {
  return { status: "held", paths: [], conflicts: [], reason, notes };
}
