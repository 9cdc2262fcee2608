import { spawn, spawnSync } from "node:child_process";
import { once } from "node:events";
import { chmodSync, mkdirSync, statSync, symlinkSync } from "node:fs";
import { connect, createServer } from "node:net";
import { dirname, join } from "node:path";
import { afterEach, describe, expect, onTestFinished, test, vi } from "vitest";
import { privateSocketPath } from "../../engine/platform/private-socket.ts";
import { descendantsOf, terminateTree, usersOf } from "../../engine/platform/process-tree.ts";
import { identify, isAlive } from "../../engine/platform/process.ts";
import { checkout, scratch } from "../support/repo.ts";

/** Runs a script until it prints something. */
async function started(script, cwd = "/") {
  const child = spawn("sh", ["-c", script], { cwd, detached: true });
  const id = identify(child.pid);
  onTestFinished(() => terminateTree(id, 0));
  const [output] = await once(child.stdout, "data");
  return { id, child, printed: String(output).trim().split(" ").map(Number) };
}

afterEach(() => vi.restoreAllMocks());

// The programs that macOS relies on take the same arguments on Linux.
const platforms = [process.platform, ...(spawnSync("lsof", ["-v"]).error ? [] : ["darwin"])];

describe.each([...new Set(platforms)])("as on %s", (platform) => {
  const pretend = () => vi.spyOn(process, "platform", "get").mockReturnValue(platform);

  test("descendants include grandchildren and orphans, and no stranger", async () => {
    pretend();
    await started("echo; exec sleep 600");
    const { id, printed } = await started(
      `orphan=$(sleep 600 >/dev/null & echo $!); sh -c 'sleep 600 & echo $0 $$ $!; wait' $orphan; :`,
    );
    expect(new Set((await descendantsOf(id)).map(({ pid }) => pid))).toEqual(new Set(printed));
    expect(await descendantsOf({ ...id, start: "earlier" })).toEqual([]);
  });

  test("a folder's users are those that work in it or hold a file there", async () => {
    pretend();
    const disk = checkout(scratch());
    disk.write({ "copy/deep/file": "", "copy-2/file": "", "idle/file": "" });
    symlinkSync(disk.path("copy"), disk.path("link"));
    const inside = await started("echo; exec sleep 600", disk.path("copy"));
    const holder = await started("exec 3<copy/deep/file; echo; exec sleep 600", disk.root);
    await started("echo; exec sleep 600", disk.path("copy-2"));
    expect(new Set(usersOf(disk.path("link")))).toEqual(new Set([inside.id.pid, holder.id.pid]));
    expect(usersOf(disk.path("idle"))).toEqual([]);
    expect(usersOf(disk.path("missing"))).toEqual([]);
  });
});

test("users are unknown when the folder cannot be resolved", () => {
  const loop = join(scratch(), "loop");
  symlinkSync(loop, loop);
  expect(usersOf(loop)).toBeUndefined();
});

describe("terminating a tree", () => {
  test("asks first, even a suspended process", async () => {
    const { id, child } = await started("trap 'exit 7' TERM; sleep 600 & echo; wait");
    const exit = once(child, "exit");
    child.kill("SIGSTOP");
    expect(await terminateTree(id, 60_000)).toBe(true);
    expect((await exit)[0]).toBe(7);
  });

  test("kills what ignores the request, also after its parent has gone", async () => {
    const { id } = await started(`sh -c 'trap "" TERM; sleep 600 & echo; wait' & wait`);
    const tree = [id, ...(await descendantsOf(id))];
    expect(tree).toHaveLength(3);
    expect(await terminateTree(id, 100)).toBe(true);
    expect(tree.filter(isAlive)).toEqual([]);
  });

  test("spares a process that merely has the same pid", async () => {
    const { id } = await started("echo; exec sleep 600");
    expect(await terminateTree({ ...id, start: "earlier" }, 0)).toBe(true);
    expect(isAlive(id)).toBe(true);
  });

  test("reports a process that it may not signal", async () => {
    const { id } = await started("echo; exec sleep 600");
    vi.spyOn(process, "kill").mockImplementation(() => {
      throw Object.assign(new Error("not permitted"), { code: "EPERM" });
    });
    expect(await terminateTree(id, 0)).toBe(false);
  });
});

describe("private sockets", () => {
  test.each(["state", "é".repeat(100)])("work, and differ, under %s", async (name) => {
    const folder = join(scratch(), name);
    const path = privateSocketPath(folder, "a");
    const server = createServer((socket) => socket.end("hello"));
    onTestFinished(() => void server.close());
    await once(server.listen(path), "listening");
    expect(String(await once(connect(privateSocketPath(folder, "a")), "data"))).toBe("hello");
    expect(Buffer.byteLength(path)).toBeLessThan(104);
    expect(statSync(dirname(path)).mode & 0o777).toBe(0o700);
    expect(privateSocketPath(folder, "b")).not.toBe(path);
  });

  test("a folder that others can enter is refused", () => {
    const folder = scratch();
    mkdirSync(`${folder}/sockets`);
    chmodSync(`${folder}/sockets`, 0o755);
    expect(() => privateSocketPath(folder, "a")).toThrow("mode 0700");
  });
});
