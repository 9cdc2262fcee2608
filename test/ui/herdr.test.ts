import { expect, onTestFinished, test } from "vitest";
import { paused, replicate, stage, until, write } from "../pi/harness.ts";
import { giveTerminal, startHerdr } from "../support/herdr.ts";
import { terminal } from "./terminal.ts";

test("Pi inside Herdr forks into a workspace of its own, which takes no focus and closes after the join", async () => {
  const herdr = await startHerdr();
  onTestFinished(herdr.stop);
  giveTerminal(herdr);
  const answer = paused("From a pane.");
  const world = await stage(
    { parent: [[replicate("one")]], one: [[write("new.txt", "new\n")], answer] },
    { settings: { host: "herdr" } },
  );
  const screen = terminal(world, { env: herdr.env });
  await screen.shows(/● one ← project +working/);
  await answer.reached;
  const { agent, checkout } = await world.recordWhen("one", ({ state }) => state === "running");
  const panes = async () => (await herdr.call("pane.list")).panes;
  const { workspaces } = await herdr.call("workspace.list");
  expect(agent.placement.host).toBe("herdr");
  expect(workspaces.find(({ worktree }) => worktree?.checkout_path === checkout.root)).toMatchObject({
    label: "one ← project",
    focused: false,
  });

  answer.release();
  await screen.shows("✓ one ← project  joined", "From a pane.");
  await until(async () => !(await panes()).some(({ pane_id }) => pane_id === agent.placement.pane.id));
  expect(world.repo.read("new.txt")).toBe("new\n");
  expect((await panes()).find(({ focused }) => focused).pane_id).toBe(herdr.pane);
});
