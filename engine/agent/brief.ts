// What a child is told, and how the extensions in its process learn that they are in one.
import type { ExtensionAPI } from "@earendil-works/pi-coding-agent";
import type { Ending } from "../lineage/agent-run.ts";
import type { Settings } from "../settings/settings.ts";
import type { Boundary } from "./conversation.ts";
import type { Flag } from "./invocation.ts";
import type { ToolPolicy } from "./tool-policy.ts";

/** Holds the child's id. Every process that the child starts inherits it, and can be found by it. */
export const CHILD_VARIABLE = "REPLICATE_CHILD";
/** The state folder, for the child alone. */
export const HOME_VARIABLE = "REPLICATE_CHILD_HOME";
/** The parent's `--api-key`, for the child alone. */
export const KEY_VARIABLE = "REPLICATE_CHILD_KEY";

/** The child's only command-line prompt. The assignment itself stays out of the process list. */
export const CHILD_COMMAND = "replicate-child";

export type Thinking = ReturnType<ExtensionAPI["getThinkingLevel"]>;

export interface ModelChoice {
  readonly provider: string;
  readonly model: string;
}

/** Paths in any of `ancestors` stand for the same paths in `root`. */
export interface Confinement {
  readonly root: string;
  readonly ancestors: readonly string[];
  /** The state folder, which may lie inside an ancestor and is no part of it. */
  readonly exempt: string;
}

/** It is written to a file, so it holds no credential and no environment value. */
export interface Brief {
  readonly id: string;
  readonly parent: string | undefined;
  readonly root: string;
  readonly depth: number;
  /** The shell that launched it. */
  readonly consumer: string;
  readonly boundary: Boundary;
  /** The first user message. */
  readonly assignment: string;
  readonly skills: readonly string[];
  readonly systemPrompt: { readonly mode: "append" | "replace"; readonly text: string } | undefined;
  /** The tools that it starts with. Undefined leaves Pi's choice, less what the guards deny. */
  readonly tools: readonly string[] | undefined;
  /** What its launch added to the root's command line and environment. */
  readonly added: { readonly flags: readonly Flag[]; readonly variables: readonly string[] };
  /** For a child whose requests repeat its parent's prefix. */
  readonly pin: { readonly forcedPrompt: string | undefined; readonly cacheKey: string } | undefined;
  /** `git` refuses `git push` and `git stash`. */
  readonly guards: {
    readonly confinement: Confinement | undefined;
    readonly git: boolean;
    readonly tools?: ToolPolicy | undefined;
  };
  readonly autoExit: boolean;
  readonly outlastsEscape: boolean;
  readonly persistent: boolean;
  /** The models that take over, in order, when one fails. */
  readonly fallbacks: { readonly models: readonly ModelChoice[]; readonly thinking: Thinking };
  /** The root's, so that no child can loosen its own limits. */
  readonly settings: Settings;
}

/** The ending, or the result of one task, as the child writes it. The answer may be long, and stays out of the store. */
export interface FullEnding extends Ending {
  readonly answer?: string | undefined;
  readonly answerEntry?: string | undefined;
  /** What it needs from its parent before it can go on. */
  readonly question?: string | undefined;
  /** The models that failed and were replaced, in order, and the one that replaced the last. */
  readonly fellBack?:
    | {
        readonly failures: readonly (ModelChoice & { readonly error: string })[];
        readonly model: ModelChoice;
      }
    | undefined;
}

/** What other bundles in a child's process may see of it. */
export interface ThisChild {
  readonly brief: Brief;
  readonly apiKey: { readonly provider: string; readonly key: string } | undefined;
  /** Whether it ends with its next final answer. Otherwise it waits for more messages. */
  autoExit: boolean;
  /** Once set, its task ends with its present run, and this goes to its parent. */
  question: string | undefined;
}

const SLOT = Symbol.for("pi-replicate:child:v1");
const slots = globalThis as { [SLOT]?: ThisChild };

/** Defined only in the launched process: a Pi that merely inherits its environment is no child. */
export function thisChild(): ThisChild | undefined {
  return slots[SLOT];
}

export function becomeChild(child: ThisChild): void {
  slots[SLOT] = child;
}
