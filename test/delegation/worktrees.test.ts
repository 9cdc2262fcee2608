// Managed worktrees and panes, on real Pi, a private tmux server and the stand-in for Herdr.
import { existsSync } from "node:fs";
import { expect, onTestFinished, test } from "vitest";
import { PI_ARGUMENTS } from "../../demo/pi-program.ts";
import { bash, call, paused, until, write } from "../pi/harness.ts";
import { startHerdr } from "../support/herdr.ts";
import { checkout } from "../support/repo.ts";
import { startTmux } from "../support/tmux.ts";
import { delegating, drive, subagent, taskFor, toolNames } from "./support.ts";

const remove = (target, preserve) => call("worktree_remove", { target, preserve });

async function inTmux(script, more = {}) {
  const world = await delegating(script, { ...more, settings: { host: "tmux" } });
  const { tmux, env, stop } = startTmux();
  onTestFinished(stop);
  const shows = (pane, text) =>
    until(() => tmux("capture-pane", "-pJ", "-S", "-", "-t", pane).includes(text));
  return {
    world,
    tmux,
    shows,
    pi: await drive(world, script, [], { env }),
    panes: () => tmux("list-panes", "-a", "-F", "#{pane_id}").split("\n"),
    async type(pane, text) {
      tmux("send-keys", "-l", "-t", pane, text);
      await shows(pane, text);
      tmux("send-keys", "-t", pane, "Enter");
    },
  };
}

test("a worktree starts from a commit, is kept, and is removed only when idle and saved", async () => {
  const answer = paused("Committed.");
  const script = {
    one: [[bash("echo b > b.txt && git add . && git commit -qm b && echo c > c.txt")], answer],
  };
  const world = await delegating(script);
  const { repo } = world;
  const base = repo.git("rev-parse", "HEAD");
  repo.commit({ "later.txt": "later\n" });
  repo.write({ "dirty.txt": "dirty\n" });
  const pi = await drive(world, script);
  const [started, taken] = await pi.use(
    subagent("one", {
      worktree: { branch: "ticket/1", base: "HEAD~" },
      model: "scripted/script,scripted/other",
    }),
    subagent("two", { worktree: { branch: "ticket/1" } }),
  );
  expect(started.text).toContain("does not fall back");
  expect(taken).toMatchObject({ isError: true, text: expect.stringContaining("already exists") });
  const { path } = started.details.worktree;
  await answer.reached;
  expect(await pi.use(remove("ticket/1", true), remove(repo.root))).toMatchObject([
    { isError: true, text: expect.stringContaining("still running") },
    { isError: true, text: expect.stringContaining("No managed worktree") },
  ]);
  answer.release();
  const [result] = await world.arrived(1);
  expect(result.details.worktree).toMatchObject({
    path,
    baseSha: base,
    commitsAhead: 1,
    clean: false,
    changedFiles: ["b.txt", "c.txt"],
    untrackedFiles: ["c.txt"],
  });
  expect(
    await pi.use(
      call("worktree_list", {}),
      remove(path),
      call("subagent_resume", { sessionPath: result.details.sessionFile }),
    ),
  ).toMatchObject([
    { text: expect.stringMatching(/^- ticket\/1 in .* 1 commit ahead .* Blocked: it has uncommitted work/) },
    { isError: true, text: expect.stringContaining("uncommitted work") },
    { isError: true, text: expect.stringContaining(`cwd set to ${path}`) },
  ]);
  checkout(path).git("switch", "-q", "--detach");
  expect(await pi.command("/worktree list")).toContain("Blocked: it is on no branch");
  expect(await pi.command(`/worktree remove --preserve ${path}`)).toContain(
    "stays, because it is on no branch",
  );
  checkout(path).git("switch", "-q", "ticket/1");
  expect(checkout(path).read("c.txt")).toBe("c\n");
  expect(await pi.command("/worktree remove ticket/1 --preserve")).toMatch(
    /^Removed .* holds the uncommitted work/,
  );
  expect(existsSync(path)).toBe(false);
  expect(repo.git("ls-tree", "--name-only", "ticket/1")).toBe("a.txt\nb.txt\nc.txt");
  expect(repo.git("status", "--porcelain")).toBe("?? dirty.txt");
  expect(await pi.command("/worktree list")).toBe("This project has no managed worktrees.");
});

test("in tmux, a person works with an interactive subagent until it is done, and its worktree's pane goes with the worktree", async () => {
  const script = { one: ["What next?", [call("subagent_done", {})], "We agreed."] };
  const { world, pi, tmux, shows, type, panes } = await inTmux(script);
  await pi.use(subagent("one", { interactive: true, worktree: { branch: "talk" } }));
  const pane = (await world.recordWhen("one", ({ agent }) => agent.placement)).agent.placement.pane.id;
  await shows(pane, "What next?");
  expect(world.messages()).toEqual([]);
  await type(pane, "That is all");
  await world.drained();
  expect(world.messages()).toMatchObject([{ content: expect.stringContaining("We agreed.") }]);

  await type(pane, "sh -c 'echo $((6 * 8))ok; exec cat'");
  await shows(pane, "48ok");
  expect(await pi.use(remove("talk"))).toMatchObject([
    { isError: true, text: expect.stringContaining("in use by process") },
  ]);
  tmux("send-keys", "-t", pane, "C-d");
  await type(pane, "echo $((6 * 7))ok");
  await shows(pane, "42ok");
  expect(await pi.use(remove("talk"))).toMatchObject([{ details: { status: "removed" } }]);
  expect(panes()).not.toContain(pane);
});

