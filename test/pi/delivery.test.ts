// Each result reaches its own session exactly once, whatever happens to the parent meanwhile.
import { readdirSync, readFileSync, renameSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { concludeUnwatched } from "../../engine/agent/stop.ts";
import { Store } from "../../engine/lineage/store.ts";
import { repository } from "../support/repo.ts";
import { entriesOf, exited, paused, replicate, resultsIn, stage, until, write } from "./harness.ts";

const RELOAD = `pi.registerCommand("again", { handler: (_, ctx) => ctx.reload() });`;

/** An idle parent, and a copy that has written a file and is about to answer. */
async function midway(later = []) {
  const answer = paused("The summary.");
  const world = await stage({
    parent: [[replicate("one")], "Waiting.", ...later],
    one: [[write("new.txt", "new\n")], answer],
  });
  const pi = await world.open(world.extension("reload", RELOAD));
  await pi.prompt().then(pi.idle);
  await answer.reached;
  const { agent } = await world.recordWhen("one", ({ state }) => state === "running");
  return { world, pi, finish: () => (answer.release(), exited(agent.placement.process)) };
}

const ONCE = { results: [["The summary.", "applied"]], costs: 1, file: "new\n" };

/** What the session and the folder hold, once the model has been asked about the result. */
async function outcomeOf(world, session = world.session) {
  await world.drained();
  await until(() => world.requests("parent").at(-1).texts.join().includes("The summary."));
  return {
    results: resultsIn(session).map(({ details }) => [details.summary, details.join.status]),
    costs: entriesOf(session).filter(({ type }) => type === "usage").length,
    file: world.repo.read("new.txt"),
  };
}

test("across reloads, which leak no thread or file", async () => {
  const { world, pi, finish } = await midway();
  const held = () => ["task", "fd"].map((kind) => readdirSync(`/proc/${pi.pid}/${kind}`).length);
  await pi.prompt("/again");
  const before = process.platform === "linux" && held();
  for (let count = 0; count < 5; count++) await pi.prompt("/again");
  if (before) await until(() => held().every((count, kind) => count <= before[kind]));
  await finish();
  expect(await outcomeOf(world)).toEqual(ONCE);
  await pi.idle();
  await pi.prompt("/again");
  await pi.prompt().then(pi.idle);
  expect(await outcomeOf(world)).toEqual(ONCE);
});

test.each(["new_session", "clone", "fork"])(
  "after %s, the new session claims nothing, and the old one gets it on resuming",
  async (command) => {
    const { world, pi, finish } = await midway();
    await pi.prompt("A second message.").then(pi.idle);
    await pi.ask(command, { entryId: (await pi.ask("get_fork_messages")).messages.at(-1).entryId });
    await finish();
    await pi.prompt("Elsewhere.").then(pi.idle);
    const { sessionFile } = await pi.ask("get_state");
    expect([resultsIn(sessionFile), world.results(), world.repo.has("new.txt")]).toEqual([[], [], false]);

    await pi.ask("switch_session", { sessionPath: world.session });
    expect(await outcomeOf(world)).toEqual(ONCE);
    expect(resultsIn(sessionFile)).toEqual([]);
  },
);

test("to a parent that was killed, and whose session file has moved", async () => {
  const { world, pi, finish } = await midway();
  await pi.kill();
  await finish();
  expect(world.repo.has("new.txt")).toBe(false);
  const moved = join(world.folder, "moved.jsonl");
  renameSync(world.session, moved);
  await world.open(["--session", moved]);
  expect(await outcomeOf(world, moved)).toEqual(ONCE);
});

test("and its checkout is freed, after the command line has saved it meanwhile", async () => {
  const { world, pi, finish } = await midway();
  await pi.quit().then(finish);
  expect(await world.engine.runPromise(concludeUnwatched({ spares: 0 }))).toHaveLength(1);
  await world.open();
  expect(await outcomeOf(world)).toEqual(ONCE);
  expect((await world.record("one")).checkout.present).toBe(false);
});

test("to a pi -p that reopens the session with a prompt of its own while the copy runs", async () => {
  const asked = paused();
  const { world, pi, finish } = await midway([asked]);
  await pi.quit();
  const done = world.print([], { prompt: "Any news?" });
  await asked.reached.then(asked.release).then(finish);
  expect(await done).toMatchObject({ code: 0, stderr: "" });
  expect(await outcomeOf(world)).toEqual(ONCE);
});

test("when the parent died after saving the result and before acknowledging it", async () => {
  const { world, pi, finish } = await midway();
  await finish();
  await world.drained().then(pi.idle).then(pi.kill);
  const { id } = await world.record("one");
  await world.engine.runPromise(Store.use((store) => store.run("markRun", { id, delivered: false })));
  await world.open();
  expect(await outcomeOf(world)).toEqual(ONCE);
});

test("during a compaction", async () => {
  const [summary, answer] = [paused("What went before."), paused("The summary.")];
  const world = await stage({
    parent: [[replicate("one")]],
    one: [[write("new.txt", "new\n")], answer],
    compaction: [summary],
  });
  const pi = await world.open();
  await pi.prompt().then(pi.idle);
  await pi.prompt("More.").then(pi.idle);
  const compacted = pi.ask("compact");
  await summary.reached.then(answer.release);
  await world.recordWhen("one", ({ state }) => state === "joined");
  summary.release();
  await compacted;
  expect(await outcomeOf(world)).toEqual(ONCE);
});

test("when the turn that it waits for is aborted", async () => {
  const stuck = paused();
  const { world, pi, finish } = await midway([stuck]);
  await pi.prompt("Think hard.");
  await stuck.reached.then(finish);
  await world.recordWhen("one", ({ state }) => state === "joined");
  await pi.ask("abort");
  await world.drained().then(pi.idle);
  await pi.prompt().then(pi.idle);
  expect(await outcomeOf(world)).toEqual(ONCE);
});

test("with two Pi processes on the session", async () => {
  const { world, pi, finish } = await midway();
  const second = await world.open();
  await finish();
  await world.drained().then(pi.idle).then(pi.kill);
  await second.prompt("/replica-directory worktree");
  expect(await outcomeOf(world)).toEqual(ONCE);
  expect(second.events.map(({ type }) => type)).not.toContain("agent_start");
});

test.each(["kill", "quit"])("by the second Pi on the session, after the first's %s", async (how) => {
  const { world, pi, finish } = await midway();
  await world.open();
  await pi[how]();
  await finish();
  expect(await outcomeOf(world)).toEqual(ONCE);
});

test("a parent that has moved to another folder gets a held join, and no file is written in either", async () => {
  const { world, pi, finish } = await midway();
  await pi.quit().then(finish);
  const other = repository({ "b.txt": "b\n" });
  writeFileSync(world.session, readFileSync(world.session, "utf8").replace(world.repo.root, other.root));
  await world.open([], { cwd: other.root });
  await world.drained();
  expect(world.results()).toMatchObject([{ details: { join: { status: "held" } } }]);
  expect([world.repo.has("new.txt"), other.has("new.txt")]).toEqual([false, false]);
});
