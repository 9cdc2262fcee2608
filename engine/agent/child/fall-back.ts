import type { ExtensionAPI } from "@earendil-works/pi-coding-agent";
import { assistantIn, entriesSince } from "../transcript.ts";
import type { Life } from "./life.ts";

/**
 * When a model has failed, Pi's retries included, the next one carries on in the same session. No second
 * process starts, so no work is done twice, and whatever stops the child stops its fallback.
 */
export function fallBack(pi: ExtensionAPI, life: Life): void {
  const { models, thinking } = life.brief.fallbacks;
  if (models.length === 0) return;
  pi.on("agent_before_settle", async (event, ctx) => {
    if (event.outcome !== "error" || !ctx.model) return undefined;
    const failed = [...entriesSince(ctx, life.brief.boundary.entry)].map(assistantIn).find(Boolean);
    const failures = [...(life.fellBack?.failures ?? [])];
    let failure = { provider: ctx.model.provider, model: ctx.model.id, error: failed?.errorMessage ?? "" };
    for (const next of models.slice(failures.length)) {
      failures.push(failure);
      const model = ctx.modelRegistry.find(next.provider, next.model);
      if (life.ended) return undefined;
      life.fellBack = { failures, model: next };
      if (model && (await pi.setModel(model))) {
        if (life.ended) return undefined;
        pi.setThinkingLevel(thinking);
        const content = `The model ${failure.provider}/${failure.model} failed, and you have taken over. Carry on with the task.`;
        const note = {
          type: "custom_message",
          customType: "replicate_fallback",
          content,
          display: true,
        } as const;
        return { entries: [...event.entries, note], continue: true };
      }
      failure = { ...next, error: "Pi has no key or login for it." };
    }
    return undefined;
  });
}
