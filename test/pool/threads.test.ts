import { cpSync, existsSync, mkdirSync, symlinkSync, writeFileSync } from "node:fs";
import { execFileSync } from "node:child_process";
import { once } from "node:events";
import { availableParallelism } from "node:os";
import { dirname } from "node:path";
import * as Effect from "effect/Effect";
import { expect, onTestFinished, test, vi } from "vitest";
import { builtFile } from "../../engine/built-file.ts";
import { openEngine } from "../../engine/engine.ts";
import { directPool, Pool } from "../../engine/pool/pool.ts";
import { IDLE_MS, keepingThreads } from "../../engine/pool/threads.ts";
import { scratch } from "../support/repo.ts";

test("a worker that cannot load fails the call, rather than leaving it to wait", () => {
  const [project, install] = [dirname(dirname(builtFile("cli.js"))), scratch()];
  for (const name of ["package.json", "engine"])
    cpSync(`${project}/${name}`, `${install}/${name}`, { recursive: true });
  symlinkSync(`${project}/node_modules`, `${install}/node_modules`);
  mkdirSync(`${install}/dist`);
  writeFileSync(`${install}/dist/pool-worker.js`, 'import "./left-out.js";');
  writeFileSync(
    `${install}/main.js`,
    `import { openEngine } from "./engine/engine.ts";
    import { Pool } from "./engine/pool/pool.ts";
    const engine = openEngine("${install}/state");
    await engine.runPromise(Pool.use((pool) => pool.run("locate", "."))).catch(({ message }) => console.log(message));
    await engine.dispose();`,
  );
  expect(execFileSync(process.execPath, [`${install}/main.js`], { encoding: "utf8" })).toContain(
    "Cannot find module",
  );
});

test.skipIf(availableParallelism() < 2)(
  "a caller that never yields gets help with one job after another",
  async () => {
    const [home, folders] = [scratch(), [scratch(), scratch()]];
    const blocking = Pool.use((pool) =>
      Effect.sync(() => {
        for (const folder of folders) pool.help("deleteFolders", { home, folders: [folder] }, Infinity);
        for (const deadline = Date.now() + 20_000; folders.some(existsSync) && Date.now() < deadline;);
        return folders.filter(existsSync);
      }),
    );
    expect(await Effect.runPromise(Effect.provide(blocking, directPool))).toEqual([]);
  },
);

test("idle threads outlast work that keeps them, then end, and start again when called", async () => {
  const [engine, started] = [openEngine(scratch()), []];
  const note = (thread) => started.push(thread);
  process.on("worker", note);
  vi.useFakeTimers({ toFake: ["setTimeout", "clearTimeout"] });
  onTestFinished(() => {
    vi.useRealTimers();
    process.off("worker", note);
    return engine.dispose();
  });
  const call = () => engine.runPromise(Pool.use((pool) => pool.run("diskUse", [])));

  await call();
  await keepingThreads(async () => void vi.advanceTimersByTime(10 * IDLE_MS));
  await call();
  expect(started).toHaveLength(1);

  vi.advanceTimersByTime(IDLE_MS);
  await once(started[0], "exit");
  await call();
  expect(started).toHaveLength(2);
});
