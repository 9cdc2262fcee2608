import { join } from "node:path";
import { Fault, hasCode } from "../../fault.ts";
import type { SettingsFolders } from "../../settings/files.ts";
import { readRole } from "./definition.ts";
import { packFiles, type RoleEvents, roleFilesIn } from "./packs.ts";
import type { Role, RoleDiagnostic, RoleOrigin } from "./role.ts";

export interface RoleCatalog {
  /** The roles to list, by name. Hidden ones are left out. */
  readonly listed: readonly Role[];
  readonly diagnostics: readonly RoleDiagnostic[];
  /** What holds each name: a role, or the reason why it cannot be launched. */
  readonly byName: ReadonlyMap<string, Role | RoleDiagnostic>;
}

function ownFiles(source: "project" | "global", folder: string): RoleOrigin[] {
  try {
    return roleFilesIn(folder).map((path) => ({ source, path }));
  } catch (cause) {
    if (hasCode(cause, "ENOENT", "ENOTDIR")) return [];
    // It may hold stricter versions of any role, so none can be trusted.
    throw new Fault("system", `Cannot read the roles in ${folder}: ${(cause as Error).message}`, { cause });
  }
}

/** The names that one layer's files claim. Files of one layer have no order, so rivals disable their name. */
function readLayer(
  files: RoleOrigin[],
  agentDir: string,
  diagnostics: RoleDiagnostic[],
): Map<string, Role | RoleDiagnostic> {
  const layer = new Map<string, Role | RoleDiagnostic>();
  const roles: Role[] = [];
  for (const file of files) {
    const reading = readRole(file, agentDir);
    if ("role" in reading) {
      roles.push(reading.role);
      diagnostics.push(...reading.warnings);
    } else {
      for (const name of reading.names) layer.set(name, reading.rejection);
      diagnostics.push(reading.rejection);
    }
  }
  for (const [name, rivals] of Map.groupBy(roles, (role) => role.name)) {
    const [role, other] = rivals as [Role, Role?];
    if (!other) {
      layer.set(name, role);
      continue;
    }
    const inPacks = role.source === "package";
    const advice = inPacks ? "Remove a pack, or define the role yourself." : "Rename or remove all but one.";
    const places = rivals
      .map(({ provider, path }) => (provider ? `${provider} (${path})` : path))
      .join(" and ");
    const clash: RoleDiagnostic = {
      code: inPacks ? "duplicate-package-role" : "invalid-role-definition",
      message: `The role "${name}" is defined by ${places}. ${advice}`,
      agentName: name,
    };
    layer.set(name, clash);
    diagnostics.push(clash);
  }
  return layer;
}

/** Finds every role. The project's override the user's, which override the packs'; so do broken and hidden ones. */
export function discoverRoles({
  agentDir,
  projectDir,
  events,
}: SettingsFolders & { readonly events: RoleEvents }): RoleCatalog {
  const diagnostics: RoleDiagnostic[] = [];
  const layers = [
    packFiles(events, (diagnostic) => diagnostics.push(diagnostic)),
    ownFiles("global", join(agentDir, "agents")),
    projectDir ? ownFiles("project", join(projectDir, ".pi", "agents")) : [],
  ];
  const byName = new Map(layers.flatMap((files) => [...readLayer(files, agentDir, diagnostics)]));
  const listed = [...byName.values()].filter((entry): entry is Role => "source" in entry && !entry.hidden);
  return { listed: listed.sort((a, b) => (a.name < b.name ? -1 : 1)), diagnostics, byName };
}

/** The role of that name. Throws a Fault that says why there is none. */
export function findRole({ byName, listed }: RoleCatalog, name: string): Role {
  const entry = byName.get(name);
  if (entry && "source" in entry) return entry;
  if (entry)
    throw new Fault(entry.code === "external-cli-unsupported" ? "unsupported" : "invalid", entry.message);
  const known =
    listed.length > 0
      ? `The roles are: ${listed.map((role) => role.name).join(", ")}.`
      : "No roles are installed.";
  throw new Fault(
    "missing",
    `There is no role named ${JSON.stringify(name)}. ${known} A project's roles, in .pi/agents, count only when it is trusted.`,
  );
}
