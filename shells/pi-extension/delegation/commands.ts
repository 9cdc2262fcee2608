// /subagent, /worktree and /subagents-init.
import { setImmediate } from "node:timers/promises";
import type { ExtensionAPI, ExtensionCommandContext } from "@earendil-works/pi-coding-agent";
import { thisChild } from "../../../engine/agent/brief.ts";
import { Fault, toFault } from "../../../engine/fault.ts";
import { inert } from "../../../engine/text.ts";
import type { Actions } from "./actions.ts";
import type { Reply } from "./reply.ts";

type Handler = (given: string, ctx: ExtensionCommandContext, actions: Actions) => Promise<Reply | void>;

function firstWord(text: string): [word: string, rest: string] {
  const [, word = "", rest = ""] = /^(\S*)\s*(.*)$/s.exec(text) ?? [];
  return [word, rest];
}

function show(ctx: ExtensionCommandContext, text: string, level: "info" | "error"): void {
  if (ctx.hasUI) ctx.ui.notify(inert(text), level);
  else console.error(inert(text));
}

/** `pi -p` exits when a command returns, so there the command waits for the run that it starts. */
async function startRun(pi: ExtensionAPI, ctx: ExtensionCommandContext, start: () => void): Promise<void> {
  if (ctx.hasUI) return start();
  const settled = Promise.withResolvers<void>();
  const stop = pi.on("agent_settled", () => settled.resolve());
  start();
  await settled.promise.finally(stop);
  await setImmediate();
}

export function registerCommands(pi: ExtensionAPI, load: () => Promise<Actions>): void {
  function command(
    name: string,
    description: string,
    handler: Handler,
    words: () => Promise<string[]>,
  ): void {
    pi.registerCommand(name, {
      description,
      getArgumentCompletions: async (prefix) =>
        (await words().catch(() => []))
          .filter((word) => word.startsWith(prefix))
          .map((value) => ({ value, label: inert(value) })),
      async handler(given, ctx) {
        try {
          const answer = await handler(given.trim(), ctx, await load());
          if (answer) show(ctx, answer.content[0].text, "info");
        } catch (error) {
          show(ctx, toFault(error).message, "error");
        }
      },
    });
  }

  const subagent: Handler = async (given, ctx, { tools }) => {
    const [agent, task] = firstWord(given);
    if (given === "list") return tools.subagents_list({}, ctx);
    if (!task) throw new Fault("invalid", "Use /subagent <role> <task>, or /subagent list.");
    const { details } = await tools.subagent({ name: agent, agent, task }, ctx);
    const content = inert(
      `The user started the subagent "${agent}". Its result will arrive by itself. Its task:\n\n${task}`,
    );
    const note = { customType: "subagent_status", content, display: true, details };
    return startRun(pi, ctx, () => pi.sendMessage(note, { triggerTurn: !ctx.hasUI }));
  };

  const worktree: Handler = async (given, ctx, { tools, handOff }) => {
    const [word, rest] = firstWord(given);
    const target = rest.replace(/(^|\s+)--preserve(?=\s|$)/, "").trim();
    if (given === "list") return tools.worktree_list({}, ctx);
    if (word === "remove" && target) return tools.worktree_remove({ target, preserve: target !== rest }, ctx);
    if (!word || word === "list" || word === "remove") {
      throw new Fault(
        "invalid",
        "Use /worktree <branch> [task], /worktree list, or /worktree remove <target> [--preserve].",
      );
    }
    await ctx.waitForIdle();
    return handOff(word, rest, ctx);
  };

  const init: Handler = (given, ctx, { initPrompt }) =>
    startRun(pi, ctx, () => pi.sendUserMessage(initPrompt(ctx, given), { deliverAs: "followUp" }));

  command("subagent", "Start a subagent in a role, or list the roles", subagent, async () => [
    "list",
    ...(await load()).roleNames(),
  ]);
  if (thisChild()) return;
  command(
    "worktree",
    "Continue this conversation in a new worktree; or list or remove worktrees",
    worktree,
    async () => ["list", "remove"],
  );
  command("subagents-init", "Choose the models for each kind of subagent task", init, async () => []);
}
