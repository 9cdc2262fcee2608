// Interrupts, cancels, model fallback and notices, on real Pi.
import { execFileSync } from "node:child_process";
import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { builtFile } from "../../engine/built-file.ts";
import { terminateTree } from "../../engine/platform/process-tree.ts";
import { identify, isAlive } from "../../engine/platform/process.ts";
import { bash, blockingCommand, call, paused, until } from "../pi/harness.ts";
import { delegating, drive, subagent } from "./support.ts";

const BOTH = "scripted/script, scripted/other";
const cancel = (name) => call("subagent_cancel", { name });
const modelsOf = (world, name) => world.requests(name).map(({ body }) => body.model);

test("the next model carries on after one fails, and a subagent whose models all fail says why", async () => {
  const world = await delegating(
    {
      parent: [
        [subagent("one", { model: "task:coding", thinking: "high" }), subagent("two", { model: BOTH })],
        "Waiting.",
      ],
      one: [[bash("echo once >> log.txt")], { error: "No access" }, "Finished."],
      two: [{ error: "First refusal" }, { error: "Second refusal" }],
    },
    { config: { models: { tasks: { coding: ["logged/out", "scripted/script", "scripted/other"] } } } },
  );
  await world.print();
  expect(modelsOf(world, "one")).toEqual(["script", "script", "other"]);
  expect(world.requests("one")[2].body.reasoning_effort).toBe("high");
  expect(world.repo.read("log.txt")).toBe("once\n");
  const results = world.messages().sort((a, b) => a.details.name.localeCompare(b.details.name));
  expect(results).toMatchObject([
    {
      content: expect.stringMatching(/Finished\..*scripted\/script failed: .*No access/s),
      details: { status: "completed", model: "scripted/other", fallbackAttempts: BOTH.split(", ") },
    },
    {
      content: expect.stringMatching(/Second refusal.*First refusal/s),
      details: { status: "failed", exitCode: 1 },
    },
  ]);
});

test("a cancel in the middle of a fallback wins, and the next model is never asked", async () => {
  const script = { one: [{ error: "No access" }] };
  const world = await delegating(script);
  // The switch of model is held open until the signal to stop arrives, and then races it.
  const hold = world.extension(
    "hold",
    `const { writeFileSync } = await import("node:fs");
    if (process.env.PI_SUBAGENT_ID) pi.on("model_select", ({ model }) => model.id === "other" && new Promise((resolve) => {
      process.once("SIGTERM", resolve);
      writeFileSync("${world.folder}/switching", "");
    }));`,
  );
  const pi = await drive(world, script, hold);
  await pi.use(subagent("one", { model: BOTH }));
  await until(() => existsSync(join(world.folder, "switching")));
  expect(await pi.use(cancel("one"))).toMatchObject([{ details: { status: "confirmed" } }]);
  expect(isAlive((await world.record("one")).agent.placement.process)).toBe(false);
  await world.drained();
  expect(await pi.use(cancel("one"))).toMatchObject([{ details: { status: "already-terminal" } }]);
  expect(modelsOf(world, "one")).toEqual(["script"]);
  expect(world.messages()).toMatchObject([
    {
      content: expect.stringMatching(/was cancelled.*scripted\/script failed/s),
      details: {
        error: "cancelled",
        cancellation: {
          termination: "confirmed",
          requestedAt: expect.any(Number),
          confirmedAt: expect.any(Number),
        },
      },
    },
  ]);
});

