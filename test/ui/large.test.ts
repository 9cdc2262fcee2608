import { appendFileSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import * as tui from "@earendil-works/pi-tui";
import * as fc from "fast-check";
import { expect, test } from "vitest";
import { readLatest } from "../../engine/agent/transcript.ts";
import { Pager } from "../../shells/pi-extension/view/pager.ts";
import { useToolkit } from "../../shells/pi-extension/view/toolkit.ts";
import { widgetLines } from "../../shells/pi-extension/view/widget.ts";
import { bash, replicate, stage, until } from "../pi/harness.ts";
import { scratch } from "../support/repo.ts";
import { terminal } from "./terminal.ts";

const said = (content) => `${JSON.stringify({ type: "message", message: { role: "user", content } })}\n`;

test("/replicas shows both ends of a 100,000-line diff, and pages back through a 50 MB transcript", async () => {
  const world = await stage({ parent: [[replicate("one")]], one: [[bash("seq 100000 > big.txt")]] });
  await world.print();
  const session = join(world.home, "children", (await world.record("one")).id, "session.jsonl");
  appendFileSync(session, said("filler ".repeat(1400)).repeat(4000) + said("x".repeat(10_000_000)));
  appendFileSync(session, Array.from({ length: 110 }, (_, index) => said(`Note ${index}.`)).join(""));
  const screen = terminal(world, { args: [] });
  await screen.shows("A big.txt  +100000");
  screen.press("M-r");
  await screen.shows("Note 109.");
  screen.press("Home");
  await screen.shows("Note 10.", "End to follow");
  await until(() => (screen.press("PageUp"), screen.text().includes("filler")));
  appendFileSync(session, said("The latest."));
  screen.press("End");
  await screen.shows("Note 109.", "The latest.");
  screen.press("d");
  await screen.shows("diff 0%", /│ \+1\n/);
  screen.press("End");
  expect(await screen.shows("│ +100000")).toContain("diff 100%");
});

test("paging back through a session gives each whole line once, and never the line being written", async () => {
  const file = join(scratch(), "session.jsonl");
  const sizes = fc.array(fc.oneof(fc.nat(40), fc.integer({ min: 262_000, max: 262_200 })), { maxLength: 8 });
  const property = fc.asyncProperty(sizes, fc.integer({ min: 1, max: 4 }), async (lengths, limit) => {
    writeFileSync(file, said("inherited"));
    const start = statSync(file).size;
    appendFileSync(file, `${lengths.map((length) => said("x".repeat(length))).join("")}{"half`);
    const read = [];
    for (let end = Infinity; end > start;) {
      const { entries, from } = await readLatest(file, start, end, limit);
      read.unshift(...entries.map(({ message }) => message.content.length));
      end = from;
    }
    expect(read).toEqual(lengths);
  });
  await fc.assert(property, { seed: 1, numRuns: 40 });
});

test("a pager lays out only the blocks near its window", () => {
  const asked = new Set();
  const pager = new Pager(
    { first: 0, end: 1e9, lines: (index) => (asked.add(index), [`${index}a`, `${index}b`]) },
    true,
  );
  expect(pager.render(80, 3)).toEqual(["999999998b", "999999999a", "999999999b"]);
  pager.toStart();
  pager.scroll(3);
  expect(pager.render(80, 3)).toEqual(["1b", "2a", "2b"]);
  expect(asked.size).toBeLessThan(10);
});

test("the widget fits any terminal, whatever its rows hold", async () => {
  useToolkit({ tui });
  const theme = { fg: (_, text) => `\x1b[31m${text}\x1b[39m`, bold: (text) => text };
  const text = fc.string({
    unit: fc.constantFrom("a", " ", "\n", "\t", "\x1b", "界", "👩‍🔬", "é"),
    maxLength: 80,
  });
  const row = fc.record({
    name: text,
    title: text,
    tool: text,
    subject: text,
    tokens: fc.nat(),
    cost: fc.nat(999),
  });
  const property = fc.property(
    fc.array(row, { minLength: 1, maxLength: 20 }),
    fc.integer({ min: 1, max: 200 }),
    (given, width) => {
      const common = { state: "running", phase: "working", startedAt: 0, lastActivity: 0 };
      const rows = given.map((each, id) => ({ ...each, ...common, id, parent: id % 4 ? id - 1 : undefined }));
      const lines = widgetLines(theme, rows, { width, height: 24, quietMs: 1 });
      expect(lines.length).toBeLessThanOrEqual(7);
      expect(lines.filter((line) => tui.visibleWidth(line) > width || line.includes("\n"))).toEqual([]);
    },
  );
  await fc.assert(property, { seed: 1, numRuns: 100 });
});
