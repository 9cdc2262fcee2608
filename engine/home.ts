import { hash } from "node:crypto";
import { mkdirSync, realpathSync } from "node:fs";
import { homedir } from "node:os";
import { join, resolve } from "node:path";
import { Fault, toFault } from "./fault.ts";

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
  try {
    return realpathSync.native(privateFolder(path));
  } catch (cause) {
    const advice = "Set REPLICATE_HOME to a folder that you can write to.";
    throw new Fault(
      "system",
      `Cannot use ${path} as the state folder: ${toFault(cause).message}. ${advice}`,
      { cause },
    );
  }
}

/** Everything kept for one child apart from its checkout: session, logs, saved bytes. */
export function childFolder(home: string, id: string): string {
  return join(home, "children", id);
}

/** One folder for each checkout that is being written to, or was when a process died. */
export function journalsFolder(home: string): string {
  return join(home, "journals");
}

export function locksFolder(home: string): string {
  return join(home, "locks");
}

export function checkoutsFolder(home: string): string {
  return join(home, "checkouts");
}

/** Folders on their way to being deleted or recycled. */
export function trashFolder(home: string): string {
  return join(home, "trash");
}

export function cachesFolder(home: string): string {
  return join(home, "cache");
}

/** The stat cache of the checkout at `root`. */
export function cacheFile(home: string, root: string): string {
  return join(cachesFolder(home), hash("sha1", root));
}

export function checkoutRoot(home: string, { id, name }: { id: string; name: string }): string {
  return join(checkoutsFolder(home), `${name}-${id}`);
}

/** A checkout moves here for its last scan, so that nobody can edit it by its path meanwhile. */
export function parkedRoot(root: string): string {
  return `${root}.closing`;
}

/** The copy that an entry of the checkouts folder belongs to. */
export function copyOfFolder(name: string): string | undefined {
  return /-([0-9a-f]{12})(\.closing)?$/.exec(name)?.[1];
}
