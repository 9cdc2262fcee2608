import { open } from "lmdb";
import { expect, onTestFinished, test } from "vitest";
import { openEngine } from "../../engine/engine.ts";
import { newChild } from "../../engine/lineage/new-child.ts";
import { Store } from "../../engine/lineage/store.ts";
import { scratch } from "../support/repo.ts";

function start(home = scratch()) {
  const engine = openEngine(home);
  onTestFinished(() => engine.dispose());
  return {
    engine,
    home,
    run: (name, input) => engine.runPromise(Store.use((store) => store.run(name, input))),
  };
}

const draft = (name) => newChild({ name, origin: "project", mode: "shared", parentCwd: "/" });

test("an index follows a child's state and matches whole names only", async () => {
  const { run } = start();
  const { id } = await run("create", draft("fix"));
  await run("create", draft("fix-more"));
  await run("update", { id, state: "ready" });
  expect(await run("children", ["state", "forking"])).toMatchObject([{ name: "fix-more" }]);
  expect(await run("children", ["name", "fix"])).toMatchObject([{ id, state: "ready" }]);
});

test("a move that the state machine forbids changes nothing", async () => {
  const { run } = start();
  const { id } = await run("create", draft("fix"));
  await run("update", { id, state: "failed" });
  await expect(run("update", { id, state: "running" })).rejects.toThrow("fix is failed");
  expect(await run("children", ["state", "failed"])).toMatchObject([{ id }]);
});

test("a store of a newer format is refused", async () => {
  const home = scratch();
  const db = open({ path: `${home}/store/lineage.mdb`, overlappingSync: false });
  db.putSync(["format"], 2);
  await db.close();
  await expect(start(home).run("create", draft("fix"))).rejects.toThrow(/format 2.*Upgrade/);
});
