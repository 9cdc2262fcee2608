// Someone edits the parent, or presses Ctrl-C, just before a given step of a real join.
import { readdirSync, readFileSync } from "node:fs";
import { beforeAll, expect, test } from "vitest";
import { EVERY_STEP, expectJoinable, expectTidy, forEachStep, withCopy } from "./support.ts";

const EDIT = "a racing edit\n";
const JOIN = ["join", "copy", "--json"];
let applySteps;

beforeAll(async () => {
  const steps = await (await withCopy()).stepsOf(JOIN);
  const [first, last] = ["staged.json", "applied.json"].map((name) =>
    steps.findIndex(({ step }) => step.endsWith(name)),
  );
  applySteps = steps.slice(first, last + 1);
});

/** The steps that touch `path`, with the one before and the one after. */
function around(path) {
  const touches = (at) => applySteps[at]?.step.includes(`project/${path}`);
  return applySteps.filter((_, at) => EVERY_STEP || touches(at - 1) || touches(at) || touches(at + 1));
}

async function race(step, action, path) {
  const at = await withCopy();
  const { stdout } = await at.command(JOIN, { ...step, action, file: at.parent.path(path), text: EDIT });
  await expectTidy(at);
  return { ...at, outcome: JSON.parse(stdout) };
}

const isLastCheck = ({ step }) => step.endsWith("applied.json");
const isSwap = ({ step }) => /^rename \S+\.new project\/edited\.txt/.test(step);

// Two moments cannot be covered: a rename over the file between our last look and our own rename, and a
// write to the old file after our last look at that. docs/recovery.md says so.
test.for([
  ["edit-in-place", () => true],
  ["edit-by-rename", (step) => !isSwap(step)],
  ["edit-by-descriptor", (step) => !isLastCheck(step)],
])("an %s of a file being replaced is merged with the join", ([action, covered]) =>
  forEachStep(around("edited.txt").filter(covered), async (step) => {
    const { outcome, files, copy } = await race(step, action, "edited.txt");
    expect(outcome.status).toBe("applied");
    expect(files()).toEqual({ ...copy.joined, "edited.txt": copy.joined["edited.txt"] + EDIT });
  }),
);

test("a write through a descriptor after the last check is still in the displaced file", async () => {
  const { home, copy } = await race(applySteps.find(isLastCheck), "edit-by-descriptor", "edited.txt");
  const folder = `${home}/children/${copy.id}/joins`;
  const displaced = readdirSync(folder, { recursive: true }).filter((name) => name.endsWith(".old"));
  expect(displaced.filter((name) => readFileSync(`${folder}/${name}`, "utf8").endsWith(EDIT))).toHaveLength(
    1,
  );
});

test.for([
  ["edit-in-place", "old/removed.txt", `removed\n${EDIT}`],
  ["edit-by-rename", "old/removed.txt", `removed\n${EDIT}`],
  ["edit-in-place", "new/added.txt", EDIT],
])("an %s of %s as the join reaches it is a conflict that writes nothing", async ([action, path, text]) => {
  const step = applySteps.find((each) => each.step.includes(`project/${path}`));
  const { outcome, files, unjoined } = await race(step, action, path);
  expect(outcome).toMatchObject({ status: "conflict", paths: [], conflicts: [{ path }] });
  expect(files()).toEqual({ ...unjoined, [path]: `644 ${text}` });
});

test("Ctrl-C during the swaps lets the join finish whole", async () => {
  const at = await withCopy();
  const { status, signal, stderr } = await at.command(JOIN, {
    ...applySteps.find(isSwap),
    action: "interrupt",
  });
  expect({ status, signal, stderr }).toEqual({
    status: 2,
    signal: null,
    stderr: expect.stringContaining("Interrupted"),
  });
  expect(at.files()).toEqual(at.copy.joined);
  await expectTidy(at);
  await expectJoinable(at);
});

test("a worktree record is only hidden while git gc runs, which would die if it went", async () => {
  const at = await withCopy();
  const { parent, command, copy } = at;
  parent.write({ ".git/gc.pid": "" });
  for (const name of ["join", "restore", "discard"]) expect((await command([name, "copy"])).status).toBe(0);
  expect(parent.has(`.git/worktrees/replica-${copy.id}/commondir`)).toBe(true);
  expect(parent.git("worktree", "list")).not.toContain(copy.root);
  expect(parent.git("fsck", "--no-dangling")).toBe("");
  parent.write({ ".git/gc.pid": null });
  await command(["recover"]);
  await expectTidy(at);
});
