// The models that `task:<category>` stands for: the request to choose them, and the write that saves them.
import { createHash } from "node:crypto";
import { existsSync, mkdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { dirname } from "node:path";
import type { ExtensionContext } from "@earendil-works/pi-coding-agent";
import * as Schema from "effect/Schema";
import type { ModelChoice } from "../../../engine/agent/brief.ts";
import { Fault, hasCode } from "../../../engine/fault.ts";
import { decodeConfig } from "../../../engine/settings/config-file.ts";
import { parseJsonc } from "../../../engine/settings/jsonc.ts";
import { replaceFile, withValue } from "../../../engine/settings/save.ts";
import { ConfigFile, configPath, loadConfig, Tasks, TasksMeta } from "./config.ts";
import { CATEGORIES } from "./declarations.ts";
import { findModels } from "./routing.ts";

const Request = Schema.Struct({
  tasks: Tasks,
  tasksMeta: TasksMeta,
  expectedConfigRevision: Schema.optionalKey(
    Schema.String.check(Schema.isPattern(/^(missing|sha256:[0-9a-f]{64})$/)),
  ),
});

const Anything = Schema.Record(Schema.String, Schema.Unknown);
/** Wrong tasks may be replaced, but only inside an object. */
const Editable = Schema.StructWithRest(Schema.Struct({ models: Schema.optionalKey(Anything) }), [Anything]);

export interface Saved extends Pick<typeof Request.Type, "tasks" | "tasksMeta"> {
  readonly configPath: string;
  readonly missingCategories: readonly string[];
  readonly configRevision: string;
}

function bytesOf(file: string): Buffer | undefined {
  return existsSync(file) ? readFileSync(file) : undefined;
}

function revisionOf(content: Buffer | string | undefined): string {
  return content === undefined ? "missing" : `sha256:${createHash("sha256").update(content).digest("hex")}`;
}

/** The lock file is the one that pi-herdr-agents takes. Nobody breaks it, since two that did could both write. */
function whileLocked<Value>(file: string, work: () => Value): Value {
  const lock = `${file}.lock`;
  mkdirSync(dirname(file), { recursive: true });
  try {
    writeFileSync(lock, JSON.stringify({ pid: process.pid }), { flag: "wx" });
  } catch (error) {
    if (!hasCode(error, "EEXIST")) throw error;
    throw new Fault(
      "busy",
      `Task model config writer busy: ${lock} is held by ${String(bytesOf(lock) ?? "").trim() || "another process"}. Nothing was saved. If that process has gone, remove the file.`,
    );
  }
  try {
    return work();
  } finally {
    rmSync(lock, { force: true });
  }
}

/** Replaces `models.tasks` and `models.tasksMeta` in one step, and keeps the rest of the file as it is. */
export function writeTaskModels(
  input: unknown,
  usable: readonly ModelChoice[],
  file: string = configPath(),
): Saved {
  const { tasks, tasksMeta, expectedConfigRevision } = decodeConfig(Request, "Nothing was saved", input);
  const missingCategories = CATEGORIES.filter((category) => !tasks[category]);
  if (missingCategories.length === CATEGORIES.length)
    throw new Fault("invalid", '"tasks" is empty. Give at least one category.');
  for (const category of CATEGORIES) findModels(tasks[category] ?? [], usable, `tasks.${category}`);
  return whileLocked(file, () => {
    const bytes = bytesOf(file);
    if (expectedConfigRevision !== undefined && expectedConfigRevision !== revisionOf(bytes)) {
      throw new Fault(
        "busy",
        `Stale task model config revision: ${file} has changed, and was not replaced. Read it again and make a new proposal.`,
      );
    }
    let text = new TextDecoder().decode(bytes) || "{}\n";
    decodeConfig(Editable, file, parseJsonc(file, text));
    text = withValue(file, text, ["models", "tasksMeta"], tasksMeta);
    text = withValue(file, text, ["models", "tasks"], tasks);
    decodeConfig(ConfigFile, file, parseJsonc(file, text));
    replaceFile(file, text);
    return { tasks, tasksMeta, configPath: file, missingCategories, configRevision: revisionOf(text) };
  });
}

/** What /subagents-init asks of the model. */
export function initPrompt(ctx: ExtensionContext, preferences: string): string {
  const file = configPath();
  const revision = revisionOf(bytesOf(file));
  const models = ctx.modelRegistry
    .getAvailable()
    .map(
      ({ provider, id, reasoning, contextWindow, cost, input }) =>
        `${provider}/${id} | ${reasoning ? "yes" : "no"} | ${contextWindow} | ${input.join(", ")} | ${cost.input} | ${cost.output}`,
    );
  if (models.length === 0)
    throw new Fault("missing", "Pi has no key or login for any model. Use /login first.");
  return [
    `Choose the models that subagents use for each of these kinds of task: ${CATEGORIES.join(", ")}. Give each a short list, best first; later ones are fallbacks, so prefer another provider for them. Use fast, cheap models for recon and docs, and the strongest for architecture and review.`,
    ...(preferences ? [`My preferences: ${preferences}`] : []),
    `Only these can be used. A price of 0 may mean a subscription, or that it is unknown.\n\nmodel | reasons | context | input | $ per million in | $ per million out\n${models.join("\n")}`,
    `Saved now: ${JSON.stringify(loadConfig(file).models.tasks ?? {})}`,
    `Save all the categories with one call of subagents_write_task_models. Pass expectedConfigRevision "${revision}" and generatedAt "${new Date().toISOString()}". The method is "research" only if you consult sources now, and otherwise "registry-only". If the revision is stale, stop and tell me. Afterwards, show each category before and after, from what the tool says it saved, and explain any change or gap.`,
  ].join("\n\n");
}
