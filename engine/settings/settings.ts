import * as Schema from "effect/Schema";
import * as Struct from "effect/Struct";
import { decodeConfig, readConfigFile } from "./config-file.ts";
import { type SettingsFolders, settingsFiles } from "./files.ts";

const Count = Schema.Int.check(Schema.isGreaterThanOrEqualTo(0));

const status = {
  enabled: Schema.Boolean,
  quietThresholdMs: Schema.Int.check(Schema.isGreaterThan(0)),
};

const topLevel = {
  directoryMode: Schema.Literals(["worktree", "shared"]),
  host: Schema.Literals(["auto", "herdr", "tmux", "headless"]),
  maxCopies: Count,
  maxDepth: Count,
  /** Dollars. Null is no limit. */
  maxCost: Schema.NullOr(Schema.Finite.check(Schema.isGreaterThanOrEqualTo(0))),
  join: Schema.Literals(["auto", "review"]),
  spares: Count,
  delegation: Schema.Boolean,
};

export const Settings = Schema.Struct({ ...topLevel, status: Schema.Struct(status) });
export type Settings = typeof Settings.Type;

export const DEFAULT_SETTINGS: Settings = {
  directoryMode: "worktree",
  host: "auto",
  maxCopies: 16,
  maxDepth: 3,
  maxCost: null,
  join: "auto",
  spares: 4,
  delegation: false,
  status: { enabled: true, quietThresholdMs: 120_000 },
};

/** One file, which may leave out any key. */
const SettingsFile = Schema.Struct({
  ...topLevel,
  status: Schema.Struct(status).mapFields(Struct.map(Schema.optionalKey)),
}).mapFields(Struct.map(Schema.optionalKey));

/** Pi trusts a project that holds only our settings without asking, so a cloned one may only tighten these. */
function withinLimitsOf(user: Settings, wanted: Settings): Settings {
  const maxCost = Math.min(user.maxCost ?? Infinity, wanted.maxCost ?? Infinity);
  return {
    ...wanted,
    maxCopies: Math.min(user.maxCopies, wanted.maxCopies),
    maxDepth: Math.min(user.maxDepth, wanted.maxDepth),
    maxCost: Number.isFinite(maxCost) ? maxCost : null,
    join: user.join === "review" ? "review" : wanted.join,
    // Copies in a shared folder have no join to review.
    directoryMode:
      user.join === "review" && user.directoryMode === "worktree" ? "worktree" : wanted.directoryMode,
  };
}

const QUIET_VARIABLE = "PI_SUBAGENT_QUIET_THRESHOLD_MS";

/** The defaults, overridden key by key by the user's file, the project's, then the environment. Throws a Fault. */
export function loadSettings({
  env,
  ...folders
}: SettingsFolders & { readonly env: NodeJS.ProcessEnv }): Settings {
  const layers = settingsFiles(folders).map((file) => readConfigFile(SettingsFile, file));
  const quiet = env[QUIET_VARIABLE]?.trim();
  if (quiet) {
    const value = Number.isNaN(Number(quiet)) ? quiet : Number(quiet);
    layers.push({
      status: { quietThresholdMs: decodeConfig(status.quietThresholdMs, QUIET_VARIABLE, value) },
    });
  }
  const overlay = (below: Settings, layer: (typeof layers)[number]): Settings => ({
    ...below,
    ...layer,
    status: { ...below.status, ...layer.status },
  });
  return withinLimitsOf(
    layers.slice(0, 1).reduce(overlay, DEFAULT_SETTINGS),
    layers.reduce(overlay, DEFAULT_SETTINGS),
  );
}
