import { execFile } from "node:child_process";
import { mkdirSync, readdirSync, readFileSync, symlinkSync, writeFileSync } from "node:fs";
import { promisify } from "node:util";
import * as Effect from "effect/Effect";
import { expect, test } from "vitest";
import { abandonedLocks, isLocked, withLock } from "../../engine/lineage/lock.ts";
import { scratch } from "../support/repo.ts";

const DEAD = "replicate-1-000000000000-000000000000.tmp";

function homeWith(locks) {
  const home = scratch();
  mkdirSync(`${home}/locks`);
  for (const [name, holder] of Object.entries(locks)) symlinkSync(holder, `${home}/locks/${name}`);
  return home;
}

test.each([
  ["a dead holder", { a: DEAD }],
  ["a dead holder, and a successor that died too", { a: DEAD, "a+": DEAD }],
  ["no process at all", { a: "damaged" }],
])("a lock that names %s is taken over", async (_, locks) => {
  const home = homeWith(locks);
  expect([abandonedLocks(home), isLocked(home, "a")]).toEqual([["a"], false]);
  const inside = Effect.sync(() => [abandonedLocks(home), isLocked(home, "a")]);
  expect(await Effect.runPromise(withLock(home, "a", inside))).toEqual([[], true]);
  expect(readdirSync(`${home}/locks`)).toEqual([]);
});

test("processes that die with the lock, and race to take it over, never hold it together", async () => {
  const home = homeWith({ a: DEAD });
  writeFileSync(`${home}/log`, "");
  const script = `
    import { appendFileSync } from "node:fs";
    import * as Effect from "effect/Effect";
    import { withLock } from "${import.meta.dirname}/../../engine/lineage/lock.ts";
    const home = process.argv[1];
    const note = (text) => Effect.promise(async () => appendFileSync(home + "/log", text));
    const turn = Effect.andThen(note("("), note(")"));
    setInterval(() => {}, 1000);
    await Promise.all(Array.from({ length: 20 }, () => Effect.runPromise(withLock(home, "a", turn))));
    await Effect.runPromise(withLock(home, "a", Effect.sync(() => process.exit())));`;
  const run = () => promisify(execFile)(process.execPath, ["--input-type=module", "-e", script, home]);
  await Promise.all(Array.from({ length: 5 }, run));
  expect(readFileSync(`${home}/log`, "utf8")).toBe("()".repeat(100));
  expect(abandonedLocks(home)).toEqual(["a"]);
});
