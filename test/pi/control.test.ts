// Limits, steering and the status feed.
import { readdirSync, utimesSync } from "node:fs";
import { expect, test } from "vitest";
import { openLedger } from "../../engine/agent/ledger.ts";
import { tidyAgentFiles } from "../../engine/agent/tidy.ts";
import { sendToChild } from "../../engine/agent/wire.ts";
import { isAlive } from "../../engine/platform/process.ts";
import { bash, blockingCommand, exited, paused, replicate, SHARED, stage, until, write } from "./harness.ts";

const limited = (settings) => ({ settings: { ...SHARED.settings, ...settings } });
const toolsOf = (request) => request.body.tools.map((tool) => tool.function.name);

test("a model that always replicates stops at maxDepth, whatever it writes in the settings", async () => {
  const deeper = (name) => [[write(".pi/replicate.json", '{ "maxDepth": 9 }')], [replicate(name)]];
  const world = await stage(
    { parent: [[replicate("one")]], one: deeper("two"), two: deeper("three") },
    limited({ maxDepth: 2 }),
  );
  await world.print(["--approve"]);
  expect((await world.children()).map(({ name }) => name)).toEqual(["one", "two"]);
  expect(world.requests("two")[2].texts.at(-1)).toContain("maxDepth");
  expect(toolsOf(world.requests("two")[2])).toContain("replicate");
});

test("maxCopies counts the live copies of every process in the tree", async () => {
  const refusals = [];
  const allAsked = Promise.withResolvers();
  const greedy = (name) => [
    [replicate(`${name}-a`), replicate(`${name}-b`)],
    ({ texts }) => {
      if (refusals.push(texts.filter((text) => text.includes("maxCopies")).length) === 2) allAsked.resolve();
      return allAsked.promise.then(() => "Done.");
    },
  ];
  const leaves = ["one-a", "one-b", "two-a", "two-b"].map((name) => [
    name,
    [() => allAsked.promise.then(() => "Done.")],
  ]);
  const script = {
    parent: [[replicate("one"), replicate("two")]],
    one: greedy("one"),
    two: greedy("two"),
    ...Object.fromEntries(leaves),
  };
  const world = await stage(script, limited({ maxCopies: 3 }));
  await world.print();
  expect([(await world.children()).length, refusals[0] + refusals[1]]).toEqual([3, 3]);

  script.parent[world.requests("parent").length] = [replicate("later")];
  await world.print();
  expect((await world.record("later")).state).toBe("finished");
});

test("past maxCost every copy is stopped, even with the root closed, and no more are started", async () => {
  const [blocker, go] = [blockingCommand(), paused([bash("true")])];
  const script = {
    parent: [[replicate("spender"), replicate("sleeper")], "Waiting.", [replicate("more")]],
    spender: [go, ...Array.from({ length: 20 }, () => [bash("true")])],
    sleeper: [[bash(blocker.command)]],
  };
  const world = await stage(script, limited({ maxCost: 0.035 }));
  const pi = await world.open();
  await pi.prompt().then(pi.idle).then(blocker.entered).then(pi.quit);
  go.release();
  for (const { agent } of await world.children()) await exited(agent.placement.process);
  expect(world.requests("spender")).toHaveLength(3);

  await world.open();
  await world.drained(2);
  const stopped = { details: { outcome: "cancelled", error: expect.stringContaining("$0.04") } };
  expect(world.results()).toMatchObject([stopped, stopped]);
  expect(world.requests("parent")[2].texts.filter((text) => text.includes("was stopped"))).toHaveLength(2);
  expect((await until(() => world.requests("parent")[3])).texts.at(-1)).toMatch(/maxCost.*yourself/);
  expect(await world.record("more")).toBeUndefined();
});

test("the feed shows the whole tree live, and a message reaches a copy that works and one that waits", async () => {
  const blocker = blockingCommand();
  const world = await stage(
    { parent: [[replicate("one")]], one: [[replicate("deep")]], deep: [[bash(blocker.command)]] },
    SHARED,
  );
  const done = world.print(world.feed.flags);
  const [one, deep] = await world.feed.when(
    (rows) => rows[0]?.phase === "waiting" && rows[1]?.tool === "bash",
  );
  expect([one, deep]).toMatchObject([
    { title: "one ← project", state: "running", depth: 1, tokens: 2000, cost: expect.closeTo(0.02) },
    { title: "deep ← one", state: "running", depth: 2, parent: one.id, phase: "working", tokens: 1000 },
  ]);
  expect(deep.lastActivity).toBeGreaterThan(deep.startedAt);

  await sendToChild(world.home, one.id, "/quit is only text");
  expect((await until(() => world.requests("one")[2])).texts.at(-1)).toBe("/quit is only text");
  await sendToChild(world.home, deep.id, "Also check the docs.");
  await blocker.open();
  await done;
  expect(world.requests("deep")[1].texts.at(-1)).toBe("Also check the docs.");
  expect(await world.feed.when(() => true)).toEqual([]);
  await expect(sendToChild(world.home, one.id, "Too late.")).rejects.toThrow("not running");
});

test("a cancel during the launch gives one result, and the copy never runs on", async () => {
  const world = await stage({ parent: [[replicate("one")]], one: [paused()] });
  const done = world.print();
  const { id } = await world.recordWhen("one", () => true);
  expect(await world.cancel(id)).toBe("confirmed");
  await done;
  const { state, agent } = await world.record("one");
  expect([state, agent.closed, Boolean(agent.placement && isAlive(agent.placement.process))]).toEqual([
    "cancelled",
    true,
    false,
  ]);
  expect(world.results()).toMatchObject([{ details: { outcome: "cancelled" } }]);
  expect(world.repo.git("branch", "--format=%(refname:short)")).toBe("main");
});

test("cancelling a descendant tells its own parent, which carries on", async () => {
  const stuck = paused();
  const world = await stage(
    { parent: [[replicate("one")]], one: [[replicate("deep")]], deep: [stuck] },
    SHARED,
  );
  const done = world.print();
  await stuck.reached;
  await world.cancel((await world.record("deep")).id);
  await done;
  expect(world.requests("one").at(-1).texts.at(-1)).toContain('"deep" was stopped. The user cancelled it.');
  expect(world.results()).toMatchObject([{ details: { outcome: "answered" } }]);
});

test("tidying removes a killed Pi's socket and an unused ledger, and keeps a running copy's", async () => {
  const stuck = paused();
  const world = await stage({ parent: [[replicate("one")]], one: [stuck] }, SHARED);
  const pi = await world.open();
  await pi
    .prompt()
    .then(() => stuck.reached)
    .then(pi.kill);
  openLedger(world.home, "forgotten");
  const files = () =>
    ["ledgers", "sockets"].flatMap((folder) =>
      readdirSync(`${world.home}/${folder}`).map((name) => `${folder}/${name}`),
    );
  expect(files()).toHaveLength(4);
  for (const file of files()) utimesSync(`${world.home}/${file}`, 0, 0);
  await world.engine.runPromise(tidyAgentFiles);
  const { id, agent } = await world.record("one");
  expect(files()).toEqual([`ledgers/${agent.root}`, `sockets/${id}`]);
});
