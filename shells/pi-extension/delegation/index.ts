// Delegation's entry point, loaded only when the setting is on. It declares; the engine loads on first use.
import type { ExtensionAPI, ExtensionContext } from "@earendil-works/pi-coding-agent";
import { thisChild } from "../../../engine/agent/brief.ts";
import { ownsChildren } from "../../../engine/agent/ownership.ts";
import { preloadEngine } from "../../../engine/agent/preload.ts";
import { builtFile } from "../../../engine/built-file.ts";
import { Fault } from "../../../engine/fault.ts";
import type { Actions } from "./actions.ts";
import { subagentCard } from "./card.ts";
import { registerCommands } from "./commands.ts";
import { CONSUMER, ROOT_TOOLS, SUBAGENT_TOOLS } from "./declarations.ts";
import { notForCopies } from "./reply.ts";

/** `approved` is whether the user approved the project. `starting` is true while Pi has yet to read its first prompt. */
export async function offerDelegation(
  pi: ExtensionAPI,
  ctx: ExtensionContext,
  { approved, starting }: { approved: boolean; starting: boolean },
): Promise<void> {
  const rival = pi.getAllTools().find(({ name }) => name === "subagent");
  if (rival) {
    throw new Fault(
      "invalid",
      `Delegation stays off, because ${rival.sourceInfo.path} also has a subagent tool. Remove that extension, or set "delegation" to false.`,
    );
  }
  const self = thisChild();

  let loading: Promise<Actions> | undefined;
  const load = (atStart = false): Promise<Actions> =>
    (loading ??= preloadEngine()
      .then(() => import("./actions.ts"))
      .then(({ openActions }) => openActions(pi, ctx, approved, atStart)));

  for (const [name, declaration] of Object.entries({ ...SUBAGENT_TOOLS, ...ROOT_TOOLS })) {
    const barred = self !== undefined && name in ROOT_TOOLS;
    if (barred && !self.brief.tools?.includes(name)) continue;
    pi.registerTool({
      ...declaration,
      name,
      async execute(toolCallId, input, signal, _onUpdate, toolContext) {
        if (barred) throw notForCopies();
        const { tools } = await load();
        signal?.throwIfAborted();
        return tools[name as keyof Actions["tools"]](input as never, toolContext, toolCallId);
      },
    });
  }
  registerCommands(pi, load);
  pi.registerMessageRenderer("subagent_result", subagentCard);
  pi.on("resources_discover", () => ({ skillPaths: [builtFile("delegation/SKILL.md")] }));
  if (ownsChildren(ctx, CONSUMER)) await (await load(starting)).adopt();
}
