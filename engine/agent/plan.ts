// What a launch starts from. It is captured in one step, before anything asynchronous can change it.
import type { ExtensionAPI, ExtensionContext } from "@earendil-works/pi-coding-agent";
import { Fault } from "../fault.ts";
import type { Environment, Launch } from "../hosts/host.ts";
import type { AgentRun } from "../lineage/agent-run.ts";
import type { Child } from "../lineage/child.ts";
import { foldersOf } from "../settings/files.ts";
import { loadSettings, type Settings } from "../settings/settings.ts";
import { type Brief, type ModelChoice, type Thinking, type ThisChild, thisChild } from "./brief.ts";
import type { Conversation } from "./conversation.ts";
import { type Invocation, thisInvocation } from "./invocation.ts";
import { packagedExtensions } from "./project.ts";
import type { ToolPolicy } from "./tool-policy.ts";

/** How one child differs from another. What is left out comes from the parent. */
export interface ChildPlan {
  /** From `newChildId`, for a shell that must name the child before it is launched. */
  readonly id?: string;
  /** Whose result it is, for a consumer that outlives sessions. By default, the session's id. */
  readonly owner?: string;
  readonly name: string;
  readonly task: string;
  /** The first message, composed once the child has its folder. */
  assignment(child: Child): string;
  /** Without one, the child starts afresh. */
  readonly conversation: Conversation | undefined;
  /** Its session does not name the parent's. */
  readonly standalone?: boolean;
  /** A replica keeps its parent's system prompt byte for byte, and may neither push nor stash. */
  readonly replica: boolean;
  /** A branch asks for a managed worktree, at `base` or the committed HEAD. */
  readonly workspace: "worktree" | "shared" | { readonly branch: string; readonly base?: string | undefined };
  /** Absolute. Where it works, or the repository that its worktree comes from. */
  readonly cwd?: string;
  /** Whether it ends with its first final answer. */
  readonly autoExit: boolean;
  /** In a pane, Escape leaves it waiting for the user instead of ending it. */
  readonly outlastsEscape?: boolean;
  /** It reports each task and waits for the next, until it is told to finish. `autoExit` is then ignored. */
  readonly persistent?: boolean;
  /** The shell's own small JSON value, kept in the record. */
  readonly data?: unknown;
  readonly pane?: Pick<Launch, "layout" | "focus"> & { readonly keep?: AgentRun["keepPane"] };
  readonly toolCallId?: string;
  readonly model?: ModelChoice;
  /** When a model fails after Pi's retries, the next of these carries on in the same session. */
  readonly fallbacks?: readonly ModelChoice[];
  readonly thinking?: Thinking;
  /** Without `only`, a replica starts with its parent's active tools, and any other child with Pi's usual ones. */
  readonly tools?: ToolPolicy;
  /** The names of skills whose text goes before the assignment. */
  readonly skills?: readonly string[];
  readonly systemPrompt?: Brief["systemPrompt"];
  /** Absolute paths. Like `flags`, they pass on to the child's replicas but not to its other children. */
  readonly extensions?: readonly string[];
  /** More of Pi's flags. Other users can see them. */
  readonly flags?: readonly string[];
  /** None of the child's own children inherits these. */
  readonly env?: Environment;
}

export interface Parent {
  readonly session: string;
  readonly sessionFile: string | undefined;
  readonly name: string | undefined;
  readonly cwd: string;
  readonly model: ModelChoice;
  readonly thinking: Thinking;
  readonly tools: readonly string[];
  /** Whether the user approved the project. */
  readonly approved: boolean;
  readonly packagedExtensions: readonly string[];
  readonly interactive: boolean;
  readonly invocation: Invocation;
  readonly apiKey: ThisChild["apiKey"];
  readonly env: Environment;
  readonly settings: Settings;
  /** Set if the parent is itself a child. */
  readonly self: ThisChild | undefined;
}

/** The settings in force for this session's children. Throws a Fault that names a wrong key. */
export function settingsOf(ctx: ExtensionContext): Settings {
  return thisChild()?.brief.settings ?? loadSettings({ env: process.env, ...foldersOf(ctx) });
}

/** `--api-key` belongs to the provider that Pi started with, which need not be the present one. */
function commandLineKey(ctx: ExtensionContext, key: string | undefined): Parent["apiKey"] {
  if (!key) return undefined;
  const registry = ctx.modelRegistry;
  const providers = new Set(registry.getAvailable().map((model) => model.provider));
  const provider = [...providers].find((name) => registry.getProviderAuthStatus(name).source === "runtime");
  return provider ? { provider, key } : undefined;
}

export function captureParent(pi: ExtensionAPI, ctx: ExtensionContext, approved: boolean): Parent {
  if (!ctx.model) throw new Fault("invalid", "No model is selected. Choose one with /model.");
  const self = thisChild();
  const invocation = thisInvocation();
  return {
    session: ctx.sessionManager.getSessionId(),
    sessionFile: ctx.sessionManager.getSessionFile(),
    // A child's session is named by its whole title.
    name: self ? pi.getSessionName()?.split(" ← ")[0] : pi.getSessionName(),
    cwd: ctx.cwd,
    model: { provider: ctx.model.provider, model: ctx.model.id },
    thinking: pi.getThinkingLevel(),
    tools: pi.getActiveTools(),
    approved,
    packagedExtensions: packagedExtensions(pi),
    interactive: ctx.mode === "tui",
    invocation,
    apiKey: self?.apiKey ?? commandLineKey(ctx, invocation.apiKey),
    env: { ...process.env },
    settings: settingsOf(ctx),
    self,
  };
}
