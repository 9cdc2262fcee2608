// Pi's terminal interface, and copies in panes, on a private tmux server.
import { expect, onTestFinished, test } from "vitest";
import { PI_ARGUMENTS } from "../../demo/pi-program.ts";
import { checkout } from "../support/repo.ts";
import { startTmux } from "../support/tmux.ts";
import { exited, paused, replicate, stage, until, write } from "./harness.ts";

function terminal(world, ...args) {
  const { tmux, pane: shell, stop } = startTmux(world.env);
  const command = [process.execPath, ...PI_ARGUMENTS, "--session", world.session, ...args];
  const parent = tmux(
    "new-session",
    "-dP",
    "-F",
    "#{pane_id}",
    "-x",
    "160",
    "-y",
    "60",
    "-c",
    world.repo.root,
    ...command,
  );
  tmux("kill-pane", "-t", shell);
  onTestFinished(stop);
  const shows = (pane, text) =>
    until(() => tmux("capture-pane", "-pJ", "-S", "-", "-t", pane).includes(text));
  return {
    tmux,
    parent,
    shows,
    panes: () => tmux("list-panes", "-a", "-F", "#{pane_id}").split("\n"),
    async type(pane, text) {
      tmux("send-keys", "-l", "-t", pane, text);
      await shows(pane, text);
      tmux("send-keys", "-t", pane, "Enter");
    },
  };
}

/** A parent in a terminal, and a copy in a pane that has written a file and is waiting for its model. */
async function copyInPane(later = [], parentReply = "Waiting.") {
  const answer = paused("First answer.");
  const world = await stage({
    parent: [[replicate("one")], parentReply],
    one: [[write("new.txt", "new\n")], answer, ...later],
  });
  const screen = terminal(world, "Go.");
  await answer.reached;
  const child = await world.recordWhen("one", ({ state }) => state === "running");
  return { world, screen, answer, child, pane: child.agent.placement.pane.id };
}

test("a person can type into a copy's pane, which closes once the copy has answered them", async () => {
  const { world, screen, answer, pane } = await copyInPane(["Second answer."]);
  await screen.type(pane, "One more thing");
  await screen.shows(pane, "Steering: One more thing");
  answer.release();
  await world.drained();
  expect(world.results()).toMatchObject([
    { details: { summary: "Second answer.", join: { status: "applied" } } },
  ]);
  expect(screen.panes()).toEqual([screen.parent]);
  await screen.shows(screen.parent, "Second answer.");
});

test.each([
  ["Escape", (pane) => ["send-keys", "-t", pane, "Escape"]],
  ["a closed pane", (pane) => ["kill-pane", "-t", pane]],
])("%s gives one failure, with the work saved and not joined", async (_, action) => {
  const { world, screen, child, pane } = await copyInPane();
  screen.tmux(...action(pane));
  await world.drained();
  expect(world.results()).toMatchObject([{ details: { outcome: "interrupted" } }]);
  expect([world.repo.has("new.txt"), checkout(child.cwd).read("new.txt")]).toEqual([false, "new\n"]);
  expect(screen.panes()).toEqual([screen.parent]);
});

test("Escape in the parent neither loses a waiting result nor doubles it", async () => {
  const thinking = paused();
  const { world, screen, answer } = await copyInPane([], thinking);
  await thinking.reached.then(answer.release);
  await world.recordWhen("one", ({ state }) => state === "joined");
  screen.tmux("send-keys", "-t", screen.parent, "Escape");
  await world.drained();
  await screen.type(screen.parent, "Anything else?");
  const { texts } = await until(() =>
    world.requests("parent").find(({ texts }) => texts.includes("Anything else?")),
  );
  expect(texts.filter((text) => text.includes("First answer."))).toHaveLength(1);
});

test("a copy that waits for a descendant survives /reload and refuses /new", async () => {
  const answer = paused("From below.");
  const world = await stage({
    parent: [[replicate("one")]],
    one: [[replicate("deep")], "Too early.", "All in."],
    deep: [[write("new.txt", "new\n")], answer],
  });
  const screen = terminal(world, ...world.feed.flags, "Go.");
  await world.feed.when((rows) => rows[0]?.phase === "waiting");
  const pane = (await world.record("one")).agent.placement.pane.id;
  await screen.type(pane, "/reload");
  await screen.shows(pane, "Reloaded");
  await screen.type(pane, "/new");
  await screen.shows(pane, "stays on its own session");
  answer.release();
  await world.drained(2);
  expect([world.results()[0].details.summary, world.repo.read("new.txt")]).toEqual(["All in.", "new\n"]);
});

test("a waiting result does not displace the prompt that the session is reopened with", async () => {
  const answer = paused("The summary.");
  const world = await stage({ parent: [[replicate("one")]], one: [answer] });
  const pi = await world.open();
  await pi.prompt().then(pi.idle).then(pi.quit).then(answer.release);
  await exited((await world.record("one")).agent.placement.process);
  terminal(world, "Any news?");
  await world.drained();
  const { texts } = await until(() =>
    world.requests("parent").find(({ texts }) => texts.join().includes("The summary.")),
  );
  expect(texts).toContain("Any news?");
  expect(world.results()).toHaveLength(1);
});
