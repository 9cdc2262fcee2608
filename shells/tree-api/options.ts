// Checks what a consumer gives, which may come from plain JavaScript, before anything is created.
import type { ExtensionAPI, ExtensionContext } from "@earendil-works/pi-coding-agent";
import { assignmentFor } from "../../engine/agent/assignment.ts";
import { captureConversation } from "../../engine/agent/conversation.ts";
import type { ChildPlan } from "../../engine/agent/plan.ts";
import { findRole } from "../../engine/agent/roles/catalog.ts";
import { findModel, planForRole, sessionRoles } from "../../engine/agent/roles/role-plan.ts";
import { toolPolicy } from "../../engine/agent/roles/role.ts";
import { Fault, toFault } from "../../engine/fault.ts";
import { checkName } from "../../engine/replica/name.ts";
import type { LaunchChildOptions, LaunchReplicaOptions } from "./api.ts";
import { SubagentTreeValidationError } from "./errors.ts";

const MAX_METADATA_BYTES = 64 * 1024;

/** Pi's `--tools` would read anything else as a list, a pattern or a change to its defaults. */
const TOOL_NAME = /^[^\s,*+-][^\s,*]*$/;

export type LaunchOptions = LaunchChildOptions | LaunchReplicaOptions;

/** Builds the plan. What it throws is a failed launch, not a wrong option. */
export type Planner = () => ChildPlan;

function refuse(message: string): never {
  throw new SubagentTreeValidationError(message);
}

function isText(value: unknown): value is string {
  return typeof value === "string" && value.trim() !== "";
}

/** A copy of the metadata as JSON holds it. */
export function checkMetadata(value: unknown = null): unknown {
  let json: string | undefined;
  try {
    json = JSON.stringify(value);
  } catch (error) {
    refuse(`The metadata must be JSON-compatible: ${toFault(error).message}`);
  }
  if (json === undefined) refuse(`The metadata must be JSON-compatible, and a ${typeof value} is not.`);
  const bytes = Buffer.byteLength(json);
  if (bytes > MAX_METADATA_BYTES)
    refuse(`The metadata takes ${bytes} bytes as JSON, and the limit is 64 KiB.`);
  return JSON.parse(json);
}

export function sessionFileOf(ctx: ExtensionContext): string {
  return (
    ctx.sessionManager.getSessionFile() ??
    refuse("A tree needs a session file. Start Pi without --no-session.")
  );
}

function replicaPlanner(ctx: ExtensionContext, options: LaunchReplicaOptions): Planner {
  const { name, task } = options;
  checkName(name);
  for (const key of ["tools", "agent", "skills", "cwd", "worktree"] as const) {
    if ((options as Partial<LaunchChildOptions>)[key] !== undefined)
      refuse(`A replica is a copy of its parent, so it takes no "${key}".`);
  }
  return () => ({
    name,
    task,
    assignment: (child) => assignmentFor(child, task),
    conversation: captureConversation(ctx),
    replica: true,
    workspace: "worktree",
    autoExit: true,
  });
}

function childPlanner(pi: ExtensionAPI, ctx: ExtensionContext, options: LaunchChildOptions): Planner {
  const { name, task, agent, skills, cwd, worktree } = options;
  if (!Array.isArray(options.tools) || options.tools.length === 0)
    refuse('A child needs "tools": an array of at least one tool\'s name.');
  const requested = options.tools.map((tool) =>
    isText(tool) && TOOL_NAME.test(tool.trim())
      ? tool.trim()
      : refuse(`${JSON.stringify(tool)} in "tools" is not one tool's exact name.`),
  );
  for (const [key, value] of Object.entries({ agent, skills, cwd, base: worktree?.base })) {
    if (typeof (value ?? "") !== "string") refuse(`"${key}" must be a string.`);
  }
  if (worktree && !isText(worktree.branch)) refuse('A worktree needs a "branch".');
  const role = agent ? findRole(sessionRoles(pi, ctx), agent) : undefined;
  const tools = toolPolicy(role, requested).only ?? [];
  if (tools.length === 0) refuse(`The role "${agent}" allows none of the tools ${requested.join(", ")}.`);
  if (role?.models[0]) findModel(ctx, role.models[0]);
  return () => ({
    ...planForRole(ctx, { name, task, role, tools, skills, cwd, worktree }),
    // Whatever its role says, a node's result is its first settled answer.
    autoExit: true,
    // The caller may itself have been started with other tools than it gives its children.
    flags: ["--tools", tools.join(",")],
    pane: { keep: worktree ? "always" : "on-failure" },
    env: { PI_SUBAGENT_AGENT: agent },
  });
}

export function checkLaunch(pi: ExtensionAPI, ctx: ExtensionContext, options: LaunchOptions): Planner {
  if (!isText(options.name) || !isText(options.task)) refuse('A child needs a "name" and a "task".');
  if (!ctx.model) refuse("No model is selected. Choose one with /model.");
  try {
    if ("replica" in options && options.replica) return replicaPlanner(ctx, options);
    return childPlanner(pi, ctx, options as LaunchChildOptions);
  } catch (error) {
    if (error instanceof Fault) refuse(error.message);
    throw error;
  }
}
