// The subagent tool.
import type { ExtensionContext } from "@earendil-works/pi-coding-agent";
import type { ChildPlan } from "../../../engine/agent/plan.ts";
import { findRole } from "../../../engine/agent/roles/catalog.ts";
import { planForRole, sessionRoles } from "../../../engine/agent/roles/role-plan.ts";
import { Fault } from "../../../engine/fault.ts";
import type { Child } from "../../../engine/lineage/child.ts";
import type { Profile } from "./profile.ts";
import { type Reply, reply } from "./reply.ts";
import { commaList, referenceTo, routeModels, usableModels } from "./routing.ts";
import type { Subagents } from "./subagents.ts";

interface Request {
  readonly name: string;
  readonly task: string;
  readonly agent?: string;
  readonly model?: string;
  readonly thinking?: ChildPlan["thinking"];
  readonly systemPrompt?: string;
  readonly tools?: string;
  readonly skills?: string;
  readonly cwd?: string;
  readonly fork?: boolean;
  readonly interactive?: boolean;
  readonly persistent?: boolean;
  readonly worktree?: { readonly branch: string; readonly base?: string } | null;
}

/** What a subagent is told of its position, after its task. */
function standingOrders({ checkout }: Child, plan: ChildPlan, { persistent, interactive }: Profile): string {
  const summary =
    "a summary of what you did, found and left undone: it is all that the agent who started you will read.";
  return [
    plan.conversation &&
      "You are a subagent, forked from the conversation above. Do only this task; the rest of that plan is not yours.",
    checkout &&
      `Work in ${checkout.root}, a worktree on the branch ${checkout.branch}. Stay on that branch, and change no other checkout.`,
    interactive && "The user can see this session and type to you.",
    persistent || plan.autoExit
      ? `End ${persistent ? "each task " : ""}with ${summary}`
      : `When the work is finished, call subagent_done with ${summary}`,
  ]
    .filter(Boolean)
    .join(" ");
}

export async function spawnSubagent(
  subagents: Subagents,
  request: Request,
  ctx: ExtensionContext,
  toolCallId?: string,
): Promise<Reply> {
  const { name, task, fork, worktree } = request;
  if (!task.trim())
    throw new Fault("invalid", "The task is empty. Say what the subagent should do and report.");
  const role = request.agent ? findRole(sessionRoles(subagents.pi, ctx), request.agent) : undefined;
  const [model, ...later] = routeModels(request.model, role, subagents.config().models, usableModels(ctx));
  const tools = commaList(request.tools);
  const base = planForRole(ctx, {
    name,
    task,
    role,
    model: model && referenceTo(model),
    thinking: request.thinking,
    tools: tools.length > 0 ? tools : undefined,
    skills: request.skills || undefined,
    sessionMode: fork === undefined ? undefined : fork ? "fork" : "standalone",
    cwd: request.cwd,
    worktree: worktree ? { branch: worktree.branch, base: worktree.base || undefined } : undefined,
  });
  if (tools.length > 0 && base.tools?.only?.length === 0)
    throw new Fault("invalid", `The role "${role?.name}" allows none of these tools: ${tools.join(", ")}.`);
  const parent = subagents.parent(ctx);
  const persistent = request.persistent ?? role?.persistent ?? false;
  const interactive = request.interactive ?? (!persistent && (role?.interactive ?? false));
  const profile: Profile = {
    role: role?.name,
    thinking: base.thinking ?? parent.thinking,
    interactive,
    persistent,
    tools: base.tools ?? {},
  };
  const preface = role || base.conversation ? undefined : request.systemPrompt?.trim();
  const plan: ChildPlan = {
    ...base,
    toolCallId,
    autoExit: role?.autoExit ?? !interactive,
    fallbacks: persistent || worktree ? [] : later,
    assignment: (child) =>
      [preface, base.assignment(child), standingOrders(child, plan, profile)].filter(Boolean).join("\n\n"),
  };
  const child = await subagents.inTurn(() =>
    subagents.launch(plan, profile, parent, "Launch it with interactive: false"),
  );
  const { id, checkout } = child;
  const text = [
    `Started the ${persistent ? "specialist" : "subagent"} "${child.name}" (id ${id}) on ${referenceTo(child.agent)}.`,
    checkout && `It works in ${checkout.root}, on the branch ${checkout.branch}.`,
    later.length > 0 &&
      plan.fallbacks?.length === 0 &&
      "A specialist or a worktree subagent does not fall back to a later model.",
    "Its result will arrive by itself: carry on, or end your turn.",
  ];
  return reply(text.filter(Boolean).join(" "), {
    status: "started",
    id,
    name: child.name,
    task,
    agent: role?.name,
    model: referenceTo(child.agent),
    thinking: profile.thinking,
    sessionFile: subagents.sessionFile(id),
    worktree: checkout && { path: checkout.root, branch: checkout.branch, baseSha: checkout.start },
  });
}
