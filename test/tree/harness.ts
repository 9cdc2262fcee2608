// Real Pi with the consumer extension alone: the package's own extension is not loaded.
import { copyFileSync, mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { PI_ARGUMENTS } from "../../demo/pi-program.ts";
import { consumerFolder } from "../package/working-tree.ts";
import { call, entriesOf, stage, until } from "../pi/harness.ts";

const installed = await consumerFolder("lmdb", "piscina");
copyFileSync(new URL("consumer.ts", import.meta.url), join(installed, "consumer.ts"));

const PROGRAM = [PI_ARGUMENTS[0], "--offline", "--extension", join(installed, "consumer.ts")];
export const CLI = join(installed, "node_modules/pi-replicate/dist/cli.js");

/** A model's step that runs `code` inside the consumer's tool. */
export const run = (code) => [call("run", { code: String(code) })];

/** What the latest `run` in a request returned. */
export const returned = (request) => JSON.parse(request.texts.at(-1));

export async function stageTree(script, options) {
  const world = await stage(script, { ...options, program: PROGRAM });
  world.env.CONSUMER_FOLDER = world.folder;
  const logged = (key) => entriesOf(join(world.folder, "consumer.jsonl")).filter((entry) => key in entry);
  let calls = 0;
  return {
    ...world,
    logged,
    final: async () => (await until(() => logged("final")[0])).final,
    role(name, text) {
      mkdirSync(join(world.agentDir, "agents"), { recursive: true });
      writeFileSync(join(world.agentDir, "agents", `${name}.md`), text);
    },
    async open(...args) {
      const pi = await world.open(...args);
      /** Runs `code` in a command, and gives what it returns. */
      async function run(code, input) {
        const id = ++calls;
        const applied = `(scope) => (${code})(scope, ${JSON.stringify(input)})`;
        await pi.prompt(`/run ${JSON.stringify({ call: id, code: applied })}`);
        const { value, error } = await until(() => logged("call").find(({ call }) => call === id));
        if (error) throw new Error(error);
        return value;
      }
      return { ...pi, run };
    },
  };
}
