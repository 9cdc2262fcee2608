import type { ExtensionAPI } from "@earendil-works/pi-coding-agent";
import { entriesSince } from "../transcript.ts";
import type { Life } from "./life.ts";

const REMINDER = "replicate_assignment";

/** A summary blends the parent's plan with the child's task, so an assignment that was compacted away is repeated. */
export function keepAssignment(pi: ExtensionAPI, life: Life): void {
  pi.on("session_compact", ({ willRetry }, ctx) => {
    const { task } = life;
    if (!task) return;
    const own = [...entriesSince(ctx, task.since)];
    const given = own.findLast((entry) => entry.type === "message" && entry.message.role === "user");
    const latest =
      own.find((entry) => entry.type === "custom_message" && entry.customType === REMINDER) ?? given;
    if (!latest || ctx.sessionManager.buildContextEntries().some(({ id }) => id === latest.id)) return;
    const content = `${task.text}\n\nThat repeats your assignment. Carry on from where you were.`;
    // Steering reaches the very next request, but after a final answer it would start another.
    const goesOn = willRetry || ctx.signal !== undefined;
    pi.sendMessage(
      { customType: REMINDER, content, display: false },
      goesOn ? { deliverAs: "steer" } : { triggerTurn: false },
    );
  });
}
