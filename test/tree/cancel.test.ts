import { expect, onTestFinished, test } from "vitest";
import { markedProcesses } from "../../engine/platform/marked-processes.ts";
import { isAlive } from "../../engine/platform/process.ts";
import { treeResult } from "../../shells/tree-api/results.ts";
import { bash, blockingCommand, paused, until } from "../pi/harness.ts";
import { giveTerminal, startHerdr } from "../support/herdr.ts";
import { startTmux } from "../support/tmux.ts";
import { run, stageTree } from "./harness.ts";

const CANCELLED = { outcome: "unexpected-abort", error: { code: "tree_cancelled" } };
const cancelledTree = (size) => ({
  state: "cancelled",
  rootResult: CANCELLED,
  nodes: Array.from({ length: size }, () => ({ ...CANCELLED, open: false })),
});
const waitForLeaf = run(async ({ launch }) => (await launch("leaf", { tools: ["bash", "run"] })).result);

async function survivors(world) {
  const children = await world.children();
  const marked = await Promise.all(children.map(({ id }) => markedProcesses("REPLICATE_CHILD", id)));
  return [
    ...children.flatMap(({ agent }) => agent.placement?.process ?? []).filter(isAlive),
    ...marked.flat(),
  ];
}

test("a cancel resolves once no process of the tree is left, and every call gives the same result", async () => {
  const shell = blockingCommand();
  const world = await stageTree({ top: [waitForLeaf], leaf: [[bash(shell.command)]] });
  const pi = await world.open();
  await pi.run(({ launch }) => launch("top", { tools: ["run"] }));
  await shell.entered();
  expect(await survivors(world)).not.toEqual([]);
  const results = await pi.run(({ tree }) => Promise.all([tree.cancel(), tree.cancel(), tree.result]));
  expect(await survivors(world)).toEqual([]);
  expect(results[0]).toMatchObject(cancelledTree(2));
  expect(results).toEqual(results.map(() => results[0]));
  expect(await pi.run(({ tree }) => [...tree.children.values()][0].result)).toMatchObject(CANCELLED);
  expect(await world.final()).toEqual(results[0]);
  await world.drained(2);
  expect(pi.notices()).toEqual([]);
});

test("a cancel before or straight after launchChild starts no process", async () => {
  const world = await stageTree({});
  const pi = await world.open();
  const [empty, refused, child, result] = await pi.run(async ({ create, launch, failure }) => {
    const empty = create();
    const cancelling = empty.cancel();
    const refused = await failure(() => launch("never", {}, empty));
    const tree = create();
    const [child, result] = await Promise.all([launch("one", {}, tree), tree.cancel()]);
    return [await cancelling, refused, await child.result, result];
  });
  expect([empty, child, result]).toMatchObject([cancelledTree(0), CANCELLED, cancelledTree(1)]);
  expect(refused.name).toBe("SubagentTreeError");
  expect(await world.children()).toEqual([]);
});

test("a cancel in the middle of a launch waits for it, stops the child and keeps its worktree", async () => {
  const filter = blockingCommand();
  const world = await stageTree({ one: [paused()] });
  world.repo.write({ ".git/info/attributes": "a.txt filter=slow\n" });
  world.repo.git("config", "filter.slow.smudge", `${filter.command}; cat`);
  const pi = await world.open();
  await pi.run(({ launch }) => void launch("one", { worktree: { branch: "one" } }));
  await filter.entered();
  await pi.run(({ tree }) => void tree.cancel());
  await filter.open();
  const final = await world.final();
  expect(await survivors(world)).toEqual([]);
  expect(final).toMatchObject(cancelledTree(1));
  expect(final.rootResult.worktree).toMatchObject({ branch: "one", clean: true });
});

