// What a command takes from where it runs.
import * as Effect from "effect/Effect";
import type { Operation } from "../../engine/engine.ts";
import { Fault, toFault } from "../../engine/fault.ts";
import type { Child } from "../../engine/lineage/child.ts";
import { Store } from "../../engine/lineage/store.ts";
import { findByName } from "../../engine/replica/find.ts";
import { defaultAgentDir } from "../../engine/settings/files.ts";
import { loadSettings, type Settings } from "../../engine/settings/settings.ts";

export const here: Effect.Effect<string, Fault> = Effect.try({
  try: () => process.cwd(),
  catch: () => new Fault("missing", "The current folder no longer exists. Change to another."),
});

export const settings: Effect.Effect<Settings, Fault> = Effect.flatMap(here, (projectDir) =>
  Effect.try({
    try: () => loadSettings({ agentDir: defaultAgentDir(process.env), projectDir, env: process.env }),
    catch: toFault,
  }),
);

/** Ends and saves the children whose process went while no Pi watched, and says so. */
export const concludeLost: Operation<string[]> = Effect.gen(function* () {
  // Most commands find no running child, and need not load the code that stops one.
  if ((yield* (yield* Store).run("agents", ["live"])).length === 0) return [];
  const { concludeUnwatched } = yield* Effect.promise(() => import("../../engine/agent/stop.ts"));
  return (yield* concludeUnwatched({ spares: 0 })).map(({ name, agent }) =>
    `${name} ended while no Pi was watching, and its work is saved. ${agent.ending?.error ?? ""}`.trim(),
  );
}).pipe(
  // One child's deleted repository must not stop a command that is about others.
  Effect.catch(({ message }) =>
    Effect.succeed([`A copy ended while no Pi was watching, and could not be saved: ${message}`]),
  ),
);

/** Whether a child is still in play, as against joined or put away. */
export function isOpen({ state, checkout }: Child): boolean {
  return checkout ? checkout.present || state === "forking" || state === "undone" : state === "running";
}

export function named(name: string, fits: (child: Child) => boolean = isOpen): Operation<Child> {
  return Effect.flatMap(here, (cwd) => findByName(name, cwd, fits));
}
