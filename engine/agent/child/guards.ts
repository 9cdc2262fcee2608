// An inherited conversation names the parent's folder, so the copy will use its paths. These guards
// prevent accidents; they are no sandbox.
import { existsSync } from "node:fs";
import { homedir } from "node:os";
import { normalize } from "node:path";
import type { ExtensionAPI } from "@earendil-works/pi-coding-agent";
import type { Brief, Confinement } from "../brief.ts";
import { resolveAsPi } from "../invocation.ts";
import { isWithin, realPath } from "../real-path.ts";
import { permits } from "../tool-policy.ts";
import { commandsIn } from "./shell-commands.ts";

const FILE_TOOLS = new Set(["read", "write", "edit", "grep", "find", "ls"]);

const GIT_OPTION_WITH_VALUE = /^(-[cC]|--git-dir|--work-tree|--namespace)$/;

const GIT_REFUSALS = {
  push: "A copy may not run git push: its branch holds the original agent's uncommitted files. If something should be pushed, say so in your summary.",
  stash:
    "A copy may not run git stash: every checkout of this repository shares one stash. Use git diff, or copy the files aside.",
};

function gitRefusal([program, ...words]: readonly string[]): string | undefined {
  if (program !== "git") return undefined;
  while (words[0]?.startsWith("-")) words.splice(0, GIT_OPTION_WITH_VALUE.test(words[0]) ? 2 : 1);
  const [verb, first = ""] = words;
  if (verb !== "push" && verb !== "stash") return undefined;
  return verb === "stash" && /^(list|show)$/.test(first) ? undefined : GIT_REFUSALS[verb];
}

/** The path in the child's own checkout that stands for `path`, if `path` lies in an ancestor's. */
export function ownPath({ root, ancestors, exempt }: Confinement, path: string): string | undefined {
  // Checkouts may lie inside one another, so the innermost folder decides.
  const [folder] = [root, exempt, ...ancestors]
    .filter((f) => isWithin(f, path))
    .sort((a, b) => b.length - a.length);
  return folder === undefined || folder === root || folder === exempt
    ? undefined
    : root + path.slice(folder.length);
}

/** The first ancestor's checkout that a shell command names. */
function namedAncestor(confinement: Confinement, command: string): string | undefined {
  const text = command
    .replace(/["']|\\(?=[ ()&'])/g, "")
    .replace(/(?<![\w/])~(?=\/)|\$HOME\b|\$\{HOME\}/g, homedir);
  return confinement.ancestors.find((ancestor) => {
    for (let at = text.indexOf(ancestor); at !== -1; at = text.indexOf(ancestor, at + 1)) {
      const after = text.slice(at + ancestor.length);
      // A neighbour such as "app copy" only starts like the checkout "app".
      const spaced = /^ [^\s/;&|<>()]+/.exec(after)?.[0];
      if (/[\w.]/.test(text[at - 1] ?? "") || (spaced && existsSync(ancestor + spaced))) continue;
      if (ownPath(confinement, normalize(ancestor + /^[^\s;&|<>(),:`]*/.exec(after)?.[0]))) return true;
    }
    return false;
  });
}

/**
 * Only a leading `cd` is redirected. A path elsewhere may be text on its way into a file, where the copy's
 * own path would be wrong after the join, so such a command is refused instead.
 */
export function guardCommand(
  guards: Brief["guards"],
  command: string,
): { command: string; refusal?: string } {
  const shared = guards.git && commandsIn(command).map(gitRefusal).find(Boolean);
  if (shared) return { command, refusal: shared };
  const { confinement } = guards;
  if (!confinement) return { command };
  const redirected = command.replace(
    /^(\s*cd\s+)(?:"(\/[^"$`\\]*)"|'(\/[^']*)'|([~/][^\s;&|"'$`\\*?]*))(?=[\s;&|]|$)/,
    (whole, cd, double, single, bare) => {
      const own = ownPath(confinement, resolveAsPi(double ?? single ?? bare, "/"));
      return own ? `${cd}'${own.replaceAll("'", "'\\''")}'` : whole;
    },
  );
  const ancestor = namedAncestor(confinement, redirected);
  if (!ancestor) return { command: redirected };
  const refusal = `Nothing was run: ${ancestor} is another agent's folder. Yours is ${confinement.root}. Use that path or a relative one.`;
  return { command, refusal };
}

export function guardTools(pi: ExtensionAPI, guards: Brief["guards"]): void {
  pi.on("tool_call", (event, ctx) => {
    if (guards.tools && !permits(guards.tools, event.toolName))
      return { block: true, reason: `This agent may not use ${event.toolName}.` };
    const input = event.input as { path?: unknown; command?: unknown };
    if (guards.confinement && FILE_TOOLS.has(event.toolName) && typeof input.path === "string") {
      const path = resolveAsPi(input.path, ctx.cwd);
      // Once as written and once through symlinks, which may lead from either checkout into the other.
      const direct = ownPath(guards.confinement, path);
      input.path = ownPath(guards.confinement, realPath(direct ?? path)) ?? direct ?? input.path;
    }
    // Other extensions' terminals take a `command` too.
    if (typeof input.command !== "string") return undefined;
    const { command, refusal } = guardCommand(guards, input.command);
    input.command = command;
    return refusal ? { block: true, reason: refusal } : undefined;
  });
}
