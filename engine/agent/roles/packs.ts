import { readdirSync, readFileSync, realpathSync, statSync } from "node:fs";
import { basename, dirname, isAbsolute, join, resolve } from "node:path";
import { hasCode } from "../../fault.ts";
import type { RoleDiagnostic, RoleOrigin } from "./role.ts";

const DISCOVERY_EVENT = "pi-herdr-subagents:roles:discover:v1";

/** The part of `pi.events` that discovery needs. */
export interface RoleEvents {
  emit(channel: string, data: unknown): void;
}

/** The role files directly in a folder. Editors and macOS leave hidden files beside them. */
export function roleFilesIn(folder: string): string[] {
  const names = readdirSync(folder).filter((name) => name.endsWith(".md") && !name.startsWith("."));
  return names.sort().map((name) => join(folder, name));
}

/** The name and version in the nearest package.json. They only label a role, so a broken file gives none. */
function packageOf(folder: string): Pick<RoleOrigin, "provider" | "providerVersion"> {
  try {
    const { name, version } = JSON.parse(
      new TextDecoder().decode(readFileSync(join(folder, "package.json"))),
    );
    const label = (value: unknown): string | undefined => (typeof value === "string" ? value : undefined);
    return { provider: label(name), providerVersion: label(version) };
  } catch (error) {
    return hasCode(error, "ENOENT", "ENOTDIR") && dirname(folder) !== folder
      ? packageOf(dirname(folder))
      : {};
  }
}

/** Asks the installed role packs for their files. */
export function packFiles(events: RoleEvents, report: (diagnostic: RoleDiagnostic) => void): RoleOrigin[] {
  const registered = new Set<string>();
  function register(path: unknown): void {
    if (typeof path === "string" && isAbsolute(path)) registered.add(resolve(path));
    else
      report({
        code: "invalid-role-pack-path",
        message: `A role pack registered "${String(path)}", which is not an absolute path.`,
      });
  }
  try {
    events.emit(DISCOVERY_EVENT, { apiVersion: 1, register });
  } catch (error) {
    report({
      code: "role-pack-discovery-failed",
      message: `Asking role packs for their roles failed: ${String(error)}`,
    });
  }

  // By real path: a file that is registered twice is no rival to itself.
  const files = new Map<string, RoleOrigin>();
  for (const path of registered) {
    const pack = packageOf(path);
    const refuse = (code: RoleDiagnostic["code"], problem: string): void =>
      report({
        code,
        message: `A role pack registered ${path}, which ${problem}.`,
        path,
        provider: pack.provider,
      });
    try {
      const real = realpathSync(path);
      if (statSync(path).isDirectory()) {
        for (const file of roleFilesIn(path))
          files.set(join(real, basename(file)), { source: "package", path: file, ...pack });
      } else if (path.endsWith(".md")) files.set(real, { source: "package", path, ...pack });
      else refuse("invalid-role-pack-file", "is neither a folder nor a .md file");
    } catch (error) {
      if (hasCode(error, "ENOENT", "ENOTDIR")) refuse("missing-role-pack-path", "does not exist");
      else refuse("unreadable-role-pack-path", `cannot be read: ${(error as Error).message}`);
    }
  }
  return [...files.values()];
}
