// What a launch starts from. It is captured in one step, before anything asynchronous can change it.
import type { ExtensionAPI, ExtensionContext } from "@earendil-works/pi-coding-agent";
import { Fault } from "../fault.ts";
import type { Environment } from "../hosts/host.ts";
import type { Child } from "../lineage/child.ts";
import { defaultAgentDir } from "../settings/files.ts";
import { loadSettings, type Settings } from "../settings/settings.ts";
import { type ThisChild, thisChild } from "./brief.ts";
import type { Conversation } from "./conversation.ts";
import { type Invocation, thisInvocation } from "./invocation.ts";
import { packagedExtensions } from "./project.ts";

type Thinking = ReturnType<ExtensionAPI["getThinkingLevel"]>;

interface ModelChoice {
  readonly provider: string;
  readonly model: string;
}

/** How one child differs from another. What is left out comes from the parent. */
export interface ChildPlan {
  readonly name: string;
  readonly task: string;
  /** The first message, composed once the child has its folder. */
  assignment(child: Child): string;
  /** Without one, the child starts afresh. */
  readonly conversation: Conversation | undefined;
  /** A replica keeps its parent's system prompt byte for byte, and may neither push nor stash. */
  readonly replica: boolean;
  readonly workspace: "worktree" | "shared";
  /** Whether it ends with its first final answer. */
  readonly autoExit: boolean;
  readonly toolCallId?: string;
  readonly model?: ModelChoice;
  readonly thinking?: Thinking;
  readonly tools?: readonly string[];
  /** Absolute paths. */
  readonly extensions?: readonly string[];
  /** More of Pi's flags, such as `--skill` or `--append-system-prompt`. Other users can see them. */
  readonly flags?: readonly string[];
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
  const { env } = process;
  const projectDir = ctx.isProjectTrusted() ? ctx.cwd : undefined;
  return thisChild()?.brief.settings ?? loadSettings({ env, agentDir: defaultAgentDir(env), projectDir });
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
