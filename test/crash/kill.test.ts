// Kills the real command with SIGKILL after each durable step, then recovers and repeats it.
import { appendFileSync, mkdtempSync, rmSync, statSync } from "node:fs";
import { describe, expect, onTestFinished, test } from "vitest";
import { fork } from "../../engine/replica/fork.ts";
import { joinAndRetire } from "../../engine/replica/join.ts";
import { prune } from "../../engine/replica/prune.ts";
import { recoverCrashes } from "../../engine/replica/recover.ts";
import { restore } from "../../engine/replica/restore.ts";
import { discard } from "../../engine/replica/retire.ts";
import { undo } from "../../engine/replica/undo.ts";
import { filesUnder } from "../support/engine.ts";
import { checkout, scratch } from "../support/repo.ts";
import { distinct, EVERY_STEP, expectJoinable, expectTidy, forEachStep, withCopy } from "./support.ts";

const SPARES = { spares: 4 };
const timeout = EVERY_STEP ? 3_600_000 : 600_000;
const LAST_SWAP = { step: "link state/journals/ID/stage/8.new project/new/added.txt", action: "kill" };

/** `prepare` makes the state before the command; `verify` gets it after the crash and its recovery. */
async function expectSurvival(args, prepare, verify, choose = distinct) {
  const steps = choose(await (await prepare()).stepsOf(args));
  await forEachStep(steps, async (step, index) => {
    const at = await prepare();
    expect(await at.command(args, { ...step, action: "kill" })).toMatchObject({ signal: "SIGKILL" });
    // `recoverCrashes` is what every other command does first.
    const byCommand = async () => JSON.parse((await at.command(["recover", "--json"])).stdout);
    expect((await (index % 6 ? at.run(recoverCrashes) : byCommand())).failures).toEqual([]);
    await expectTidy(at);
    await verify(at);
  });
  console.info(`replicate ${args.join(" ")}: killed at ${steps.length} steps`);
}

async function expectRestorable({ run, copy, files, unjoined }) {
  const { root } = (await run(restore(copy.id))).checkout;
  expect(filesUnder(root)).toMatchObject(copy.work);
  expect(checkout(root).git("ls-files", "old")).toBeOneOf(["", "old/removed.txt"]);
  expect(checkout(root).has("old")).toBe(false);
  expect(files()).toEqual(unjoined);
}

