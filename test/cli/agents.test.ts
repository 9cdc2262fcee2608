// The commands on copies that real Pi made, after their parent has gone.
import { existsSync } from "node:fs";
import { expect, test } from "vitest";
import { isAlive } from "../../engine/platform/process.ts";
import { exited, paused, replicate as copyOf, stage, write } from "../pi/harness.ts";
import { replicate } from "../support/engine.ts";

test("show, cancel, join and prune deal with copies that no Pi watches", async () => {
  const [finish, stuck, doomed] = [paused("All done.\x1b[2J"), paused(), paused()];
  const world = await stage({
    parent: [[copyOf("done"), copyOf("stuck"), copyOf("doomed")]],
    done: [[write("done.txt", "done")], finish],
    stuck: [[write("stuck.txt", "stuck")], stuck],
    doomed: [doomed],
  });
  const run = (...args) => replicate(world.home, world.repo.root, ...args);
  const processOf = async (name) =>
    (await world.recordWhen(name, ({ agent }) => agent.placement)).agent.placement.process;
  const pi = await world.open();
  await pi.prompt();
  await Promise.all([finish.reached, stuck.reached, doomed.reached]);
  const processes = await Promise.all(["done", "stuck", "doomed"].map(processOf));
  await pi.kill();
  finish.release();
  process.kill(processes[2].pid, "SIGKILL");
  await Promise.all([exited(processes[0]), exited(processes[2])]);

  const states = Object.fromEntries(run("list", "--json").json.map(({ name, state }) => [name, state]));
  expect(states).toEqual({ done: "finished", stuck: "running", doomed: "failed" });
  expect(run("show", "done").stdout).toMatch(
    /cost +\$0\.0200 for 2,000 tokens\n[^]*Task\nDo the done part\.\n\nAnswer\nAll done\.\\x1b\[2J/,
  );
  expect(run("join", "stuck")).toMatchObject({ status: 2, stderr: expect.stringContaining("still working") });
  expect(run("cancel", "stuck", "--json")).toMatchObject({ status: 0, json: { status: "confirmed" } });
  expect(isAlive(processes[1])).toBe(false);
  expect(run("join", "stuck", "--json").json).toMatchObject({ status: "applied", paths: ["stuck.txt"] });

  // The parent comes back for its results, after which nothing else holds the failed copy.
  await world.open();
  await world.drained(3);
  run("discard", "doomed");
  const { error, sessionFile } = run("show", "doomed", "--json").json;
  expect(error).toContain("killed");
  run("prune", "--older-than", "0");
  expect(run("list", "--json").json).toMatchObject([{ name: "doomed" }]);
  expect(existsSync(sessionFile)).toBe(true);
});
