// config.json, model routing and the task-model writer.
import { createHash } from "node:crypto";
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { loadConfig } from "../../shells/pi-extension/delegation/config.ts";
import { referenceTo, routeModels } from "../../shells/pi-extension/delegation/routing.ts";
import { writeTaskModels } from "../../shells/pi-extension/delegation/task-models.ts";
import { call } from "../pi/harness.ts";
import { checkout, scratch } from "../support/repo.ts";
import { delegating, subagent } from "./support.ts";

const USABLE = ["a", "b", "c", "d", "org/e"].map((model) => ({ provider: "p", model }));
const tasksMeta = { generatedAt: "2027-01-01T00:00:00Z", method: "registry-only" };
const revision = (bytes) => `sha256:${createHash("sha256").update(bytes).digest("hex")}`;

function configFile(text) {
  const folder = checkout(scratch());
  if (text !== undefined) folder.write({ "config.json": text });
  return { folder, file: folder.path("config.json") };
}

test("a missing config.json gives the defaults, and one with every key of pi-herdr-agents loads", () => {
  expect(loadConfig(configFile().file)).toEqual({
    models: {},
    maxSpecialists: 3,
    notices: true,
    hangWarningMinutes: 15,
    layout: { mode: "grouped", direction: "right", maxPerTab: 4 },
    warning: undefined,
  });
  const models = { default: "p/a", agents: { scout: "p/b, p/c" }, tasks: { qa: ["p/a"] }, tasksMeta };
  const layout = { mode: "split", direction: "down", maxPerTab: 2 };
  const all = {
    status: { enabled: false },
    models,
    persistent: { maxAgents: 1 },
    supervision: { forcePolling: true, hangWarningMinutes: 0 },
    panes: layout,
    roles: { bundled: false },
    sidebar: { enabled: true },
  };
  const { file } = configFile(`\uFEFF${JSON.stringify(all, null, 2).replaceAll("\n", "\r\n")}`);
  expect(loadConfig(file)).toEqual({
    models,
    maxSpecialists: 1,
    notices: false,
    hangWarningMinutes: 0,
    layout,
    warning: expect.stringContaining("roles.bundled"),
  });
});

test.each([
  [{ models: { tasks: { codng: ["p/a"] } } }, /"models\.tasks\.codng": Unknown key/],
  [{ models: { default: " " } }, /"models\.default"/],
  [{ persistent: { maxAgents: "3" } }, /"persistent\.maxAgents"/],
  [{ panes: { maxPerTab: 0 } }, /"panes\.maxPerTab"/],
])("%j is refused by its key", (config, cause) => {
  expect(() => loadConfig(configFile(JSON.stringify(config)).file)).toThrow(cause);
});

test("the argument beats the role, then the role's setting, the default and the parent", () => {
  const models = {
    default: "p/d",
    agents: { scout: "p/c, p/org/e" },
    tasks: { qa: ["q/gone", "p/b", "p/a"], docs: ["q/gone"] },
  };
  const route = (argument, role, config = models) =>
    routeModels(argument, role, config, USABLE).map(referenceTo).join();
  const scout = { name: "scout", models: [] };
  expect(route(" p/a ,p/b,p/a", { ...scout, models: ["p/b"] })).toBe("p/a,p/b");
  expect(route("", { ...scout, models: ["p/b"] })).toBe("p/b");
  expect(route(undefined, scout)).toBe("p/c,p/org/e");
  expect(route(undefined, { name: "constructor", models: [] })).toBe("p/d");
  expect(route(undefined, undefined, {})).toBe("");
  expect(route("task:qa", scout)).toBe("p/b,p/a");
  expect(() => route("task:docs")).toThrow(/no key or login for any of q\/gone/);
  expect(() => route("task:qa, p/a")).toThrow(/is no category/);
  expect(() => route(undefined, scout, { agents: { scout: "p/A" } })).toThrow(
    /^models\.agents\.scout names "p\/A".*such as: p\/a\./,
  );
});

