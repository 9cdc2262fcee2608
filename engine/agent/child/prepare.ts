// What happens in a child before its assignment.
import { setTimeout as sleep } from "node:timers/promises";
import type { ExtensionAPI, ExtensionCommandContext, ModelRuntime } from "@earendil-works/pi-coding-agent";
import { Fault } from "../../fault.ts";
import { permits } from "../tool-policy.ts";
import { entriesSince } from "../transcript.ts";
import type { Life } from "./life.ts";

/** How long a first request waits for MCP servers, whose tools the parent's requests declared. */
const CONNECT_MS = 60_000;

/** Inherited extension state may start a run of its own. It is aborted before it asks the model, and left out of the context. */
export function holdBackEarlyRuns(pi: ExtensionAPI, life: Life): void {
  const stop: () => void = pi.on("agent_start", (_event, ctx) => {
    if (life.assigned) return stop();
    const stopHiding = pi.on("turn_end", (event) => {
      stopHiding();
      const hidden = [...entriesSince(ctx, life.brief.boundary.entry)]
        .filter(
          (entry) =>
            entry.type === "custom_message" || (entry.type === "message" && entry.message.role !== "system"),
        )
        .map(({ id }) => ({ type: "context_edit" as const, targetId: id, replacement: null }));
      return { entries: [...event.entries, ...hidden] };
    });
    ctx.abort();
  });
}

/** Gives the child its parent's key, and its tools. Throws if it could not ask its model. */
export async function prepareChild(
  pi: ExtensionAPI,
  ctx: ExtensionCommandContext,
  life: Life,
): Promise<void> {
  const { brief, apiKey } = life;
  if (ctx.sessionManager.getSessionId() !== brief.boundary.session)
    throw new Fault("invalid", "Pi opened another session.");
  // Pi's public way to set a key loses to a stored login, which might bill another account.
  const { runtime } = ctx.modelRegistry as unknown as { runtime: ModelRuntime };
  if (apiKey) await runtime.setRuntimeApiKey(apiKey.provider, apiKey.key);
  const provider = ctx.model?.provider ?? "";
  if (!runtime.hasConfiguredAuth(provider) && !(await runtime.checkAuth(provider))) {
    throw new Fault("missing", `Pi has no key or login for the provider "${provider}".`);
  }
  const connected = Promise.allSettled(pi.getPendingNamespaces().map(({ ready }) => ready));
  await Promise.race([connected, sleep(CONNECT_MS, undefined, { ref: false })]);
  while (!ctx.isIdle()) await ctx.waitForIdle();
  pi.setActiveTools(
    (brief.tools ?? pi.getActiveTools()).filter((tool) => permits(brief.guards.tools ?? {}, tool)),
  );
}
