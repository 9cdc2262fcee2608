import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { exited, paused } from "../pi/harness.ts";
import { stageTree } from "./harness.ts";

/** A caller with a saved session, and a root child that is waiting for its model. */
async function waitingTree() {
  const answer = paused("The answer.");
  const world = await stageTree({ one: [answer] });
  const pi = await world.open();
  await pi.prompt();
  await pi.idle();
  const nodeId = await pi.run(async ({ launch, kept }) => (kept.child = await launch("one")).nodeId);
  await answer.reached;
  const credentials = JSON.parse(readFileSync(join(world.folder, "credentials.json"), "utf8"));
  const { agent } = await world.recordWhen("one", ({ state }) => state === "running");
  const finish = () => (answer.release(), exited(agent.placement.process));
  return { world, pi, nodeId, credentials, finish };
}

const attaching = ({ api, pi, ctx, failure }, attempts) =>
  Promise.all(attempts.map((options) => failure(() => api.attachSubagentTree({ pi, ctx, ...options }))));

const refusal = (message) => ({
  name: "SubagentTreeOwnershipError",
  message: expect.stringMatching(message),
});

test("a tree follows its caller through reload, new, resume and fork, and only the last callback is called", async () => {
  const { world, pi, nodeId, finish } = await waitingTree();
  await pi.run(({ ctx }) => ctx.reload());
  await pi.ask("new_session");
  await pi.ask("switch_session", { sessionPath: world.session });
  await pi.ask("clone");
  const attached = world.logged("attached");
  expect([...new Set(attached.map(({ attached }) => attached))]).toEqual(["reload", "new", "resume", "fork"]);
  expect(attached.map(({ refused, children }) => refused ?? children)).toEqual(attached.map(() => [nodeId]));

  await finish();
  const final = await world.final();
  expect(final).toMatchObject({ state: "completed", rootResult: { answer: "The answer." } });
  expect(await pi.run(({ kept }) => kept.child.result)).toEqual(final.rootResult);
  await pi.run(({ ctx }) => ctx.reload());
  expect(await pi.run(({ tree }) => tree.result)).toEqual(final);
  expect(world.logged("final")).toEqual([{ final, reason: "fork" }]);
});

test("wrong credentials, another process and a fork without its lineage are refused, and disturb nothing", async () => {
  const { world, pi, credentials, finish } = await waitingTree();
  const { callerId, treeId } = credentials;
  expect(
    await pi.run(attaching, [
      {},
      { callerId, treeId },
      { ...credentials, ownershipToken: "wrong" },
      { ...credentials, callerId: treeId },
      { ...credentials, treeId: callerId },
      { ...credentials, treeId: `../trees/${treeId}` },
    ]),
  ).toMatchObject([/no node/, /together/, /invalid/, /invalid/, /invalid/, /invalid/].map(refusal));

  await (await world.open()).quit();
  expect(world.logged("attached").at(-1).refused).toMatchObject(refusal(/another process/));

  await pi.run(({ kept, tree }) => void Object.assign(kept, { noLineage: true, tree }));
  await pi.ask("clone");
  expect(world.logged("attached").at(-1).refused).toMatchObject(refusal(/needs fork lineage/));
  const stale = await pi.run(({ kept, launch, failure }) => failure(() => launch("two", {}, kept.tree)));
  expect(stale).toMatchObject({
    name: "SubagentTreeError",
    message: expect.stringMatching(/session has closed/),
  });
  const lineages = [
    {},
    { previousSessionFile: `${world.session}.other` },
    { previousSessionFile: world.session },
  ];
  expect(
    await pi.run(
      attaching,
      lineages.map((forkLineage) => ({ ...credentials, forkLineage })),
    ),
  ).toMatchObject([refusal(/needs fork lineage/), refusal(/does not match/), null]);

  await finish();
  expect(await pi.run(({ kept }) => kept.tree.result)).toMatchObject({ state: "completed" });
  // Its callback was bound in a session that has closed.
  expect(world.logged("final")).toEqual([]);
});

test("after a kill, a new process gets the result that settled meanwhile, and a third gets it without the callback", async () => {
  const { world, pi, nodeId, finish } = await waitingTree();
  await pi.kill();
  await finish();
  const second = await world.open();
  const final = await world.final();
  expect(final).toMatchObject({
    state: "completed",
    rootResult: { answer: "The answer." },
    nodes: [{ nodeId }],
  });
  await second.quit();

  const third = await world.open();
  const results = await third.run(
    ({ tree }, id) => Promise.all([tree.result, tree.children.get(id).result]),
    nodeId,
  );
  expect(results).toEqual([final, final.rootResult]);
  expect(world.logged("final")).toEqual([{ final, reason: "startup" }]);
  await world.drained();
});

test("a caller that is killed as it launches finds a failed launch", async () => {
  const world = await stageTree({});
  const code = String(({ launch }) => (launch("one"), process.kill(process.pid, "SIGKILL")));
  await world.print([], { prompt: `/run ${JSON.stringify({ code })}` });
  await world.open();
  expect(await world.final()).toMatchObject({
    state: "failed",
    rootResult: { error: { code: "launch_failed" } },
  });
});

test("a callback that throws is owed the result until one succeeds", async () => {
  const world = await stageTree({});
  const pi = await world.open();
  const calls = await pi.run(async ({ create, launch }) => {
    const calls = [];
    const tree = create();
    const bind = (name, outcome) =>
      new Promise((called) => tree.bindFinalCallback(() => (calls.push(name), called(), outcome())));
    void bind("replaced", () => {});
    const throwing = bind("throws", () => JSON.parse("{"));
    await launch("one");
    await throwing;
    await bind("rejects", () => Promise.reject(new Error("Not now")));
    return calls;
  });
  expect(calls).toEqual(["throws", "rejects"]);
  expect(world.logged("final")).toEqual([]);
  await pi.run(({ ctx }) => ctx.reload());
  await world.final();
  await pi.run(({ ctx }) => ctx.reload());
  await pi.quit();
  expect(world.logged("final")).toMatchObject([{ reason: "reload", final: { state: "completed" } }]);
});
