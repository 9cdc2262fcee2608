// The part of delegation that needs the engine: what each tool and command does.
import type { ExtensionAPI, ExtensionContext } from "@earendil-works/pi-coding-agent";
import { sessionRoles } from "../../../engine/agent/roles/role-plan.ts";
import { cancelSubagent, interruptSubagent, sendToSubagent, stopSpecialist } from "./control.ts";
import type { ROOT_TOOLS, SUBAGENT_TOOLS } from "./declarations.ts";
import { listRoles } from "./listing.ts";
import { type Reply, reply } from "./reply.ts";
import { resumeSubagent } from "./resume.ts";
import { usableModels } from "./routing.ts";
import { spawnSubagent } from "./spawn.ts";
import { Subagents } from "./subagents.ts";
import { initPrompt, writeTaskModels } from "./task-models.ts";
import { continueInWorktree, listWorktrees, removeWorktree } from "./worktrees.ts";

type Tool<Input> = (input: Input, ctx: ExtensionContext, toolCallId?: string) => Promise<Reply>;
type Action<Input> = (subagents: Subagents, ...rest: Parameters<Tool<Input>>) => Promise<Reply>;

const ACTIONS = {
  subagent: spawnSubagent,
  subagents_list: listRoles,
  subagent_interrupt: interruptSubagent,
  subagent_cancel: cancelSubagent,
  subagent_send: sendToSubagent,
  subagent_stop: stopSpecialist,
  subagent_resume: resumeSubagent,
  worktree_list: listWorktrees,
  worktree_remove: removeWorktree,
  async subagents_write_task_models(
    _subagents: Subagents,
    input: unknown,
    ctx: ExtensionContext,
  ): Promise<Reply> {
    const saved = writeTaskModels(input, usableModels(ctx));
    return reply(`Saved, and in force from the next launch:\n${JSON.stringify(saved, null, 2)}`, saved);
  },
} satisfies Record<keyof typeof SUBAGENT_TOOLS | keyof typeof ROOT_TOOLS, Action<never>>;

export interface Actions {
  readonly tools: { readonly [Name in keyof typeof ACTIONS]: Tool<Parameters<(typeof ACTIONS)[Name]>[1]> };
  readonly initPrompt: typeof initPrompt;
  handOff(branch: string, task: string, ctx: ExtensionContext): Promise<Reply>;
  roleNames(): string[];
  /** Takes over the subagents that this session started in an earlier process. */
  adopt(): Promise<void>;
}

export function openActions(
  pi: ExtensionAPI,
  ctx: ExtensionContext,
  approved: boolean,
  starting: boolean,
): Actions {
  const subagents = new Subagents(pi, ctx, approved, starting);
  const tools = Object.entries<Action<never>>(ACTIONS).map(([name, action]) => [
    name,
    action.bind(null, subagents),
  ]);
  return {
    tools: Object.fromEntries(tools),
    initPrompt,
    handOff: continueInWorktree.bind(null, subagents),
    roleNames: () => sessionRoles(pi, ctx).listed.map(({ name }) => name),
    adopt: () => subagents.supervisor.ready,
  };
}