test("a descendant can cancel the whole tree", async () => {
  const world = await stageTree({ top: [waitForLeaf], leaf: [run(({ tree }) => tree.cancel())] });
  const pi = await world.open();
  await pi.run(({ launch }) => launch("top", { tools: ["run"] }));
  expect(await world.final()).toMatchObject(cancelledTree(2));
  expect(await survivors(world)).toEqual([]);
});

test("a root that is killed fails the tree, and its descendants are stopped", async () => {
  const waiting = paused();
  const world = await stageTree({ top: [waitForLeaf], leaf: [waiting] });
  const pi = await world.open();
  await pi.run(({ launch }) => launch("top", { tools: ["run"] }));
  await waiting.reached;
  process.kill((await world.record("top")).agent.placement.process.pid, "SIGKILL");
  expect(await world.final()).toMatchObject({
    state: "failed",
    nodes: [
      { outcome: "error", error: { code: "runtime_error" }, open: false },
      { outcome: "unexpected-abort", open: false },
    ],
  });
  expect(await survivors(world)).toEqual([]);
});

// No test can make a process that survives SIGKILL.
test("a cancel that leaves a process fails with every row open, unless the root had answered", () => {
  const settled = (outcome) => [
    { node: { nodeId: "a", parentId: "caller" }, result: { outcome }, open: false },
    { node: { nodeId: "b", parentId: "a" }, result: { outcome }, open: true },
  ];
  const cancel = { cancelled: true, survivors: "x".repeat(5000) };
  const error = { code: "cancel_termination_failed", message: "x".repeat(4000) };
  expect(treeResult({ callerId: "caller" }, settled("unexpected-abort"), cancel)).toMatchObject({
    state: "failed",
    error,
    rootResult: { error },
    nodes: [{ open: true }, { open: true }],
  });
  expect(treeResult({ callerId: "caller" }, settled("clean"), cancel).state).toBe("completed");
});

test("in tmux, Escape does not settle a child, a successful pane closes and a failed one stays", async () => {
  const interrupted = paused();
  const world = await stageTree(
    {
      top: [interrupted, run(async ({ launch }) => (await launch("broken")).result), "Went on."],
      broken: [{ error: "Down" }],
    },
    { settings: { host: "tmux" } },
  );
  const { tmux, pane: shell, env, stop } = startTmux(world.env);
  onTestFinished(stop);
  const pi = await world.open([], { env });
  await pi.run(({ launch }) => launch("top", { tools: ["run"] }));
  await interrupted.reached;
  const paneOf = async (name) =>
    (await world.recordWhen(name, ({ agent }) => agent.placement)).agent.placement.pane.id;
  const top = await paneOf("top");
  const shows = (text) => until(() => tmux("capture-pane", "-pJ", "-t", top).includes(text));
  tmux("send-keys", "-t", top, "Escape");
  await shows("aborted");
  tmux("send-keys", "-l", "-t", top, "Go on");
  await shows("Go on");
  tmux("send-keys", "-t", top, "Enter");
  expect(await world.final()).toMatchObject({
    rootResult: { answer: "Went on." },
    nodes: [
      { outcome: "clean", open: false },
      { outcome: "error", open: true },
    ],
  });
  expect(tmux("list-panes", "-a", "-F", "#{pane_id}").split("\n")).toEqual([shell, await paneOf("broken")]);
});

test("in Herdr, a managed worktree's workspace stays open and is named in the result", async () => {
  const world = await stageTree({}, { settings: { host: "herdr" } });
  const herdr = await startHerdr();
  onTestFinished(herdr.stop);
  giveTerminal(herdr);
  const pi = await world.open([], { env: herdr.env });
  await pi.run(({ launch }) => launch("one", { worktree: { branch: "one" } }));
  const { rootResult, nodes } = await world.final();
  expect(nodes).toMatchObject([{ outcome: "clean", open: true }]);
  const { pane } = await herdr.call("pane.get", { pane_id: rootResult.worktree.paneId });
  expect(pane.workspace_id).toBe(rootResult.worktree.workspaceId);
});
