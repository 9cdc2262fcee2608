// How a role, or the lack of one, shapes a launch.
import { statSync } from "node:fs";
import type { ExtensionAPI, ExtensionContext } from "@earendil-works/pi-coding-agent";
import { Fault } from "../../fault.ts";
import { defaultAgentDir } from "../../settings/files.ts";
import type { ModelChoice } from "../brief.ts";
import { captureConversation } from "../conversation.ts";
import { resolveAsPi } from "../invocation.ts";
import type { ChildPlan } from "../plan.ts";
import { discoverRoles, type RoleCatalog } from "./catalog.ts";
import { type RoleDefinition, toolPolicy } from "./role.ts";

/** What one launch asks for. It overrides the role, except that it cannot widen the role's tools. */
export interface RoleRequest {
  readonly name: string;
  readonly task: string;
  readonly role: RoleDefinition | undefined;
  /** `provider/model-id`. By default the role's first, or the parent's. */
  readonly model?: string | undefined;
  readonly thinking?: RoleDefinition["thinking"];
  readonly tools?: readonly string[] | undefined;
  /** Comma-separated. */
  readonly skills?: string | undefined;
  readonly sessionMode?: RoleDefinition["sessionMode"] | undefined;
  /** A relative path starts at the parent's folder. */
  readonly cwd?: string | undefined;
  readonly worktree?: { readonly branch: string; readonly base?: string | undefined } | undefined;
}

/** The roles that this session may use. */
export function sessionRoles(pi: ExtensionAPI, ctx: ExtensionContext): RoleCatalog {
  const projectDir = ctx.isProjectTrusted() ? ctx.cwd : undefined;
  return discoverRoles({ agentDir: defaultAgentDir(process.env), projectDir, events: pi.events });
}

/** The model with exactly this `provider/model-id`. Throws a Fault unless Pi has a key or login for it. */
export function findModel(ctx: ExtensionContext, name: string): ModelChoice {
  const found = ctx.modelRegistry.getAvailable().find(({ provider, id }) => `${provider}/${id}` === name);
  if (found) return { provider: found.provider, model: found.id };
  throw new Fault(
    "missing",
    `Pi has no model "${name}" with a key or login. Give an exact provider/model-id; pi --list-models shows them.`,
  );
}

function existingFolder(path: string): string {
  if (statSync(path, { throwIfNoEntry: false })?.isDirectory()) return path;
  throw new Fault("missing", `The working folder ${path} does not exist.`);
}

/** Throws a Fault for a wrong model or folder. A forked conversation is captured now, so call it before any `await`. */
export function planForRole(ctx: ExtensionContext, request: RoleRequest): ChildPlan {
  const { name, task, role } = request;
  const model = request.model ?? role?.models[0];
  const sessionMode = request.sessionMode ?? role?.sessionMode ?? "standalone";
  const cwd = request.cwd ? resolveAsPi(request.cwd, ctx.cwd) : role?.cwd;
  const body = role?.body ?? "";
  const systemPrompt = body && role?.systemPrompt ? { mode: role.systemPrompt, text: body } : undefined;
  return {
    name,
    task,
    assignment: () => (body && !systemPrompt ? `${body}\n\n${task}` : task),
    conversation: sessionMode === "fork" ? captureConversation(ctx) : undefined,
    standalone: sessionMode === "standalone",
    replica: false,
    workspace: request.worktree ?? "shared",
    cwd: cwd && existingFolder(cwd),
    autoExit: role?.autoExit ?? true,
    outlastsEscape: true,
    model: model === undefined ? undefined : findModel(ctx, model),
    thinking: request.thinking ?? role?.thinking,
    tools: toolPolicy(role, request.tools),
    skills: request.skills?.split(/[\s,]+/).filter(Boolean) ?? role?.skills,
    systemPrompt,
  };
}
