import type { ExtensionAPI } from "@earendil-works/pi-coding-agent";
import type { Brief } from "../brief.ts";
import { promptSections } from "../conversation.ts";

/**
 * Keeps an inherited conversation's system prompt byte for byte, so that the provider's cache of it still
 * serves. Left alone, Pi and other extensions would write the child's own folder into it.
 */
export function pinPrompt(pi: ExtensionAPI, pin: NonNullable<Brief["pin"]>): void {
  pi.on("before_agent_start", (event, ctx) => {
    const { preamble, model: _followsTheModel, ...tagged } = promptSections(ctx);
    if (preamble === undefined) return;
    const untagged = Object.entries(tagged).map(([name, text]) => [
      name,
      text.slice(`<${name}>\n`.length, -`\n</${name}>`.length),
    ]);
    const pinned = {
      customPrompt: preamble,
      sections: Object.fromEntries(untagged),
      forceSystemPrompt: pin.forcedPrompt,
      appendSystemPrompt: "",
      contextFiles: [],
      skills: [],
    };
    // Later extensions get copies to change: what they added in the parent is in the sections already.
    for (const [key, value] of Object.entries(pinned)) {
      Object.defineProperty(event.systemPromptOptions, key, {
        enumerable: true,
        get: () => structuredClone(value),
        set() {},
      });
    }
  });

  pi.on("before_provider_request", ({ payload }) => {
    const { prompt_cache_key } = payload as { prompt_cache_key?: string };
    return prompt_cache_key ? { ...(payload as object), prompt_cache_key: pin.cacheKey } : undefined;
  });
}
