import { mkdirSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { call, entriesOf, stage, until } from "../pi/harness.ts";

/** The scripted model knows a subagent by the first line of its task. */
export const taskFor = (name) => `You are "${name}". Do your part.`;
export const subagent = (name, more = {}) => call("subagent", { name, task: taskFor(name), ...more });
export const toolNames = (request) => request.body.tools.map((tool) => tool.function.name);

/** As `stage`, with delegation on, the given config.json, and roles in the agent directory. */
export async function delegating(script, { settings = {}, config = undefined, roles = {}, ...more } = {}) {
  const world = await stage(script, { ...more, settings: { delegation: true, ...settings } });
  function put(path, text) {
    mkdirSync(dirname(join(world.agentDir, path)), { recursive: true });
    writeFileSync(join(world.agentDir, path), text);
  }
  if (config) put("herdr-agents/config.json", JSON.stringify(config));
  for (const [name, text] of Object.entries(roles)) put(`agents/${name}.md`, text);
  const messages = (type = "subagent_result") =>
    entriesOf(world.session).filter(({ customType }) => customType === type);
  return {
    ...world,
    put,
    messages,
    /** Waits until the parent's session holds `count` messages of a type. */
    arrived: (count, type = "subagent_result") =>
      until(() => messages(type).length >= count && messages(type)),
    /** What the parent's calls of a tool returned. */
    replies: (tool) =>
      entriesOf(world.session)
        .filter(({ message }) => message?.toolName === tool)
        .map(({ message: { content, details, isError } }) => ({ text: content[0].text, details, isError })),
    /** The dollars that children have added to the parent's totals. */
    booked: () =>
      entriesOf(world.session).reduce(
        (sum, { type, usage }) => sum + (type === "usage" ? usage.cost.total : 0),
        0,
      ),
  };
}

/**
 * A parent in RPC mode whose tool calls the test makes one batch at a time. `use` gives the replies to a batch.
 * Start `script.parent` empty.
 */
export async function drive(world, script, args = [], options = {}) {
  const pi = await world.open(args, options);
  let wanted;
  const step = (request) => {
    if (!wanted || !request.texts.includes(wanted.prompt)) return "Noted.";
    const { calls } = wanted;
    wanted = undefined;
    return calls;
  };
  script.parent = Array(200).fill(step);
  const replies = () => entriesOf(world.session).filter(({ message }) => message?.role === "toolResult");
  async function use(...calls) {
    const before = replies().length;
    wanted = { calls, prompt: `Step ${crypto.randomUUID()}` };
    await pi.ask("prompt", { message: wanted.prompt, streamingBehavior: "followUp" });
    await until(() => replies().length >= before + calls.length);
    return replies()
      .slice(before)
      .map(({ message: { content, details, isError } }) => ({ text: content[0].text, details, isError }));
  }
  /** Runs a command, and gives the notice that it shows. */
  async function command(text) {
    const before = pi.notices().length;
    await pi.prompt(text);
    return until(() => pi.notices()[before]);
  }
  return { ...pi, use, command };
}
