import { cpSync, symlinkSync, writeFileSync } from "node:fs";
import { execFileSync } from "node:child_process";
import { dirname } from "node:path";
import { expect, test } from "vitest";
import { builtFile } from "../../engine/built-file.ts";
import { scratch } from "../support/repo.ts";

test("a worker that cannot load fails the call, rather than leaving it to wait", () => {
  const [project, install] = [dirname(dirname(builtFile("cli.js"))), scratch()];
  for (const name of ["package.json", "engine"])
    cpSync(`${project}/${name}`, `${install}/${name}`, { recursive: true });
  symlinkSync(`${project}/node_modules`, `${install}/node_modules`);
  cpSync(builtFile("pool-worker.js"), `${install}/dist/pool-worker.js`);
  writeFileSync(
    `${install}/main.js`,
    `import { openEngine } from "./engine/engine.ts";
    import { Pool } from "./engine/pool/pool.ts";
    const engine = openEngine("${install}/state");
    await engine.runPromise(Pool.use((pool) => pool.run("locate", "."))).catch(({ message }) => console.log(message));
    await engine.dispose();`,
  );
  // The worker's chunks were left out.
  expect(execFileSync(process.execPath, [`${install}/main.js`], { encoding: "utf8" })).toContain(
    "Cannot find module",
  );
});
