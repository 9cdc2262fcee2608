import type { ExtensionContext } from "@earendil-works/pi-coding-agent";
import type { FullEnding } from "../brief.ts";
import { assistantIn, entriesSince, textOf } from "../transcript.ts";
import type { Life } from "./life.ts";

export type Verdict = Omit<FullEnding, "spend">;

/** How the child, or its task, would end on its latest answer. Exit codes say nothing of this. */
export function judge(ctx: ExtensionContext, { task, question, brief }: Life): Verdict {
  for (const entry of entriesSince(ctx, task?.since ?? brief.boundary.entry)) {
    const message = assistantIn(entry);
    if (!message) continue;
    const said = { answer: textOf(message) || undefined, answerEntry: entry.id };
    switch (message.stopReason) {
      case "error":
        return { ...said, outcome: "provider-error", error: `Its model failed: ${message.errorMessage}` };
      case "length":
        return {
          ...said,
          outcome: "provider-error",
          error: "Its answer was cut off at the model's output limit.",
        };
      case "aborted":
        return { ...said, outcome: "interrupted", error: "It was interrupted." };
      default:
        if (question !== undefined)
          return { ...said, outcome: "answered", answer: said.answer ?? question, question };
        return said.answer
          ? { ...said, outcome: "answered" }
          : { ...said, outcome: "empty", error: "It ended without a summary." };
    }
  }
  return { outcome: "failed-start", error: "Pi started no turn on the assignment." };
}
