import { permits, type ToolPolicy } from "../tool-policy.ts";

export const THINKING_LEVELS = ["off", "minimal", "low", "medium", "high", "xhigh", "max"] as const;
export const SESSION_MODES = ["standalone", "lineage-only", "fork"] as const;
export const PROMPT_MODES = ["append", "replace"] as const;

/** The tools that start or control other agents. */
const SPAWNING_TOOLS = [
  "replicate",
  "subagent",
  "subagent_interrupt",
  "subagent_cancel",
  "subagent_resume",
  "subagent_send",
  "subagent_stop",
  "subagents_list",
];

/** What a role file says, with defaults filled in. */
export interface RoleDefinition {
  readonly name: string;
  readonly description: string | undefined;
  readonly body: string;
  /** `provider/model-id`s to try in order. Empty when the role names none. */
  readonly models: readonly string[];
  readonly thinking: (typeof THINKING_LEVELS)[number] | undefined;
  /** The only tools allowed. Undefined allows every tool. */
  readonly tools: readonly string[] | undefined;
  readonly denyTools: readonly string[];
  readonly spawning: boolean;
  readonly skills: readonly string[];
  readonly autoExit: boolean;
  readonly interactive: boolean;
  readonly persistent: boolean;
  readonly sessionMode: (typeof SESSION_MODES)[number];
  /** What the body does to the system prompt. When undefined, the body joins the task instead. */
  readonly systemPrompt: (typeof PROMPT_MODES)[number] | undefined;
  /** Absolute. */
  readonly cwd: string | undefined;
  /** Left out of listings, but still launchable. */
  readonly hidden: boolean;
}

/** Where a role comes from. `provider` is a role pack's package name. */
export interface RoleOrigin {
  readonly source: "project" | "global" | "package";
  readonly path: string;
  readonly provider?: string | undefined;
  readonly providerVersion?: string | undefined;
}

export interface Role extends RoleDefinition, RoleOrigin {}

export interface RoleDiagnostic {
  readonly code:
    | "invalid-role-pack-path"
    | "missing-role-pack-path"
    | "invalid-role-pack-file"
    | "unreadable-role-pack-path"
    | "role-pack-discovery-failed"
    | "unreadable-role-definition"
    | "invalid-role-definition"
    | "role-name-mismatch"
    | "missing-role-description"
    | "duplicate-package-role"
    | "external-cli-unsupported"
    | "ignored-role-value";
  /** Names the file and the cause. */
  readonly message: string;
  readonly path?: string | undefined;
  readonly agentName?: string | undefined;
  readonly provider?: string | undefined;
}

/** The tools that a child in this role may have, out of those that its launch asks for, if it asks. */
export function toolPolicy(role: RoleDefinition | undefined, requested?: readonly string[]): ToolPolicy {
  const deny = [...(role?.denyTools ?? []), ...(role?.spawning === false ? SPAWNING_TOOLS : [])];
  const only = (requested ?? role?.tools)?.filter((tool) => permits({ only: role?.tools, deny }, tool));
  return { only, deny };
}
