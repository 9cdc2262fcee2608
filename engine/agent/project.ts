// What a child needs to know of the project's own Pi resources.
import { existsSync, readdirSync, statSync } from "node:fs";
import { homedir } from "node:os";
import { dirname, join } from "node:path";
import type { ExtensionAPI, ExtensionContext } from "@earendil-works/pi-coding-agent";
import { parseJsonc, readText } from "../settings/jsonc.ts";
import { isWithin, realPath } from "./real-path.ts";

/** What makes Pi ask whether it may trust a project. One missing from this list only narrows a child's trust. */
const RESOURCES = [
  "settings.json",
  "mcp.json",
  "extensions",
  "skills",
  "prompts",
  "themes",
  "SYSTEM.md",
  "APPEND_SYSTEM.md",
];

function sharedSkillFolders(folder: string): string[] {
  const above = dirname(folder) === folder ? [] : sharedSkillFolders(dirname(folder));
  return folder === homedir() ? above : [join(folder, ".agents/skills"), ...above];
}

/**
 * Whether the user approved this project. Pi also calls a project trusted when it had nothing to approve,
 * so ask as the session starts, before the model can have added anything, or give a time before that.
 */
export function isApproved(ctx: ExtensionContext, madeBefore = Infinity): boolean {
  if (!ctx.isProjectTrusted()) return false;
  const resources = [...RESOURCES.map((name) => join(ctx.cwd, ".pi", name)), ...sharedSkillFolders(ctx.cwd)];
  return resources.filter(existsSync).some((path) => {
    const { birthtimeMs, ctimeMs } = statSync(path);
    return (birthtimeMs || ctimeMs) < madeBefore;
  });
}

/** The decision that the user has saved in Pi for a real path, or for its nearest ancestor. */
export function savedTrust(agentDir: string, path: string): boolean | undefined {
  const file = join(agentDir, "trust.json");
  const saved = parseJsonc(file, readText(file)) as Record<string, boolean | null>;
  const nearest = (folder: string): boolean | undefined =>
    saved[folder] ?? (dirname(folder) === folder ? undefined : nearest(dirname(folder)));
  return nearest(path);
}

export function extensionsFolder(cwd: string): string {
  return join(cwd, ".pi/extensions");
}

/** The parent's project extensions that Git ignores, and that the child's checkout therefore lacks. */
export function extensionsLeftBehind(parentCwd: string, cwd: string): string[] {
  const folder = extensionsFolder(parentCwd);
  const isExtension = (name: string): boolean =>
    /\.[jt]s$/.test(name) ||
    ["index.ts", "index.js", "package.json"].some((file) => existsSync(join(folder, name, file)));
  return (existsSync(folder) ? readdirSync(folder) : [])
    .filter(
      (name) => !name.startsWith(".") && isExtension(name) && !existsSync(join(extensionsFolder(cwd), name)),
    )
    .map((name) => join(folder, name));
}

/** The extensions that the project's settings loaded, as far as their tools and commands show. */
export function packagedExtensions(pi: ExtensionAPI): string[] {
  const sources = [
    ...pi.getAllTools(),
    ...pi.getCommands().filter(({ source }) => source === "extension"),
  ].map(({ sourceInfo }) => sourceInfo);
  return [
    ...new Set(
      sources
        .filter(({ scope, origin }) => scope === "project" && origin === "package")
        .map(({ path }) => path),
    ),
  ];
}

/** Those that a child would not find: Git ignores the settings, or they name a package by a path that leaves the checkout. */
export function packagesLeftBehind(extensions: readonly string[], parentRoot: string, cwd: string): string[] {
  const hasSettings = existsSync(join(cwd, ".pi/settings.json"));
  return extensions.filter((path) => !hasSettings || !isWithin(parentRoot, realPath(path)));
}