test("the writer replaces the tasks, keeps the rest of the file, and reports the revision of what it wrote", () => {
  const before =
    '{\r\n\t// Mine.\r\n\t"models": { "default": "p/a", "tasks": { "qa": ["p/a"] } },\r\n\t"panes": { "mode": "tab" }\r\n}\r\n';
  const { file, folder } = configFile(`\uFEFF${before}`);
  const saved = writeTaskModels(
    { tasks: { docs: [" p/b ", "p/a"] }, tasksMeta, expectedConfigRevision: revision(readFileSync(file)) },
    USABLE,
    file,
  );
  expect(saved).toEqual({
    tasks: { docs: ["p/b", "p/a"] },
    tasksMeta,
    configPath: file,
    missingCategories: ["coding", "review", "recon", "qa", "architecture"],
    configRevision: revision(readFileSync(file)),
  });
  expect(loadConfig(file)).toMatchObject({ layout: { mode: "tab" } });
  expect(loadConfig(file).models).toEqual({ default: "p/a", tasks: saved.tasks, tasksMeta });
  expect(folder.read("config.json")).toContain("\t// Mine.\r\n");
  expect(folder.read("config.json")).not.toMatch(/[^\r]\n/);
  expect(readdirSync(folder.root)).toEqual(["config.json"]);
});

test.each([
  [{ expectedConfigRevision: "missing" }, "{}", /Stale task model config revision/],
  [{ expectedConfigRevision: revision("{}") }, "{} ", /Stale task model config revision/],
  [{ expectedConfigRevision: revision("") }, undefined, /Stale task model config revision/],
  [{ expectedConfigRevision: "" }, "{}", /expectedConfigRevision/],
  [{ expectedConfigRevision: null }, "{}", /expectedConfigRevision/],
  [{ tasks: {} }, "{}", /is empty/],
  [{ tasks: { qa: [] } }, "{}", /tasks\.qa/],
  [{ tasks: { qa: ["p/a", " p/a"] } }, "{}", /tasks\.qa/],
  [{ tasks: { qa: ["p/z"] } }, "{}", /tasks\.qa names "p\/z"/],
  [{ tasksMeta: { ...tasksMeta, generatedAt: "soon" } }, "{}", /generatedAt/],
  [{}, '{"models": ', /must be JSON/],
  [{}, '{"models": []}', /"models"/],
])("%j on the file %j writes nothing", (change, text, cause) => {
  const { file, folder } = configFile(text);
  expect(() => writeTaskModels({ tasks: { qa: ["p/a"] }, tasksMeta, ...change }, USABLE, file)).toThrow(
    cause,
  );
  expect(readdirSync(folder.root).map(folder.read)).toEqual(text === undefined ? [] : [text]);
});

test("the writer leaves another writer's lock alone", () => {
  const { file, folder } = configFile("{}");
  folder.write({ "config.json.lock": '{"pid":7}' });
  expect(() => writeTaskModels({ tasks: { qa: ["p/a"] }, tasksMeta }, USABLE, file)).toThrow(
    /writer busy.*"pid":7/,
  );
  expect(readdirSync(folder.root).map(folder.read)).toEqual(["{}", '{"pid":7}']);
});

test("/subagents-init has the model save task models, which the next launch uses", async () => {
  const save = ({ texts }) => [
    call("subagents_write_task_models", {
      tasks: { recon: ["scripted/other"] },
      tasksMeta,
      expectedConfigRevision: /expectedConfigRevision "(.*?)"/.exec(texts.at(-1))[1],
    }),
  ];
  const world = await delegating({ parent: [save, [subagent("one", { model: "task:recon" })]] });
  expect(await world.print([], { prompt: "/subagents-init Cheap ones" })).toMatchObject({
    code: 0,
    stderr: "",
  });
  expect(world.requests("parent")[0].texts.at(-1)).toMatch(
    /My preferences: Cheap ones.*\nscripted\/other \| yes/s,
  );
  const bytes = readFileSync(join(world.agentDir, "herdr-agents/config.json"));
  expect(world.replies("subagents_write_task_models")).toMatchObject([
    { details: { configRevision: revision(bytes) } },
  ]);
  expect(world.requests("one")[0].body.model).toBe("other");
});