test("an interrupted subagent stays open and silent, until it is continued or cancelled", async () => {
  const [shell, answer] = [blockingCommand(), paused()];
  const script = { one: [[bash(shell.command)], "Changed course."], two: [answer] };
  const world = await delegating(script);
  const pi = await drive(world, script);
  const [one, two] = await pi.use(subagent("one"), subagent("two", { name: "one" }));
  await Promise.all([shell.entered(), answer.reached]);
  const [a, b] = [{ id: one.details.id }, { id: two.details.id }];
  expect(
    await pi.use(
      call("subagent_interrupt", { name: "one" }),
      cancel("none"),
      call("subagent_cancel", {}),
      call("subagent_stop", a),
      call("subagent_send", { ...a, message: "Hurry." }),
    ),
  ).toMatchObject([
    { isError: true, text: expect.stringMatching(`ambiguous.*${a.id}`) },
    { isError: true, text: expect.stringMatching(`no subagent "none".*${b.id}`) },
    { isError: true, text: "Give the subagent's id or name." },
    { isError: true, text: expect.stringContaining("no specialist") },
    { details: { outcome: "rejected-busy" } },
  ]);
  const interrupted = { details: { status: "interrupt_requested" } };
  expect(
    await pi.use(call("subagent_interrupt", { ...a, name: "ignored" }), call("subagent_interrupt", b)),
  ).toMatchObject([interrupted, interrupted]);
  expect(world.messages()).toEqual([]);
  expect(
    await pi.use(call("subagent_send", { ...a, message: "Try another way." }), call("subagent_cancel", b)),
  ).toMatchObject([{ details: { outcome: "dispatched" } }, { details: { status: "confirmed" } }]);
  await world.drained(2);
  expect(world.requests("one")[1].texts.at(-1)).toBe("Try another way.");
  expect(Object.fromEntries(world.messages().map(({ details }) => [details.id, details.status]))).toEqual({
    [a.id]: "completed",
    [b.id]: "cancelled",
  });
});

test("a subagent can be interrupted as it starts, and pi -p does not wait for it", async () => {
  const world = await delegating({
    parent: [[subagent("one"), call("subagent_interrupt", { name: "one" })]],
    one: [paused()],
  });
  expect(await world.print()).toMatchObject({ code: 0 });
  expect(world.replies("subagent_interrupt")[0].text).toContain("It stays open");
  expect(isAlive((await world.record("one")).agent.placement.process)).toBe(true);
  expect(world.messages()).toEqual([]);
});

test("the parent hears once of no progress, a stall and a recovery, and the command line can cancel the subagent", async () => {
  const shell = blockingCommand();
  const script = { one: [[bash(shell.command)]] };
  const world = await delegating(script, { config: { supervision: { hangWarningMinutes: 0.01 } } });
  const pi = await drive(world, script);
  const [{ details }] = await pi.use(subagent("one"));
  await shell.entered();
  const notices = () => world.messages("subagent_status").map(({ content }) => content);
  await until(() => /no progress.*its bash call/.test(notices().at(-1) ?? ""));
  const before = notices().length;
  const { pid } = (await world.record("one")).agent.placement.process;
  process.kill(pid, "SIGSTOP");
  await until(() => /has stalled/.test(notices().at(-1)));
  world.put("herdr-agents/config.json", '{"supervision": {"hangWarningMinutes": 0}}');
  process.kill(pid, "SIGCONT");
  await until(() => /has recovered/.test(notices().at(-1)));
  expect(notices()).toHaveLength(before + 2);
  execFileSync(process.execPath, [builtFile("cli.js"), "cancel", details.id], {
    cwd: world.repo.root,
    env: world.env,
  });
  expect(await world.arrived(1)).toMatchObject([{ details: { error: "cancelled" } }]);
});

test("a cancel stays unconfirmed for as long as a process of the subagent is out of reach", async () => {
  const script = {};
  const world = await delegating(script);
  const [shell, guarded] = [blockingCommand(), join(world.folder, "guarded")];
  // As one started with sudo, it has none of our variables and outlives its Pi, and the parent may not signal it.
  script.one = [[bash(`set -m; env -i /bin/sleep 600 & echo $! > ${guarded}; ${shell.command}`)]];
  const outOfReach = world.extension(
    "out-of-reach",
    `const { readFileSync } = await import("node:fs");
    const kill = process.kill;
    if (!process.env.PI_SUBAGENT_ID) process.kill = (pid, signal) => {
      if (pid === Number(readFileSync("${guarded}", "utf8"))) throw Object.assign(new Error(), { code: "EPERM" });
      return kill(pid, signal);
    };`,
  );
  const pi = await drive(world, script, outOfReach);
  await pi.use(subagent("one"));
  await shell.entered();
  const survivor = identify(Number(readFileSync(guarded, "utf8")));
  onTestFinished(() => terminateTree(survivor, 0));
  expect(await pi.use(cancel("one"))).toMatchObject([{ details: { status: "unconfirmed" } }]);
  expect(await world.arrived(1)).toMatchObject([
    { details: { cancellation: { termination: "unconfirmed" } } },
  ]);
  writeFileSync(guarded, "0");
  await pi.use(cancel("one"));
  expect(isAlive(survivor)).toBe(false);
  await world.drained();
  expect(world.messages()).toHaveLength(1);
});
