import type { ExtensionContext } from "@earendil-works/pi-coding-agent";
import type { Role } from "../../../engine/agent/roles/role.ts";
import { sessionRoles } from "../../../engine/agent/roles/role-plan.ts";
import { counted } from "../../../engine/text.ts";
import { profileOf } from "./profile.ts";
import { type Reply, reply } from "./reply.ts";
import { referenceTo } from "./routing.ts";
import type { Subagents } from "./subagents.ts";

function describeRole({
  name,
  source,
  provider,
  models,
  interactive,
  persistent,
  description,
}: Role): string {
  const traits = [...models, ...(persistent ? ["persistent"] : interactive ? ["interactive"] : [])];
  const origin = provider ? `${source}:${provider}` : source;
  return `- ${name} (${origin})${traits.length > 0 ? ` [${traits.join(", ")}]` : ""}${description ? `: ${description}` : ""}`;
}

/** The roles, what is wrong with those that cannot be used, and the live specialists. */
export async function listRoles(subagents: Subagents, _input: object, ctx: ExtensionContext): Promise<Reply> {
  const { listed, diagnostics } = sessionRoles(subagents.pi, ctx);
  const specialists = (await subagents.specialists()).map((child) => ({
    id: child.id,
    name: child.name,
    state: subagents.row(child.id)?.rest ?? "working",
    tasksCompleted: child.agent.reported ?? 0,
    model: referenceTo(child.agent),
    tools: profileOf(child).tools.only,
  }));
  const section = (title: string, lines: string[]): string[] =>
    lines.length > 0 ? [[title, ...lines].join("\n")] : [];
  const text = [
    ...(listed.length > 0
      ? section("Roles:", listed.map(describeRole))
      : ["No roles are installed. A subagent needs none."]),
    ...section(
      "Problems:",
      diagnostics.map(({ message }) => `- ${message}`),
    ),
    ...section(
      "Specialists:",
      specialists.map(
        ({ id, name, state, tasksCompleted, model, tools }) =>
          `- ${name} (id ${id}): ${state}, ${counted(tasksCompleted, "task")} done, on ${model}${tools ? `, with ${tools.join(", ")}` : ""}`,
      ),
    ),
  ];
  const agents = listed.map(({ name, description, source, provider, path }) => ({
    name,
    description,
    source,
    provider,
    path,
  }));
  return reply(text.join("\n\n"), { agents, diagnostics, specialists });
}
