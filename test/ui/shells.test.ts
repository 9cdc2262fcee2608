// Children that no replicate call started share the widget and /replicas.
import { copyFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { delegating, subagent, taskFor } from "../delegation/support.ts";
import { consumerFolder } from "../package/working-tree.ts";
import { call, paused } from "../pi/harness.ts";
import { HEADLESS, terminal } from "./terminal.ts";

test("a subagent and a tree's child show in the widget, and are steered and cancelled from /replicas", async () => {
  const consumer = join(await consumerFolder("lmdb", "piscina"), "consumer.ts");
  copyFileSync(new URL("../tree/consumer.ts", import.meta.url), consumer);
  const [aide, leaf] = [paused(), paused("From the leaf.")];
  const world = await delegating(
    {
      parent: [
        [subagent("aide")],
        [call("run", { code: `async ({ launch }) => void (await launch("leaf"))` })],
      ],
      aide: [aide],
      leaf: [leaf, "Heard you."],
    },
    { settings: HEADLESS },
  );
  const screen = terminal(world, { args: ["-e", consumer, "Go."], env: { CONSUMER_FOLDER: world.folder } });
  await Promise.all([aide.reached, leaf.reached]);
  await screen.shows(/● aide ← project +working/, /● leaf ← project +working/);

  screen.press("M-r");
  await screen.shows("2 running");
  screen.press("Up");
  await screen.shows(`▌ ${taskFor("aide")}`);
  screen.press("c", "y");
  await screen.shows("Cancelled aide.", /✗ aide +cancelled/);
  screen.press("Down", "m");
  await screen.type("Mind the tests");
  await screen.shows("Sent.");
  leaf.release();
  await screen.shows("▌ Mind the tests", "Heard you.");
  expect(await world.arrived(1)).toMatchObject([{ details: { status: "cancelled" } }]);
  await world.drained(2);
  screen.press("q");
  await screen.lacks("Replicas ·");
  await screen.lacks("alt+r");
});
