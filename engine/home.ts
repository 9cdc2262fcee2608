import { mkdirSync, realpathSync } from "node:fs";
import { homedir } from "node:os";
import { join, resolve } from "node:path";

/** Where state lives for this environment. Nothing is created. */
export function homeFolder(env: NodeJS.ProcessEnv = process.env): string {
  return resolve(
    env.REPLICATE_HOME || join(env.XDG_STATE_HOME || join(homedir(), ".local/state"), "pi-replicate"),
  );
}

/** Creates a folder that only its owner can enter, and returns it. */
export function privateFolder(path: string): string {
  mkdirSync(path, { recursive: true, mode: 0o700 });
  return path;
}

/** Creates the state folder and returns its real path, which is how processes and Git will name it. */
export function openHome(path: string): string {
  return realpathSync.native(privateFolder(path));
}

/** Everything kept for one child apart from its checkout: session, logs, saved bytes. */
export function childFolder(home: string, id: string): string {
  return join(home, "children", id);
}
