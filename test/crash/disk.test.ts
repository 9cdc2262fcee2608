// A disk that is full and a folder that is read-only give a clear error, and lose nothing.
import { execFileSync, spawnSync } from "node:child_process";
import { chmodSync, readdirSync, rmSync, statfsSync, writeFileSync } from "node:fs";
import { describe, expect, onTestFinished, test } from "vitest";
import { recover } from "../../engine/replica/recover.ts";
import { scratch } from "../support/repo.ts";
import { EVERY_STEP, expectJoinable, expectTidy, forEachStep, withCopy } from "./support.ts";

const timeout = EVERY_STEP ? 3_600_000 : 600_000;

/** Whatever the command said, the copy's work is whole, and the parent has all of a join or none. */
async function expectNothingLost(at, { status, stderr }, cause) {
  expect(status).toBeOneOf([0, 2]);
  expect(stderr).toMatch(status === 0 ? /^$/ : cause);
  const pending = stderr.includes('"replicate recover"');
  expect(
    pending ||
      [at.unjoined, at.copy.joined].some((whole) => JSON.stringify(whole) === JSON.stringify(at.files())),
  ).toBe(true);
  expect((await at.run(recover())).failures).toEqual([]);
  await expectTidy(at);
  await expectJoinable(at);
}

describe("no space left", { timeout }, () => {
  // "fill" fails every later write too, as a full disk does. "fail" fails one call.
  test.for([
    ["fill", "join", "copy"],
    ["fail", "join", "copy"],
    ["fill", "discard", "copy"],
    ["fill", "fork", "next"],
  ])("%s at each write of %s", async ([action, ...args]) => {
    const steps = await (await withCopy()).stepsOf(args);
    const writes = steps.filter(({ step }) =>
      (action === "fail"
        ? /^(rename|link|mkdir) .*(project\/[^.]|journals)/
        : /^(write|copyFile|link|symlink|mkdir)/
      ).test(step),
    );
    const stride = EVERY_STEP ? 1 : Math.ceil(writes.length / 6);
    const chosen = writes.filter((_, index) => index % stride === stride >> 1);
    expect(chosen.length).toBeGreaterThan(4);
    await forEachStep(chosen, async (step) => {
      const at = await withCopy();
      await expectNothingLost(at, await at.command(args, { ...step, action }), /no space left on device/);
    });
  });

  test("a join that fails has still saved the copy, whose checkout may then go", async () => {
    const at = await withCopy();
    const trap = { step: "mkdir state/journals/ID/stage", action: "fail" };
    expect((await at.command(["join", "copy"], trap)).status).toBe(2);
    rmSync(at.copy.root, { recursive: true });
    expect((await at.command(["join", "copy", "--force"])).status).toBe(0);
    expect(at.files()).toEqual(at.copy.joined);
  });

  test("a journal that cannot be closed does not undo what the user does next", async () => {
    const at = await withCopy();
    const obstacle = `${at.home}/children/${at.copy.id}/joins`;
    writeFileSync(obstacle, "");
    for (const command of ["join", "restore"]) expect((await at.command([command, "copy"])).status).toBe(0);
    expect(readdirSync(`${at.home}/journals`)).toHaveLength(1);
    rmSync(obstacle);
    await at.run(recover());
    expect(await at.children()).toMatchObject([{ state: "restored" }]);
  });

  const mount = (folder) =>
    spawnSync("mount", ["-t", "tmpfs", "-o", "size=32m", "tmpfs", folder]).status === 0;

  test("on a real file system", async ({ skip }) => {
    const disk = scratch();
    if (!mount(disk)) skip("Only root may mount a small file system.");
    onTestFinished(() => void execFileSync("umount", ["--lazy", disk]));
    const statuses = new Set();
    for (const pages of EVERY_STEP
      ? Array.from({ length: 40 }, (_, index) => index)
      : [0, 4, 8, 12, 16, 60]) {
      const base = `${disk}/${pages}`;
      const at = await withCopy(base);
      const { bavail, bsize } = statfsSync(disk);
      writeFileSync(`${disk}/filler`, Buffer.alloc((bavail - pages) * bsize));
      const result = await at.command(["join", "copy"]);
      rmSync(`${disk}/filler`);
      statuses.add(result.status);
      await expectNothingLost(at, result, /no space left on device/i);
    }
    expect(statuses).toEqual(new Set([0, 2]));
  });
});

// Root ignores permissions until it gives up its privileges.
const UNPRIVILEGED = process.getuid() === 0 ? ["setpriv", "--inh-caps=-all", "--bounding-set=-all"] : [];

test.for([
  ["join", "project/becomes-file"],
  ["join", "project/old"],
  ["join", "project"],
  ["join", "project/.git/objects"],
  ["join", "state"],
  ["discard", "state/checkouts"],
  ["fork", "project/.git"],
])("%s with a read-only %s", async ([name, place]) => {
  const at = await withCopy();
  const folder = place.replace("project", at.parent.root).replace(/^state/, at.home);
  chmodSync(folder, 0o500);
  const result = await at.command([name, "copy"], undefined, UNPRIVILEGED);
  chmodSync(folder, 0o700);
  expect(result).toMatchObject({ status: 2, stderr: expect.stringContaining(folder) });
  expect(at.files()).toEqual(at.unjoined);
  await expectNothingLost(at, result, /permission denied/);
});
