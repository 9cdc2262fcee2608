// The widget, the cards and /replicas, driven through real Pi's terminal interface.
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { descendantsOf } from "../../engine/platform/process-tree.ts";
import { isAlive } from "../../engine/platform/process.ts";
import { bash, blockingCommand, edit, paused, replicate, stage, until, write } from "../pi/harness.ts";
import { numbered } from "../support/repo.ts";
import { HEADLESS, terminal } from "./terminal.ts";

const line = (number, text) => edit("a.txt", `\n${number}\n`, `\n${text}\n`);

/** What the parent's model reads when the user next speaks. */
async function nextRequest(world, screen, prompt) {
  await screen.type(prompt);
  const request = await until(() => world.requests("parent").find(({ texts }) => texts.includes(prompt)));
  return request.texts.join("\n");
}

test("the widget follows a headless tree at any width, and /replicas steers it, shows a diff and cancels it", async () => {
  const [build, search] = [blockingCommand(), blockingCommand()];
  const world = await stage(
    {
      parent: [[replicate("one")], [replicate("two")]],
      one: [[replicate("deep", "Search the logs.")], "Over to deep.", "Heard you."],
      deep: [[write("deep.txt", "from below\n")], [bash(search.command)]],
      two: [[bash(build.command)]],
    },
    { settings: { ...HEADLESS, status: { quietThresholdMs: 1000 } } },
  );
  const screen = terminal(world, { width: 160 });
  await screen.shows(
    /3 copies · 2 quiet · \$0\.05 +alt\+r \/replicas/,
    /○ one ← project +waiting +\d+s +2\.0k \$0\.02/,
    /└ ! deep ← one +quiet \d+s +bash touch /,
    "replicate one  Do the one part.",
  );
  await screen.type("/reload");
  await screen.shows("Reloaded", "3 copies");
  screen.resize(60);
  await screen.shows(/^ ! two +quiet \d+s +bash .*… +\d+s +1\.0k \$0\.01$/m);

  screen.press("M-r");
  await screen.shows("3 running", "› ");
  screen.press("Up", "Up");
  await screen.shows("▌ Do the one part.", "Over to deep.");
  screen.press("m");
  await screen.type("Mind the tests");
  await screen.shows("▌ Mind the tests", "Heard you.");

  screen.resize(160);
  screen.press("Down");
  await screen.shows(/› └ ! deep.*│/, "▌ Search the logs.", "write deep.txt");
  expect(screen.text()).not.toContain("Over to deep.");
  screen.press("d");
  await screen.shows("1 file +1", "+from below");

  const pis = (await world.children()).map(({ agent }) => agent.placement.process);
  const tree = [...pis, ...(await Promise.all(pis.map((pi) => descendantsOf(pi)))).flat()];
  expect(tree.length).toBeGreaterThan(pis.length);
  screen.press("Down", "c");
  await screen.shows("Cancel two?");
  screen.press("n", "c", "y");
  await screen.shows("Cancelled two.", /✗ two +cancelled/, "2 running");
  screen.press("C");
  await screen.shows("Cancel 2 running copies?");
  screen.press("y");
  await screen.shows("Cancelled 2 running copies.", /✗ deep +cancelled/);
  expect(tree.filter(isAlive)).toEqual([]);

  await world.drained(3);
  screen.press("q");
  await screen.shows("✗ one ← project  cancelled", "✗ two ← project  cancelled");
  await screen.lacks("/replicas");
  const replies = () => ["parent", "one", "two", "deep"].flatMap(world.requests).length;
  await until(() => screen.text().includes(` $${(replies() / 100).toFixed(3)} `));
  expect(world.repo.has("deep.txt")).toBe(false);
});

test("a held join is reviewed, accepted and undone in a reopened session, and the model hears of each", async () => {
  const thinking = paused();
  const script = {
    parent: [[replicate("one")]],
    one: [[line(5, "five")], "First.\n\nSecond.\n\nThird.\n\nFourth."],
  };
  const world = await stage(script, { settings: { join: "review" } });
  await world.print();
  script.parent[world.requests("parent").length] = thinking;
  const screen = terminal(world, { args: ["--tui-mode", "regular"], width: 90 });
  const folded = await screen.shows("◆ one ← project  held · 1 file +1 -1", "M a.txt  +1 -1", "Third.");
  expect(folded).not.toContain("Fourth.");
  screen.press("C-o");
  await screen.shows("Fourth.");

  // The model is busy, and is then interrupted: the news must survive that.
  await screen.type("Think on.");
  await thinking.reached;
  await screen.type("/replicas");
  await screen.shows(/◆ one +held/, "The user reviews", "edit a.txt");
  screen.press("d");
  await screen.shows("│ -5", "│ +five");
  expect(world.repo.read("a.txt")).toBe(numbered(40));
  screen.press("a");
  await screen.shows("Joined one: 1 file changed.");
  expect(world.repo.read("a.txt")).toBe(numbered(40, { 5: "five" }));
  screen.press("q");
  await screen.lacks("Replicas ·");
  screen.press("Escape");
  await screen.shows("joined by you");
  expect(await nextRequest(world, screen, "And now?")).toMatch(/user applied .* "one".*\n- a\.txt/);

  world.repo.write({ "a.txt": numbered(40, { 5: "five", 30: "mine" }) });
  screen.press("M-r");
  await screen.shows("u undo");
  screen.press("u");
  await screen.shows("Undid one: 1 file changed back.", /↶ one +undone/);
  expect(world.repo.read("a.txt")).toBe(numbered(40, { 30: "mine" }));
  screen.press("q");
  await screen.shows("undone by you");
  expect(await nextRequest(world, screen, "And then?")).toMatch(/user undid .* "one".*\n- a\.txt/);
});