describe("a crash loses nothing and leaves nothing behind", { timeout }, () => {
  test("in a fork", () =>
    expectSurvival(
      ["fork", "next"],
      async () => {
        const at = await withCopy();
        // The fork recycles this copy's checkout.
        await at.run(joinAndRetire(at.copy.id, SPARES));
        return at;
      },
      async ({ run, parent, files, copy, children }) => {
        expect(files()).toEqual(copy.joined);
        const made = (await children())[1] ?? (await run(fork("next", parent.root)));
        expect(made.checkout.branch).toBe("replica/project/next");
        expect(filesUnder(made.checkout.root)).toEqual(copy.joined);
      },
    ));

  test("in a join and its clean-up", () => expectSurvival(["join", "copy"], withCopy, expectJoinable));

  test.skipIf(
    statSync("/dev/shm", { throwIfNoEntry: false })?.dev === statSync(scratch()).dev ||
      process.platform !== "linux",
  )("in a join whose state folder is on another file system", () => {
    const base = mkdtempSync("/dev/shm/replicate-test-");
    onTestFinished(() => rmSync(base, { recursive: true }));
    const staging = ({ step }) =>
      /stage\.near$|near\.part$|stage-ID$|journals\/ID\/stage$|applied/.test(step);
    const choose = (steps) => steps.filter(EVERY_STEP ? ({ step }) => /journals|stage/.test(step) : staging);
    return expectSurvival(
      ["join", "copy"],
      () => withCopy(mkdtempSync(`${base}/t`), scratch()),
      expectJoinable,
      choose,
    );
  });

  test("in an undo", () =>
    expectSurvival(
      ["undo", "copy"],
      async () => {
        const at = await withCopy();
        await at.run(joinAndRetire(at.copy.id, SPARES));
        return at;
      },
      async ({ run, copy, files, unjoined, children }) => {
        const [{ state, outcome }] = await children();
        expect(outcome.status).toBe("applied");
        expect(files()).toEqual(state === "undone" ? unjoined : copy.joined);
        if (state !== "undone") await run(undo(copy.id));
        expect(files()).toEqual(unjoined);
      },
    ));

  test("in a discard", () =>
    expectSurvival(["discard", "copy"], withCopy, async (at) => {
      await at.run(discard(at.copy.id, SPARES));
      expect(await at.children()).toMatchObject([{ state: "discarded" }]);
      await expectRestorable(at);
    }));

  test("in a restore", () =>
    expectSurvival(
      ["restore", "copy"],
      async () => {
        const at = await withCopy();
        await at.run(discard(at.copy.id, { spares: 0 }));
        // Its old branch name is taken, so the crash can leave one that no record names.
        await at.run(fork("copy", at.parent.root));
        return at;
      },
      expectRestorable,
    ));

  test("in a prune", () =>
    expectSurvival(
      ["prune", "--older-than", "0"],
      async () => {
        const at = await withCopy();
        await at.run(joinAndRetire(at.copy.id, { spares: 0 }));
        return at;
      },
      async (at) => {
        await at.run(prune({ days: 0, spareDays: 0 }));
        expect(await at.children()).toEqual([]);
        expect(at.parent.git("for-each-ref", "refs/replicate")).toBe("");
        expect(at.files()).toEqual(at.copy.joined);
      },
    ));

  test("in the recovery of a join, with a file edited since", () =>
    expectSurvival(
      ["recover"],
      async () => {
        const at = await withCopy();
        expect((await at.command(["join", "copy"], LAST_SWAP)).signal).toBe("SIGKILL");
        appendFileSync(at.parent.path("edited.txt"), "after the crash\n");
        return at;
      },
      async ({ run, copy, files, unjoined }) => {
        const edit = { "edited.txt": `${copy.joined["edited.txt"]}after the crash\n` };
        expect(files()).toEqual({ ...unjoined, ...edit });
        const { notes } = await run(joinAndRetire(copy.id, SPARES));
        expect(notes.filter((note) => note.includes("edited in the meantime"))).toEqual([
          expect.stringMatching(/^edited\.txt /),
        ]);
        expect(files()).toEqual({ ...copy.joined, ...edit });
      },
    ));
});

test("the next command reports a file edited since the crash, and prune spares its other version", async () => {
  const at = await withCopy();
  await at.command(["join", "copy"], LAST_SWAP);
  appendFileSync(at.parent.path("new/added.txt"), "after the crash\n");
  appendFileSync(at.parent.path("merged.txt"), "after the crash\n");
  const { status, stderr } = await at.command(["fork", "next"]);
  expect(status).toBe(0);
  expect(stderr).toMatch(/interrupted join of copy .* was rolled back/);
  expect(stderr).toContain("new/added.txt was edited in the meantime");
  expect(at.parent.read("new/added.txt")).toBe("added\nafter the crash\n");
  const [, other] = /merged\.txt .* Its other version is (\S+)\./.exec(stderr);
  await at.run(discard(at.copy.id, SPARES));
  await at.run(prune({ days: 0, spareDays: 0 }));
  expect(`644 ${checkout("/").read(other)}`).toBe(at.unjoined["merged.txt"]);
});

test("an operation in a running Pi rolls back a dead process's join before it reads the parent", async () => {
  const at = await withCopy();
  await at.command(["join", "copy"], LAST_SWAP);
  expect(at.files()).not.toEqual(at.unjoined);
  const next = await at.run(fork("next", at.parent.root));
  expect(filesUnder(next.checkout.root)).toEqual(at.unjoined);
});

test("a file saved where a dead discard had moved the checkout aside is kept, and so is the checkout", async () => {
  const { command, copy } = await withCopy();
  await command(["discard", "copy"], {
    step: "rename state/checkouts/copy-ID state/checkouts/copy-ID.closing",
    action: "kill",
  });
  copy.write({ "autosaved.txt": "saved\n" });
  expect(await command(["recover"])).toMatchObject({
    status: 2,
    stdout: expect.stringContaining(`${copy.root}.closing`),
  });
  expect(copy.read("autosaved.txt")).toBe("saved\n");
  rmSync(copy.root, { recursive: true });
  expect((await command(["recover"])).status).toBe(0);
  expect(filesUnder(copy.root)).toMatchObject(copy.work);
});
