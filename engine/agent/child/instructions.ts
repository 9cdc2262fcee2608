// A role's system prompt and skills. Both come from the brief, so neither shows in the process list.
import { readFileSync } from "node:fs";
import { dirname } from "node:path";
import type { ExtensionAPI } from "@earendil-works/pi-coding-agent";
import type { Brief } from "../brief.ts";

export function shapePrompt(pi: ExtensionAPI, { mode, text }: NonNullable<Brief["systemPrompt"]>): void {
  pi.on("before_agent_start", ({ systemPromptOptions: options }) => {
    if (mode === "replace") options.customPrompt = text;
    else options.appendSystemPrompt = [options.appendSystemPrompt, text].filter(Boolean).join("\n\n");
  });
}

/** Pi expands only one skill in a message, so each is quoted here in the form that Pi gives it. */
function quoteSkill(pi: ExtensionAPI, name: string): string {
  const path = pi.getCommands().find((command) => command.name === `skill:${name}`)?.sourceInfo.path;
  if (!path) return `The skill "${name}" was asked for but is not installed. Say so in your answer.`;
  const body = readFileSync(path, "utf8").replace(/^\uFEFF?---\r?\n.*?\n---/s, "");
  return `<skill name="${name}" location="${path}">\nReferences are relative to ${dirname(path)}.\n\n${body.trim()}\n</skill>`;
}

export function firstMessage(pi: ExtensionAPI, { skills, assignment }: Brief): string {
  return [...skills.map((name) => quoteSkill(pi, name)), assignment].join("\n\n");
}