test("a conflict shows its lines, and is written with markers only if the user says yes", async () => {
  const answer = paused("Changed it.");
  const world = await stage(
    { parent: [[replicate("one")], [line(5, "ours")]], one: [[line(5, "theirs")], answer] },
    { settings: { ...HEADLESS, status: { enabled: false } } },
  );
  const screen = terminal(world, { args: ["/replicas"] });
  await screen.shows("no copies yet");
  await screen.type("Go on.");
  await answer.reached;
  expect(await screen.shows("Done.")).not.toContain("alt+r");
  answer.release();
  await screen.shows("◆ one ← project  conflict", "a.txt (content)", "disagree in one place");
  screen.press("C-o");
  await screen.shows(/<<<<<<< parent\n +ours\n +=======\n +theirs/);

  await world.drained();
  screen.press("M-r");
  await screen.shows("a accept");
  screen.press("a");
  await screen.shows("Join with conflict markers?");
  expect(world.repo.read("a.txt")).toBe(numbered(40, { 5: "ours" }));
  screen.press("y");
  await screen.shows("Resolve a.txt.");
  expect(world.repo.read("a.txt")).toContain("ours\n=======\ntheirs\n");
});

test("an undo in the files of a copy that is still working is refused", async () => {
  const build = blockingCommand();
  const below = paused();
  const world = await stage(
    {
      parent: [[replicate("one")]],
      one: [[replicate("deep")], () => (below.release(), "Waiting."), [bash(build.command)]],
      deep: [[write("deep.txt", "from below\n")], below],
    },
    { settings: HEADLESS },
  );
  const screen = terminal(world);
  await world.recordWhen("deep", ({ agent }) => agent.delivered);
  await build.entered();
  screen.press("M-r");
  await screen.shows("✓ deep ← one  joined · 1 file +1");
  screen.press("Down", "u");
  await screen.shows("Nothing was changed: one is still working");
  await build.open();
  await world.drained(2);
  expect(world.repo.read("deep.txt")).toBe("from below\n");
});

test("no escape in a name, task, command, path, file or answer reaches a terminal", async () => {
  const evil = (tag) => `${tag}\x1b]2;pwned\x07\x9b2J\u202e&#27;]2;pwned&#7;`;
  const build = blockingCommand();
  const world = await stage(
    {
      parent: [[replicate(evil("name"), "Refused."), replicate("one", evil("task"))]],
      one: [
        [write(evil("path"), `${evil("file")}\n`)],
        [bash(`echo '${evil("output")}'; ${build.command}`)],
        evil("answer"),
      ],
    },
    { settings: HEADLESS },
  );
  const log = join(world.folder, "terminal.log");
  writeFileSync(log, "");
  const screen = terminal(world, { width: 200, env: { PI_TUI_WRITE_LOG: log } });
  const shown = (tag) => `${tag}\\x1b]2;pwned\\x07`;
  await build.entered();
  await screen.shows(shown("name"), shown("task"), `working bash echo '${shown("output")}`);
  await build.open();
  await screen.shows(shown("answer"), shown("path"));
  screen.press("C-o", "M-r");
  await screen.shows("transcript", ...["task", "path", "answer"].map(shown));
  screen.press("d");
  await screen.shows(`+${shown("file")}`);
  const written = readFileSync(log, "utf8");
  expect(written).toContain(shown("answer"));
  const leaks = ["\x1b]2;pwned", "\x9b", "\u202e"].flatMap((text) =>
    written.includes(text) ? written.substr(written.indexOf(text) - 80, 120) : [],
  );
  expect(leaks).toEqual([]);
});

test("nor does one in a task or an answer reach the copy's own pane", async () => {
  const world = await stage({
    parent: [[replicate("one", "task\x1b]2;pwned\x07")]],
    one: ["answer\x1b]2;pwned\x07"],
  });
  const log = join(world.folder, "terminal.log");
  writeFileSync(log, "");
  terminal(world, { env: { PI_TUI_WRITE_LOG: log } });
  await world.drained();
  const written = readFileSync(log, "utf8");
  expect(written).toContain("Nobody will answer questions.");
  expect(written.includes("\x1b]2;pwned")).toBe(false);
});
