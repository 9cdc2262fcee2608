// herdr-agents/config.json, in the format of pi-herdr-agents. It is read at each use, so a change needs no reload.
import { join } from "node:path";
import * as Schema from "effect/Schema";
import type { Layout } from "../../../engine/hosts/host.ts";
import { readConfigFile } from "../../../engine/settings/config-file.ts";
import { defaultAgentDir } from "../../../engine/settings/files.ts";
import { CATEGORIES, METHODS } from "./declarations.ts";

const optional = Schema.optionalKey;
const Switch = optional(Schema.Boolean);
const Positive = Schema.Int.check(Schema.isGreaterThan(0));
const Models = Schema.Trim.check(Schema.isNonEmpty());

export const Tasks = Schema.Record(
  Schema.Literals(CATEGORIES),
  optional(Schema.Array(Models).check(Schema.isMinLength(1), Schema.isUnique())),
);

export const TasksMeta = Schema.Struct({
  generatedAt: Schema.String.check(
    Schema.makeFilter((time: string) => !Number.isNaN(Date.parse(time)), { expected: "an ISO 8601 time" }),
  ),
  method: Schema.Literals(METHODS),
});

export const ConfigFile = Schema.Struct({
  status: optional(Schema.Struct({ enabled: Switch })),
  models: optional(
    Schema.Struct({
      default: optional(Models),
      agents: optional(Schema.Record(Schema.String, Models)),
      tasks: optional(Tasks),
      tasksMeta: optional(TasksMeta),
    }),
  ),
  persistent: optional(Schema.Struct({ maxAgents: optional(Positive) })),
  supervision: optional(
    Schema.Struct({
      forcePolling: Switch,
      hangWarningMinutes: optional(Schema.Finite.check(Schema.isGreaterThanOrEqualTo(0))),
    }),
  ),
  panes: optional(
    Schema.Struct({
      mode: optional(Schema.Literals(["grouped", "tab", "split"])),
      direction: optional(Schema.Literals(["right", "down"])),
      maxPerTab: optional(Positive),
    }),
  ),
  // Like `forcePolling`, these have no effect, and are accepted so that existing files load.
  roles: optional(Schema.Struct({ bundled: Switch })),
  sidebar: optional(Schema.Struct({ enabled: Switch })),
});

export interface Config {
  readonly models: NonNullable<typeof ConfigFile.Type.models>;
  readonly maxSpecialists: number;
  readonly notices: boolean;
  /** 0 is never. */
  readonly hangWarningMinutes: number;
  readonly layout: Layout;
  readonly warning: string | undefined;
}

export function configPath(): string {
  return join(defaultAgentDir(process.env), "herdr-agents", "config.json");
}

/** Throws a Fault that names each wrong key. */
export function loadConfig(file: string = configPath()): Config {
  const { status, models = {}, persistent, supervision, panes, roles } = readConfigFile(ConfigFile, file);
  return {
    models,
    maxSpecialists: persistent?.maxAgents ?? 3,
    notices: status?.enabled ?? true,
    hangWarningMinutes: supervision?.hangWarningMinutes ?? 15,
    layout: { mode: "grouped", direction: "right", maxPerTab: 4, ...panes },
    warning:
      roles?.bundled === undefined ? undefined : `"roles.bundled" has no effect. Remove it from ${file}.`,
  };
}
