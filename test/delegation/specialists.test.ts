// Persistent specialists, on real Pi.
import { existsSync } from "node:fs";
import { dirname, join } from "node:path";
import { expect, test } from "vitest";
import { isAlive } from "../../engine/platform/process.ts";
import { call, exited, paused, until } from "../pi/harness.ts";
import { delegating, drive, subagent } from "./support.ts";

const specialist = (name) => subagent(name, { persistent: true });
const send = (message, name = "one") => call("subagent_send", { name, message });
const stop = call("subagent_stop", { name: "one" });
const summaries = (world) =>
  world
    .messages()
    .map(({ details }) => [details.status, typeof details.task === "number" ? details.task : "end"]);

test("a specialist takes one task at a time, asks for help, outlives a failure, and finishes its task before it stops", async () => {
  const [first, last] = [paused("First."), paused("Last.")];
  const script = { one: [first, [call("caller_ping", { message: "Which?" })], { error: "Refused" }, last] };
  const world = await delegating(script, { config: { persistent: { maxAgents: 1 } } });
  const pi = await drive(world, script);
  expect(await pi.use(specialist("one"), specialist("two"))).toMatchObject([
    { details: { status: "started" } },
    { isError: true, text: expect.stringContaining("persistent.maxAgents") },
  ]);
  expect(await pi.use(send("Too soon."), call("subagent_cancel", { name: "one" }))).toMatchObject([
    { details: { outcome: "rejected-busy" } },
    { isError: true, text: expect.stringContaining("subagent_stop") },
  ]);
  first.release();
  await world.arrived(1);
  expect(world.booked()).toBeCloseTo(0.01);
  await world.recordWhen("one", ({ agent }) => agent.reported === 1);
  expect((await pi.use(call("subagents_list", {})))[0].text).toMatch(
    /Specialists:\n- one \(id \w+\): idle, 1 task done, on scripted\/script/,
  );

  expect(await pi.use(send("Second task."))).toMatchObject([{ details: { outcome: "dispatched", task: 2 } }]);
  expect(await world.arrived(1, "subagent_ping")).toMatchObject([
    { content: expect.stringMatching(/Which\?.*subagent_send/s) },
  ]);
  await pi.use(send("This one."));
  await world.arrived(2);
  await pi.use(send("Once more."));
  expect(await pi.use(stop)).toMatchObject([{ details: { status: "stop_pending" } }]);
  last.release();
  await world.drained();
  expect(summaries(world)).toEqual([
    ["completed", 1],
    ["failed", 3],
    ["completed", 4],
    ["stopped", "end"],
  ]);
  expect(world.requests("one").at(-1).texts.join()).toMatch(
    /First\..*Second task\..*This one\..*Once more\./s,
  );
  expect(world.requests("one").at(-1).texts.join()).not.toContain("Too soon.");
  expect(world.booked()).toBeCloseTo(0.03);
  expect(
    await pi.use(
      send("Late."),
      call("subagent_resume", { sessionPath: world.messages()[0].details.sessionFile }),
    ),
  ).toMatchObject([
    { isError: true, text: expect.stringContaining("already ended") },
    { isError: true, text: expect.stringContaining("It is a specialist") },
  ]);
});

test("a specialist outlives a killed parent, which then gets each result once and can send more", async () => {
  const second = paused("Second.");
  const script = { one: ["First.", second, "Third."] };
  const world = await delegating(script);
  const killed = await drive(world, script);
  const [{ details }] = await killed.use(specialist("one"));
  await world.arrived(1);
  await killed.use(send("Second task."));
  await second.reached;
  await killed.kill();
  second.release();
  await until(() => existsSync(join(dirname(details.sessionFile), "result-2.json")));

  const pi = await drive(world, script);
  await world.arrived(2);
  await pi.use(send("Third task."));
  await world.arrived(3);
  const { process: child } = (await world.record("one")).agent.placement;
  process.kill(child.pid, "SIGKILL");
  await world.drained();
  expect(summaries(world)).toEqual([
    ["completed", 1],
    ["completed", 2],
    ["completed", 3],
    ["failed", "end"],
  ]);
  expect(world.messages().at(-1).content).toMatch(/killed or crashed.*cannot be resumed/s);
  expect(world.booked()).toBeCloseTo(0.03);
});

test("a specialist cancelled while its parent is dead still gives its finished task first", async () => {
  const first = paused("First.");
  const script = { one: [first] };
  const world = await delegating(script);
  const killed = await drive(world, script);
  const [{ details }] = await killed.use(specialist("one"));
  await first.reached;
  await killed.kill();
  first.release();
  await until(() => existsSync(join(dirname(details.sessionFile), "result-1.json")));
  expect(await world.cancel(details.id)).toBe("confirmed");
  await world.print();
  expect(summaries(world)).toEqual([
    ["completed", 1],
    ["cancelled", "end"],
  ]);
  expect(world.booked()).toBeCloseTo(0.01);
});

test("pi -p waits for a specialist's task but not for the specialist, which a later run can stop", async () => {
  const script = { parent: [[specialist("one")], "Waiting.", "Got it.", [stop], "Stopping.", "Stopped."] };
  const world = await delegating(script);
  const first = paused();
  script.one = [first];
  script.parent[1] = () => (first.release(), "Waiting.");
  expect(await world.print()).toMatchObject({ code: 0 });
  const { process } = (await world.record("one")).agent.placement;
  expect([summaries(world), isAlive(process)]).toEqual([[["completed", 1]], true]);
  expect(await world.print()).toMatchObject({ code: 0 });
  expect(world.replies("subagent_stop")).toMatchObject([{ details: { status: "stop_requested" } }]);
  expect(summaries(world).at(-1)).toEqual(["stopped", "end"]);
  await exited(process);
});

test("a specialist with no pane ends once its parent has been away for an hour", async () => {
  const world = await delegating({ parent: [[specialist("one")], "Waiting."] });
  // On the signal, the child's clock jumps, and it looks at itself without waiting for its timer.
  const clock = world.extension(
    "clock",
    `if (process.env.PI_SUBAGENT_ID) process.on("SIGUSR2", () => {
      const now = Date.now;
      Date.now = () => now() + 3_600_000;
      pi.sendUserMessage("/replicate-child", { expandPromptTemplates: true });
    });`,
  );
  await world.print(clock);
  const { process: child } = (await world.record("one")).agent.placement;
  process.kill(child.pid, "SIGUSR2");
  await exited(child);
  await world.print();
  expect(world.messages().at(-1).content).toContain("closed for an hour");
});
