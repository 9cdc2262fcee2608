// What a command takes from where it runs.
import * as Effect from "effect/Effect";
import type { Operation } from "../../engine/engine.ts";
import { type Fault, toFault } from "../../engine/fault.ts";
import type { Child } from "../../engine/lineage/child.ts";
import { findByName } from "../../engine/replica/find.ts";
import { defaultAgentDir } from "../../engine/settings/files.ts";
import { loadSettings, type Settings } from "../../engine/settings/settings.ts";

export const here: Effect.Effect<string, Fault> = Effect.try({ try: () => process.cwd(), catch: toFault });

export const settings: Effect.Effect<Settings, Fault> = Effect.try({
  try: () =>
    loadSettings({ agentDir: defaultAgentDir(process.env), projectDir: process.cwd(), env: process.env }),
  catch: toFault,
});

/** Whether a child is still in play, as against joined or put away. */
export function isOpen({ state, checkout }: Child): boolean {
  return checkout ? checkout.present || state === "forking" || state === "undone" : state === "running";
}

export function named(name: string, fits: (child: Child) => boolean = isOpen): Operation<Child> {
  return Effect.flatMap(here, (cwd) => findByName(name, cwd, fits));
}
