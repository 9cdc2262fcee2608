// Where settings live. Loaded at Pi's start, so it imports no Effect.
import { homedir } from "node:os";
import { join, resolve } from "node:path";
import { parseJsonc, readText } from "./jsonc.ts";

export interface SettingsFolders {
  readonly agentDir: string;
  /** Left out for a project that the user does not trust. */
  readonly projectDir?: string | undefined;
}

export function expandHome(path: string): string {
  return path.replace(/^~(?=\/|$)/, homedir);
}

/** Pi's agent directory, by Pi's own rule, for callers that run outside Pi. */
export function defaultAgentDir(env: NodeJS.ProcessEnv): string {
  return resolve(expandHome(env.PI_CODING_AGENT_DIR || "~/.pi/agent"));
}

/** The folders whose settings and roles count in a Pi session. */
export function foldersOf(session: { readonly cwd: string; isProjectTrusted(): boolean }): SettingsFolders {
  return {
    agentDir: defaultAgentDir(process.env),
    projectDir: session.isProjectTrusted() ? session.cwd : undefined,
  };
}

export function projectSettingsFile(projectDir: string): string {
  return join(projectDir, ".pi", "replicate.json");
}

/** The settings files, each overriding the one before. */
export function settingsFiles({ agentDir, projectDir }: SettingsFolders): string[] {
  return [join(agentDir, "replicate.json"), ...(projectDir ? [projectSettingsFile(projectDir)] : [])];
}

/** Whether `delegation` is true. It checks no other key, and throws a Fault only for a file that is not JSON. */
export function wantsDelegation(folders: SettingsFolders): boolean {
  const values = settingsFiles(folders).map(
    (file) => (parseJsonc(file, readText(file)) as { delegation?: unknown } | null)?.delegation,
  );
  return values.findLast((value) => value !== undefined) === true;
}
