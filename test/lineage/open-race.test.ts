// LMDB can lose a commit that lands while another process opens the database. The gate keeps the two apart.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { createInterface } from "node:readline";
import { text } from "node:stream/consumers";
import { expect, onTestFinished, test } from "vitest";
import { openDatabase } from "../../engine/lineage/database.ts";
import { scratch } from "../support/repo.ts";

const LINEAGE = `${import.meta.dirname}/../../engine/lineage`;

/** A process that has `run`, the store at `home`, and `add`, which commits one record. */
function start(home, script, wrapper = []) {
  const source = `
    import { openDatabase } from "${LINEAGE}/database.ts";
    import { newChild } from "${LINEAGE}/new-child.ts";
    const run = openDatabase(${JSON.stringify(home)});
    const add = () => run({ name: "create", input: newChild({ name: "n", origin: "o", mode: "shared", parentCwd: "/" }) });
    ${script}`;
  const [program, ...args] = [
    ...wrapper,
    process.execPath,
    "--no-warnings",
    "--input-type=module",
    "-e",
    source,
  ];
  const child = spawn(program, args, { stdio: ["pipe", "pipe", "inherit"] });
  onTestFinished(() => void child.kill("SIGKILL"));
  return child;
}

test("no commit is lost while other processes open the store slowly", async () => {
  const home = scratch();
  const writer = start(
    home,
    `let count = 0, going = true;
    process.stdin.on("end", () => (going = false)).resume();
    add();
    console.log("ready");
    for (count = 1; going; count++) { add(); await new Promise((next) => setTimeout(next, 5)); }
    console.log(count);`,
  );
  const lines = createInterface(writer.stdout)[Symbol.asyncIterator]();
  await lines.next();
  // Where strace works, it widens the race: the opener stalls between reading the header and using it.
  const slowly = [
    "strace",
    "-fqq",
    "-o/dev/null",
    `-P${home}/store/lineage.mdb`,
    "-emmap",
    "-einject=mmap:delay_enter=200000",
  ];
  const traced = await once(spawn("strace", ["-o/dev/null", "true"]), "close").then(
    ([status]) => status === 0,
    () => false,
  );
  for (let round = 0; round < 3; round++) {
    const opener = start(
      home,
      `run({ name: "findChild", input: "none" }); console.log("opened");`,
      traced ? slowly : [],
    );
    expect(await text(opener.stdout)).toBe("opened\n");
  }
  writer.stdin.end();
  const acknowledged = Number((await lines.next()).value);
  expect(openDatabase(home)({ name: "children", input: ["state"] })).toHaveLength(acknowledged);
});
