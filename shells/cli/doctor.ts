// `replicate doctor`: what a fork, a join or a launch would trip over, and what to do about it.
import { spawnSync } from "node:child_process";
import { accessSync, constants, statfsSync, statSync } from "node:fs";
import * as Effect from "effect/Effect";
import prettyBytes from "pretty-bytes";
import type { Operation } from "../../engine/engine.ts";
import { toFault } from "../../engine/fault.ts";
import { namesIn } from "../../engine/git/files.ts";
import { journalsFolder } from "../../engine/home.ts";
import { chooseHost } from "../../engine/hosts/choose.ts";
import { isLocked } from "../../engine/lineage/lock.ts";
import { Store } from "../../engine/lineage/store.ts";
import { shareFileSystem } from "../../engine/platform/file-system.ts";
import { Pool } from "../../engine/pool/pool.ts";
import { locationOf } from "../../engine/replica/find.ts";
import { describeLost } from "../../engine/replica/rebuild.ts";
import { interruptedCheckouts } from "../../engine/replica/recover.ts";
import { counted, inertLine } from "../../engine/text.ts";
import { here, settings } from "./context.ts";
import type { Handler } from "./run.ts";

interface Finding {
  readonly status: "ok" | "warning" | "error";
  /** Unless all is well, it ends with what to do. */
  readonly message: string;
}

const ok = (message: string): Finding => ({ status: "ok", message });
const warning = (message: string): Finding => ({ status: "warning", message });
const error = (message: string): Finding => ({ status: "error", message });

const VERSION_MS = 20_000;
const LOW_SPACE_BYTES = 1024 ** 3;
/** Linux's numbers for NFS, SMB, CIFS, SMB2 and 9p, where LMDB's locks and memory maps are not safe. */
const NETWORK_TYPES = new Set([0x6969, 0x517b, 0xff534d42, 0xfe534d42, 0x01021997]);
const TMPFS_TYPE = 0x01021994;

function versionOf(program: string, flag = "--version"): string | undefined {
  const { stdout } = spawnSync(program, [flag], { encoding: "utf8", timeout: VERSION_MS });
  return /\d+(\.\d+)+/.exec(stdout ?? "")?.[0];
}

function checkVersion(
  name: string,
  found: string | undefined,
  least: string,
  lacking = error,
): Operation<Finding> {
  if (found && found.localeCompare(least, "en", { numeric: true }) >= 0) return Effect.succeed(ok(found));
  return Effect.succeed(
    lacking(`${found ? `${found} is too old` : "It is not on the PATH"}. Install ${name} ${least} or later.`),
  );
}

function inspectHome(home: string): Finding {
  const { mode } = statSync(home);
  const { type, bavail, bsize } = statfsSync(home);
  const elsewhere = "Set REPLICATE_HOME to a folder on a local disk.";
  const free = prettyBytes(bavail * bsize);
  try {
    accessSync(home, constants.W_OK);
  } catch {
    return error(`You cannot write to ${home}. Correct that, or set REPLICATE_HOME to another folder.`);
  }
  if (NETWORK_TYPES.has(type))
    return error(`${home} is on a network file system, where the store is not safe. ${elsewhere}`);
  if (mode & 0o077)
    return warning(
      `Other users can enter ${home}, which holds your files and sessions. Run "chmod 700" on it.`,
    );
  if (type === TMPFS_TYPE)
    return warning(`${home} is in memory, so a restart would lose unsaved copies. ${elsewhere}`);
  if (bavail * bsize < LOW_SPACE_BYTES)
    return warning(`Only ${free} is free for ${home}. Run "replicate prune --all".`);
  return ok(`${home}, ${free} free`);
}

const checkHost = Effect.gen(function* () {
  const chosen = (yield* Effect.orElseSucceed(settings, () => undefined))?.host ?? "auto";
  const { name } = yield* chooseHost(chosen, process.env, true);
  if (name === "tmux" && !versionOf("tmux", "-V"))
    return error('tmux is not on the PATH. Add it, or set "host" to "headless".');
  return ok(name === "headless" ? "copies run headless" : `copies open in ${name} panes`);
});

const checkRepository = Effect.gen(function* () {
  const [{ home }, pool] = [yield* Store, yield* Pool];
  const location = yield* locationOf(yield* here);
  if (!location) return warning("This folder is in no Git work tree. Change to one to check it.");
  const { root } = location.target;
  if (!location.hasCommit)
    return error(`${root} has no commit. Make one; "git commit --allow-empty" will do.`);
  const lost = yield* Effect.orElseSucceed(describeLost(location.repository), () => undefined);
  if (lost) return warning(lost);
  const described = [root, ...(yield* pool.run("repositoryFeatures", root))].join(", ");
  return shareFileSystem(home, root)
    ? ok(described)
    : warning(
        `${described}. The state folder is on another file system, which is slower. Set REPLICATE_HOME to a folder on this one.`,
      );
});

const checkInterrupted = Effect.gen(function* () {
  const store = yield* Store;
  const checkouts = new Set(yield* interruptedCheckouts);
  for (const checkout of namesIn(journalsFolder(store.home)))
    if (!isLocked(store.home, checkout)) checkouts.add(checkout);
  return checkouts.size === 0
    ? ok("none")
    : warning(`Work on ${counted(checkouts.size, "checkout")} was cut short. Run "replicate recover".`);
});

const CHECKS: Record<string, () => Operation<Finding>> = {
  node: () => checkVersion("Node", process.versions.node, "22.19"),
  git: () => checkVersion("Git", versionOf("git"), "2.39"),
  // The command line works without Pi.
  pi: () => checkVersion("Pi", versionOf("pi"), "1.11", warning),
  state: () => Store.use(({ home }) => Effect.try({ try: () => inspectHome(home), catch: toFault })),
  store: () =>
    Store.use((store) =>
      Effect.map(store.run("children", ["state"]), ({ length }) => ok(counted(length, "copy", "copies"))),
    ),
  settings: () => Effect.as(settings, ok("valid")),
  host: () => checkHost,
  repository: () => checkRepository,
  // The store's own check says why it cannot be read.
  interrupted: () =>
    Effect.orElseSucceed(checkInterrupted, () => warning("Not known. Put the store right first.")),
};

export const doctorCommand: Handler<object> = {
  progress: "Checking",
  skipsRecovery: true,
  run: Effect.fnUntraced(function* () {
    const findings: (Finding & { check: string })[] = [];
    for (const [check, perform] of Object.entries(CHECKS))
      findings.push({
        check,
        ...(yield* Effect.catch(perform(), ({ message }) => Effect.succeed(error(message)))),
      });
    return {
      json: findings,
      text: findings
        .map(
          ({ status, check, message }) =>
            status.padEnd(9) + check.padEnd(13) + inertLine(message.replaceAll("\n", " ")),
        )
        .join("\n"),
      status: findings.some(({ status }) => status === "error") ? 2 : 0,
    };
  }),
};
