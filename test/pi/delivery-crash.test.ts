// The parent is killed at each durable step between a copy's last answer and its clean-up.
import { cpSync, lstatSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { userEnvironment } from "../support/isolate.ts";
import { numbered, scratch } from "../support/repo.ts";
import { edit, entriesOf, exited, paused, replicate, stage } from "./harness.ts";

/** The store's commits, the session's entries and the swap. test/crash covers the other steps of a join. */
const DURABLE = /\/bell$|parent\.jsonl$|^rename \S+\.new project\//;
/** By default it recovers only from a kill that got further than the last. */
const EVERY_STEP = userEnvironment.CRASH_SWEEP === "all";

/** Returns a function that puts the folders back as they are now. A checkout's folder and `.git` stay the same. */
function remember(folders) {
  const saved = scratch();
  const options = {
    recursive: true,
    preserveTimestamps: true,
    filter: (path) => !lstatSync(path).isSocket(),
  };
  folders.forEach((folder, at) => cpSync(folder, join(saved, `${at}`), options));
  const empty = (folder) => {
    for (const name of readdirSync(folder)) {
      if (name === ".git") empty(join(folder, name));
      else rmSync(join(folder, name), { recursive: true });
    }
  };
  return () =>
    folders.forEach((folder, at) => {
      empty(folder);
      cpSync(join(saved, `${at}`), folder, options);
    });
}

test("one result, one cost entry and one join, wherever the parent dies", { timeout: 900_000 }, async () => {
  const answer = paused("The summary.");
  const world = await stage({
    parent: [[replicate("one")]],
    one: [[edit("a.txt", "\n5\n", "\n5\nadded\n")], answer],
  });
  const pi = await world.open();
  await pi.prompt().then(pi.idle);
  await answer.reached;
  const { id, agent } = await world.recordWhen("one", ({ state }) => state === "running");
  await pi.kill().then(answer.release);
  await exited(agent.placement.process);
  const restore = remember([world.repo.root, world.home]);
  const session = readFileSync(world.session);

  const NODE_COMPILE_CACHE = scratch();
  const reopen = (trap) => {
    const preload = `--require=${import.meta.dirname}/../crash/tripwire.cjs`;
    const trapped = trap && { TRIPWIRE: JSON.stringify(trap), NODE_OPTIONS: preload };
    return world.print([], { env: { NODE_COMPILE_CACHE, ...trapped }, prompt: "Any news?" });
  };
  const log = join(scratch(), "steps");
  expect(await reopen({ log })).toMatchObject({ code: 0, stderr: "" });
  const all = readFileSync(log, "utf8").trimEnd().split("\n");
  const steps = all
    .map((step, at) => ({ step, skip: all.slice(0, at).filter((earlier) => earlier === step).length }))
    .filter(({ step }) => DURABLE.test(step));

  const costs = () =>
    entriesOf(world.session).flatMap(({ type, usage }) => (type === "usage" ? usage.totalTokens : []));
  /** The steps of a delivery that have been taken, in their order. */
  async function progress() {
    const { agent, fork, state, checkout } = await world.record("one");
    const taken = {
      ended: agent.ending,
      saved: fork.saved,
      swapped: world.repo.read("a.txt").includes("added"),
      joined: state === "joined",
      booked: costs().length,
      written: world.results().length,
      acknowledged: agent.delivered,
      freed: !checkout.present,
      closed: agent.closed,
    };
    return Object.keys(taken).findLast((name) => taken[name]) ?? "adopted";
  }

  const reached = new Set();
  for (const step of steps) {
    restore();
    writeFileSync(world.session, session);
    // The model's own entries vary in number, so the trap for the last of them may never spring.
    if ((await reopen({ ...step, action: "kill" })).code === 0) continue;
    const point = await progress();
    if (reached.has(point) && !EVERY_STEP) continue;
    reached.add(point);
    const again = await reopen();
    const record = await world.record("one");
    expect({
      point,
      exit: [again.code, again.stderr],
      results: world.results().map(({ details }) => [details.summary, details.join.status]),
      costs: costs(),
      file: world.repo.read("a.txt"),
      record: [
        record.id,
        record.state,
        record.fork.joins.length,
        record.agent.delivered,
        record.agent.closed,
      ],
      branches: world.repo.git("branch", "--format=%(refname:short)"),
      left: ["checkouts", "journals"].flatMap((name) => readdirSync(join(world.home, name))),
    }).toEqual({
      point,
      exit: [0, ""],
      results: [["The summary.", "applied"]],
      costs: [2000],
      file: numbered(40, { 5: "5\nadded" }),
      record: [id, "joined", 1, true, true],
      branches: "main",
      left: [],
    });
  }
  expect([...reached].sort().join(" ")).toBe(
    "acknowledged adopted booked closed ended freed joined saved swapped written",
  );
});
