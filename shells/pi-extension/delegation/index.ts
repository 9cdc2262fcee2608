// Delegation's entry point, loaded only when the setting is on. It declares; the engine loads on first use.
import type { ExtensionAPI, ExtensionContext, ToolDefinition } from "@earendil-works/pi-coding-agent";
import { thisChild } from "../../../engine/agent/brief.ts";
import { ownsChildren } from "../../../engine/agent/ownership.ts";
import { builtFile } from "../../../engine/built-file.ts";
import { Fault } from "../../../engine/fault.ts";
import { subagentCard } from "./card.ts";
import { answerChildTool } from "./child-tools.ts";
import { registerCommands } from "./commands.ts";
import { CHILD_TOOLS, CONSUMER, type Declaration, ROOT_TOOLS, SUBAGENT_TOOLS } from "./declarations.ts";
import type { Actions } from "./actions.ts";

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
  const isSubagent = self?.brief.consumer === CONSUMER;
  let loading: Promise<Actions> | undefined;
  const load = (atStart = false): Promise<Actions> =>
    (loading ??= import("./actions.ts").then(({ openActions }) => openActions(pi, ctx, approved, atStart)));

  /** A replica declares the same tools as its parent, even those that it may not use. */
  function offer(
    tools: Record<string, Declaration>,
    usable: boolean,
    answer: (name: string) => ToolDefinition["execute"],
  ): void {
    const refuse = (): never => {
      throw new Fault("invalid", "A copy cannot use this tool. Say in your summary what you need.");
    };
    for (const [name, declaration] of Object.entries(tools)) {
      if (usable || self?.brief.tools?.includes(name))
        pi.registerTool({ ...declaration, name, execute: usable ? answer(name) : refuse });
    }
  }

  const act =
    (name: string): ToolDefinition["execute"] =>
    async (toolCallId, input, signal, _onUpdate, toolContext) => {
      const { tools } = await load();
      signal?.throwIfAborted();
      return tools[name as keyof Actions["tools"]](input as never, toolContext, toolCallId);
    };

  offer(SUBAGENT_TOOLS, true, act);
  offer(ROOT_TOOLS, !self, act);
  offer(CHILD_TOOLS, isSubagent, answerChildTool);
  registerCommands(pi, load);
  pi.registerMessageRenderer("subagent_result", subagentCard);
  pi.on("resources_discover", () => ({ skillPaths: [builtFile("delegation/SKILL.md")] }));
  if (ownsChildren(ctx, CONSUMER)) await (await load(starting)).adopt();
}
