// Which models a subagent tries, in order.
import type { ExtensionContext } from "@earendil-works/pi-coding-agent";
import type { ModelChoice } from "../../../engine/agent/brief.ts";
import type { Role } from "../../../engine/agent/roles/role.ts";
import { Fault } from "../../../engine/fault.ts";
import type { Config } from "./config.ts";
import { CATEGORIES } from "./declarations.ts";

const MAX_SUGGESTED = 30;

export function referenceTo({ provider, model }: ModelChoice): string {
  return `${provider}/${model}`;
}

/** The models that Pi has a key or login for. */
export function usableModels(ctx: ExtensionContext): ModelChoice[] {
  return ctx.modelRegistry.getAvailable().map(({ provider, id }) => ({ provider, model: id }));
}

export function commaList(text: string | undefined): string[] {
  return [...new Set(text?.split(",").map((item) => item.trim()))].filter(Boolean);
}

/** The models that `references` name, or a Fault for the first that cannot be used. */
export function findModels(
  references: readonly string[],
  usable: readonly ModelChoice[],
  source: string,
): ModelChoice[] {
  return references.map((reference) => {
    const found = usable.find((model) => referenceTo(model) === reference);
    if (found) return found;
    const names = usable.map(referenceTo);
    const alike = names.filter((name) => name.toLowerCase().includes(reference.toLowerCase()));
    const offered = (alike.length > 0 ? alike : names).slice(0, MAX_SUGGESTED).join(", ");
    throw new Fault(
      "invalid",
      `${source} names ${JSON.stringify(reference)}, which is no model that Pi has a key or login for. Give an exact provider/model-id, such as: ${offered}.`,
    );
  });
}

/** A saved list may outlive a login, so its unusable models are passed over. */
function modelsForTask(
  name: string,
  { tasks }: Config["models"],
  usable: readonly ModelChoice[],
): ModelChoice[] {
  const category = CATEGORIES.find((each) => each === name.toLowerCase());
  if (!category) {
    throw new Fault(
      "invalid",
      `"task:${name}" is no category. Use one of these, alone: ${CATEGORIES.join(", ")}.`,
    );
  }
  const saved = tasks?.[category] ?? [];
  const found = saved.flatMap((reference) => usable.filter((model) => referenceTo(model) === reference));
  if (found.length > 0) return found;
  const cause =
    saved.length > 0 ? `Pi has no key or login for any of ${saved.join(", ")}` : "No models are saved";
  throw new Fault(
    "missing",
    `${cause} under models.tasks.${category}. Name a model, or have the user run /subagents-init.`,
  );
}

/** The argument, then the role, its setting and the default. An empty list stands for the parent's model. */
export function routeModels(
  argument: string | undefined,
  role: Pick<Role, "name" | "models"> | undefined,
  models: Config["models"],
  usable: readonly ModelChoice[],
): ModelChoice[] {
  const task = /^\s*task:(.*)$/is.exec(argument ?? "")?.[1];
  if (task !== undefined) return modelsForTask(task.trim(), models, usable);
  const sources: [string, readonly string[]][] = [
    ["The model argument", commaList(argument)],
    [`The role "${role?.name}"`, role?.models ?? []],
    [
      `models.agents.${role?.name}`,
      commaList(role && new Map(Object.entries(models.agents ?? {})).get(role.name)),
    ],
    ["models.default", commaList(models.default)],
  ];
  const [source = "", references = []] = sources.find(([, list]) => list.length > 0) ?? [];
  return findModels(references, usable, source);
}
