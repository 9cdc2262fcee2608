import { readdirSync } from "node:fs";
import { join } from "node:path";
import { afterEach, beforeEach, describe, expect, test, vi } from "vitest";
import { isAlive } from "../../engine/platform/process.ts";
import { schemaViolation } from "../support/herdr-wire.ts";
import { herdrIsInstalled, startHerdr } from "../support/herdr.ts";
import { repository, scratch } from "../support/repo.ts";
import { close, hostIn, launchOf, open, run, until } from "./fixture.ts";

const layout = (mode, maxPerTab = 4) => ({ mode, direction: "down", maxPerTab });
const refusal = ({ id }) => ({ id, error: { code: "failed", message: "out of terminals" } });

function worktree() {
  const repo = repository({ "src/a": "" });
  const path = join(scratch(), "copy");
  repo.git("worktree", "add", "-q", "--detach", path);
  return { cwd: path, checkout: { path, primary: repo.root } };
}

describe.each([
  ["a stand-in for Herdr", false],
  ...(herdrIsInstalled() ? [["the installed Herdr", true]] : []),
])("%s", (_, real) => {
  let herdr;
  let host;
  beforeEach(async () => {
    herdr = await startHerdr({ real });
    host = hostIn(herdr.env);
  });
  afterEach(() => herdr.stop());

  const panes = async () => (await herdr.call("pane.list")).panes;
  const workspaces = async () => (await herdr.call("workspace.list")).workspaces;
  const focused = async () => (await panes()).find((pane) => pane.focused).pane_id;
  async function where({ pane }) {
    const { tab_id, workspace_id } = (await herdr.call("pane.get", { pane_id: pane.id })).pane;
    return {
      ...(await herdr.call("workspace.get", { workspace_id })).workspace,
      tab: (await herdr.call("tab.get", { tab_id })).tab,
    };
  }

  test("a worktree gets a grouped workspace, which goes with its pane", async () => {
    const options = worktree();
    const child = await open(host, options);
    const place = await where(child);
    expect(place).toMatchObject({
      label: "fix ← main",
      pane_count: 1,
      worktree: { checkout_path: options.cwd, is_linked_worktree: true },
    });
    expect(await focused()).toBe(herdr.pane);
    await close(child);
    expect((await workspaces()).map(({ workspace_id }) => workspace_id)).not.toContain(place.workspace_id);
  });

  test("a workspace that is already open keeps its panes", async () => {
    const options = worktree();
    const first = await open(host, options);
    const second = await open(host, options);
    expect(await where(second)).toMatchObject({
      workspace_id: (await where(first)).workspace_id,
      tab_count: 2,
    });
    await close(second);
    expect(isAlive(first.process)).toBe(true);
  });

  test("a worktree that Herdr will not group gets a plain workspace", async () => {
    const { cwd } = worktree();
    const child = await open(host, { cwd, checkout: { path: cwd, primary: scratch() } });
    expect(await where(child)).toMatchObject({ label: "fix ← main", pane_count: 1, focused: false });
  });

  test("a refusal is passed on, and the new workspace is closed again", async () => {
    herdr.overrides["layout.apply"] = refusal;
    await expect(run(host.open(launchOf(worktree())))).rejects.toThrow("layout.apply: out of terminals");
    expect((await workspaces()).filter(({ worktree }) => worktree?.is_linked_worktree)).toEqual([]);
  });

  test("closing the last pane of a main checkout spares its worktrees", async () => {
    const options = worktree();
    const copy = await open(host, options);
    const child = await open(host, { cwd: options.checkout.primary, layout: layout("grouped") });
    const { workspace_id } = await where(child);
    const shell = (await panes()).find(
      (pane) => pane.workspace_id === workspace_id && pane.pane_id !== child.pane.id,
    );
    await herdr.call("pane.close", { pane_id: shell.pane_id });
    await close(child);
    expect(isAlive(copy.process)).toBe(true);
  });

  test.each([undefined, layout("tab")])(
    "the layout %j gives a tab in the parent's workspace",
    async (layout) => {
      expect(await where(await open(host, { layout }))).toMatchObject({
        workspace_id: herdr.env.HERDR_WORKSPACE_ID,
        tab: { label: "fix ← main", pane_count: 1 },
      });
    },
  );

  test("a split goes beside the parent, or failing that in a tab", async () => {
    const child = await open(host, { layout: layout("split") });
    expect(await where(child)).toMatchObject({
      tab_count: 1,
      tab: { tab_id: herdr.env.HERDR_TAB_ID, pane_count: 2 },
    });
    expect(herdr.requests.find(({ method }) => method === "pane.move").params.destination.split).toBe("down");
    expect(await focused()).toBe(herdr.pane);
    herdr.overrides["pane.move"] = refusal;
    expect((await where(await open(host, { layout: layout("split") }))).tab.pane_count).toBe(1);
  });

  test("grouped panes fill our own tabs up to the cap, also after a reload", async () => {
    const impostor = await open(host, { title: "Agents" });
    const options = { layout: layout("grouped", 2) };
    const children = await Promise.all([1, 2, 3].map(() => open(host, options)));
    const tabs = (await Promise.all(children.map(where))).map(({ tab }) => `${tab.label}: ${tab.pane_count}`);
    expect(tabs.sort()).toEqual(["Agents 2: 1", "Agents: 2", "Agents: 2"]);

    vi.resetModules();
    const reloaded = (await import("./fixture.ts")).hostIn(herdr.env);
    expect((await where(await open(reloaded, options))).tab).toMatchObject({
      label: "Agents 2",
      pane_count: 2,
    });
    expect((await where(impostor)).tab.pane_count).toBe(1);
    expect(await focused()).toBe(herdr.pane);
  });

  test("a grouped pane joins the workspace of the checkout that it works in", async () => {
    const options = worktree();
    const worker = await open(host, options);
    const reviewer = await open(host, { cwd: join(options.cwd, "src"), layout: layout("grouped") });
    expect((await where(reviewer)).workspace_id).toBe((await where(worker)).workspace_id);
  });

  test("an older protocol is refused, and a newer one is not", async () => {
    const speaks = (protocol) =>
      (herdr.overrides.ping = ({ id }) => ({ id, result: { type: "pong", version: "0.x", protocol } }));
    speaks(19);
    await expect(run(host.open(launchOf()))).rejects.toThrow("Herdr 0.x is too old");
    speaks(99);
    expect(isAlive((await open(host)).process)).toBe(true);
  });

  test("a pane whose request went unanswered starts nothing", async () => {
    let unanswered;
    herdr.overrides["layout.apply"] = ({ params }) => void (unanswered = params);
    const launch = launchOf({ command: ["touch", "ran"] });
    await expect(run(host.open(launch))).rejects.toThrow("hung up without an answer");
    delete herdr.overrides["layout.apply"];
    await herdr.call("layout.apply", unanswered);
    await until(async () => expect(await panes()).toHaveLength(1));
    expect(readdirSync(launch.cwd)).toEqual([]);
  });
});

test.runIf(process.env.HERDR_API_SCHEMA)("the schema check notices a misspelt or missing field", () => {
  const check = (params) => schemaViolation("request", { id: "1", method: "pane.close", params });
  expect(check({ pane_id: "w1:p1" })).toBeUndefined();
  expect(check({ pane_id: "w1:p1", force: true })).toBeDefined();
  expect(schemaViolation("success_response", { id: "1", result: { type: "pong" } })).toBeDefined();
});
