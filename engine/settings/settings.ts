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
  /** Dollars. Null is no limit, which lets a project lift the user's. */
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
  return layers.reduce<Settings>(
    (below, layer) => ({ ...below, ...layer, status: { ...below.status, ...layer.status } }),
    DEFAULT_SETTINGS,
  );
}