test("in Pi's terminal interface, /subagent shows in the widget, opens a window, and ends as a folded card", async () => {
  const answer = paused("First line.\n\nSecond line.\n\nThird line.\n\nLast line.");
  const world = await delegating(
    { one: [answer], parent: ["Thanks."] },
    { roles: { scout: `---\nauto-exit: true\n---\n${taskFor("one")}` } },
  );
  const { tmux, pane, stop } = startTmux(world.env);
  onTestFinished(stop);
  const screen = () => tmux("capture-pane", "-pJ", "-t", pane);
  const shows = (pattern) => until(() => pattern.test(screen()));
  tmux(
    "respawn-pane",
    "-k",
    "-t",
    pane,
    "-c",
    world.repo.root,
    process.execPath,
    ...PI_ARGUMENTS,
    "--session",
    world.session,
    "/subagent scout Look around",
  );
  await answer.reached;
  await shows(/scout.*\$0\.00/);
  expect(tmux("list-windows", "-F", "#{window_name}")).toContain("scout ← project");
  answer.release();
  await shows(/Thanks\./);
  expect(screen()).toMatch(/First line\..*to expand/s);
  expect(screen()).not.toContain("Last line.");
  tmux("send-keys", "-l", "-t", pane, "/subagent sc");
  await shows(/→ scout/);
});

test("/worktree continues the conversation in a pane of the user's own", async () => {
  const script = { moved: [[write("new.txt", "new\n")], "Written there."] };
  const { world, pi, tmux, shows, type, panes } = await inTmux(script);
  await pi.use(call("subagents_list", {}));
  await pi.idle();
  const [, path] = /continues in (.*), on the branch next/.exec(
    await pi.command(`/worktree next ${taskFor("moved")}`),
  );
  const pane = tmux("display-message", "-p", "#{pane_id}");
  await shows(pane, "Written there.");
  const [request] = world.requests("moved");
  expect(request.texts).toContain("No roles are installed. A subagent needs none.");
  expect(toolNames(request)).toContain("worktree_list");
  expect(toolNames(request)).not.toContain("caller_ping");
  const there = checkout(path);
  expect([there.read("new.txt"), world.repo.has("new.txt")]).toEqual(["new\n", false]);
  there.commit();
  expect(await pi.command("/worktree remove next")).toContain("in use by process");
  await type(pane, "/quit");
  await until(() => !panes().includes(pane));
  expect(await pi.command("/worktree remove next")).toMatch(/^Removed/);
  expect(world.messages()).toEqual([]);
});

test("in Herdr, subagents fill shared tabs as config.json says", async () => {
  const answers = [paused(), paused(), paused()];
  const script = { a: [answers[0]], b: [answers[1]], c: [answers[2]] };
  const world = await delegating(script, {
    settings: { host: "herdr" },
    config: { panes: { maxPerTab: 2, direction: "down" } },
  });
  const herdr = await startHerdr({ input: false });
  onTestFinished(herdr.stop);
  const pi = await drive(world, script, [], { env: herdr.env });
  await pi.use(subagent("a"), subagent("b"), subagent("c"));
  await Promise.all(answers.map(({ reached }) => reached));
  const { panes } = await herdr.call("pane.list", { workspace_id: herdr.env.HERDR_WORKSPACE_ID });
  expect([...Map.groupBy(panes, ({ tab_id }) => tab_id).values()].map(({ length }) => length)).toEqual([
    1, 2, 1,
  ]);
  expect(herdr.requests.filter(({ method }) => method === "pane.move")).toMatchObject([
    { params: { destination: { split: "down" } } },
  ]);
  for (const { release } of answers) release();
  await world.drained(3);
  expect(world.messages().map(({ details }) => details.status)).toEqual(Array(3).fill("completed"));
});

test("a cancel while the pane is still opening is requested, and ends the subagent once", async () => {
  const script = { one: [paused()] };
  const world = await delegating(script, { settings: { host: "herdr" } });
  const herdr = await startHerdr({ input: false });
  onTestFinished(herdr.stop);
  const opening = paused(({ id }) => ({ id, result: { type: "pong", version: "0.8.2", protocol: 20 } }));
  herdr.overrides.ping = opening;
  const pi = await drive(world, script, [], { env: herdr.env });
  await pi.use(subagent("one"));
  await opening.reached;
  expect(await pi.use(call("subagent_cancel", { name: "one" }))).toMatchObject([
    { details: { status: "requested" } },
  ]);
  opening.release();
  await world.drained();
  expect(world.messages()).toMatchObject([{ details: { error: "cancelled" } }]);
  expect(world.requests("one")).toEqual([]);
});
