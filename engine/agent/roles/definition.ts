import { readFileSync, statSync } from "node:fs";
import { basename, resolve } from "node:path";
import { expandHome } from "../../settings/files.ts";
import { type Frontmatter, readFields, splitFrontmatter } from "./frontmatter.ts";
import {
  PROMPT_MODES,
  type Role,
  type RoleDefinition,
  type RoleDiagnostic,
  type RoleOrigin,
  SESSION_MODES,
  THINKING_LEVELS,
} from "./role.ts";

const MAX_BYTES = 1 << 20;
const MAX_HEADER_LENGTH = 16_000;
const TOOL_NAME = /^[\w.:/@-]+$/;
const BOOLEANS = ["true", "false", "yes", "no"] as const;
const RESTRICTIONS = ["tools", "deny-tools", "spawning"];
/** A line that sets out to restrict the role, however it is indented or spelled. */
const RESTRICTION_LIKE =
  /^[\s"'-]*((?:(?:allow|disallow|deny|denied|exclude)[a-z]*[-_ ]?)?tools?|spawn(?:ing)?)["'\s]*[:=]/i;

/** One file: a role, or the reason why the names that it may have meant cannot be launched. */
export type Reading =
  | { readonly role: Role; readonly warnings: readonly RoleDiagnostic[] }
  | { readonly names: readonly string[]; readonly rejection: RoleDiagnostic };

class Rejection extends Error {
  readonly code: RoleDiagnostic["code"];

  constructor(code: RoleDiagnostic["code"], message: string) {
    super(message);
    this.code = code;
  }
}

/** A restriction that YAML would pass over, as prose or under another key, must not leave the role unrestricted. */
function checkRestrictions({ header, firstLine }: Frontmatter, fields: Map<unknown, unknown>): void {
  const unseen = new Set(RESTRICTIONS.filter((key) => fields.has(key)));
  for (const [index, line] of header.split("\n").entries()) {
    const key = RESTRICTION_LIKE.exec(line)?.[1];
    if (key && !unseen.delete(key)) {
      const advice = `Write each of ${RESTRICTIONS.join(", ")} once, exactly so, and not indented`;
      throw new Error(
        `line ${firstLine + index}: "${key}" looks like a restriction, but would not apply. ${advice}`,
      );
    }
  }
}

function define(
  fields: Map<unknown, unknown>,
  stem: string,
  body: string,
  agentDir: string,
  warn: (problem: string) => void,
): RoleDefinition {
  const refuse = (problem: string): never => {
    throw new Error(problem);
  };

  function text(key: string): string | undefined {
    const value = fields.get(key) ?? "";
    return typeof value === "string" ? value.trim() || undefined : refuse(`"${key}" must be text`);
  }

  function list(key: string): string[] {
    const items = [fields.get(key) ?? []].flat();
    if (!items.every((item) => typeof item === "string")) return refuse(`"${key}" must be a list of names`);
    return items.flatMap((item) => item.split(",").map((name) => name.trim())).filter(Boolean);
  }

  function toolList(key: string): string[] | undefined {
    if (!fields.has(key)) return undefined;
    const names = list(key);
    if (names.length === 0 && !Array.isArray(fields.get(key)))
      refuse(`"${key}" is empty. Name tools, write [] for none, or remove the line`);
    const odd = names.find((name) => !TOOL_NAME.test(name));
    return odd
      ? refuse(`"${key}" holds ${JSON.stringify(odd)}. Give exact tool names, with commas between`)
      : names;
  }

  function choice<T extends string>(
    key: string,
    options: readonly T[],
    onWrong: (problem: string) => void,
  ): T | undefined {
    if (!fields.has(key)) return undefined;
    const value = fields.get(key);
    const found = options.find((option) => typeof value === "string" && option === value.toLowerCase());
    if (!found) onWrong(`"${key}" must be one of ${options.join(", ")}`);
    return found;
  }

  function flag(key: string, onWrong: (problem: string) => void): boolean | undefined {
    const value = choice(key, BOOLEANS, onWrong);
    return value && (value === "true" || value === "yes");
  }

  if (text("cli")) {
    throw new Rejection(
      "external-cli-unsupported",
      'it asks for an external CLI, but roles run in Pi. Remove "cli" and "cli-model", and set "model"',
    );
  }
  const autoExit = flag("auto-exit", warn) ?? false;
  const cwd = text("cwd");
  return {
    name: text("name") ?? stem,
    description: text("description"),
    body,
    models: list("model"),
    thinking: choice("thinking", THINKING_LEVELS, warn),
    tools: toolList("tools"),
    denyTools: toolList("deny-tools") ?? [],
    spawning: flag("spawning", refuse) ?? true,
    skills: list(fields.has("skills") ? "skills" : "skill"),
    autoExit,
    interactive: flag("interactive", warn) ?? !autoExit,
    persistent: flag("persistent", refuse) ?? false,
    sessionMode: choice("session-mode", SESSION_MODES, warn) ?? "standalone",
    systemPrompt: choice("system-prompt", PROMPT_MODES, warn),
    cwd: cwd && resolve(agentDir, expandHome(cwd)),
    hidden: flag("disable-model-invocation", refuse) ?? false,
  };
}

function load(path: string): string {
  try {
    const stats = statSync(path);
    if (!stats.isFile() || stats.size > MAX_BYTES)
      throw new Error("it must be a regular file of at most 1 MiB");
    return new TextDecoder("utf-8", { fatal: true }).decode(readFileSync(path));
  } catch (error) {
    throw new Rejection("unreadable-role-definition", (error as Error).message);
  }
}

/** Reads one role file. Relative folders in it are under `agentDir`. */
export function readRole(origin: RoleOrigin, agentDir: string): Reading {
  const { path, provider, source } = origin;
  const stem = basename(path, ".md");
  let text = "";
  try {
    text = load(path);
    const frontmatter = splitFrontmatter(text);
    if (!frontmatter) throw new Error("it must start with frontmatter between two lines of ---");
    if (frontmatter.header.length > MAX_HEADER_LENGTH)
      throw new Error(`its frontmatter is over ${MAX_HEADER_LENGTH} characters`);
    const fields = readFields(frontmatter);
    checkRestrictions(frontmatter, fields);
    const problems: string[] = [];
    const role = {
      ...define(fields, stem, frontmatter.body, agentDir, (problem) => problems.push(problem)),
      ...origin,
    };
    if (source === "package" && role.name !== stem) {
      throw new Rejection(
        "role-name-mismatch",
        `in a role pack, its name "${role.name}" must be that of its file`,
      );
    }
    if (source === "package" && !role.description) {
      throw new Rejection("missing-role-description", 'in a role pack, it needs a "description"');
    }
    const warnings = problems.map((problem): RoleDiagnostic => {
      return {
        code: "ignored-role-value",
        message: `In ${path}, ${problem}; it is ignored.`,
        path,
        agentName: role.name,
        provider,
      };
    });
    return { role, warnings };
  } catch (error) {
    const code = error instanceof Rejection ? error.code : "invalid-role-definition";
    const message = `The role in ${path} cannot be used: ${(error as Error).message}.`;
    // A broken override must not let the role that it overrides through, under either of its names.
    const declared =
      source === "package" ? undefined : /^name:[ \t"']*([^\r\n"'#]+)/m.exec(text)?.[1]?.trim();
    const names = [...new Set([stem, declared || stem])];
    return { names, rejection: { code, message, path, agentName: declared || stem, provider } };
  }
}
