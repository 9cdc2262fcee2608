// An extension of someone else's, which knows the package only by its name. It reattaches as the docs
// advise, and runs the code that a test sends it, as a command or as a tool.
import { appendFileSync, existsSync, readFileSync, writeFileSync } from "node:fs";
import * as api from "pi-replicate";

const folder = process.env.CONSUMER_FOLDER;
const saved = `${folder}/credentials.json`;
const log = (entry) => appendFileSync(`${folder}/consumer.jsonl`, `${JSON.stringify(entry)}\n`);
/** Outlives a reload. */
const kept = (globalThis.keptByConsumer ??= {});

async function failure(work) {
  try {
    await work();
  } catch (error) {
    return { name: error.name, message: error.message, ours: error instanceof api.SubagentTreeError };
  }
}

export default function consumer(pi) {
  let tree;
  const bind = (reason) => tree.bindFinalCallback((final) => log({ final, reason }));

  pi.on("session_start", async ({ reason, previousSessionFile }, ctx) => {
    if (process.env.PI_SUBAGENT_ID) return void (tree = api.attachSubagentTree({ pi, ctx }));
    if (!existsSync(saved)) return;
    const forkLineage = reason === "fork" && !kept.noLineage ? { previousSessionFile } : undefined;
    const refused = await failure(() => {
      tree = api.attachSubagentTree({ pi, ctx, ...JSON.parse(readFileSync(saved, "utf8")), forkLineage });
      bind(reason);
    });
    log({ attached: reason, refused, children: [...(tree?.children.keys() ?? [])] });
  });

  function run(code, ctx) {
    /** Starts the tree that this extension keeps. */
    const create = (metadata) => {
      const { callerId, treeId, ownershipToken } = (tree = api.createSubagentTree({ pi, ctx, metadata }));
      writeFileSync(saved, JSON.stringify({ callerId, treeId, ownershipToken }));
      bind("create");
      return tree;
    };
    const launch = (name, options, on = tree ?? create()) =>
      on.launchChild({ parentId: on.ownerId, name, task: `You are "${name}".`, tools: ["read"], ...options });
    return new Function(`return ${code}`)()({ api, pi, ctx, tree, create, launch, failure, kept });
  }

  pi.registerCommand("run", {
    async handler(text, ctx) {
      const { call, code } = JSON.parse(text);
      try {
        log({ call, value: await run(code, ctx) });
      } catch (error) {
        log({ call, error: error.stack });
      }
    },
  });
  pi.registerTool({
    name: "run",
    label: "Run",
    description: "Runs code",
    parameters: { type: "object", properties: { code: { type: "string" } } },
    execute: async (_id, { code }, _signal, _update, ctx) => ({
      content: [{ type: "text", text: JSON.stringify((await run(code, ctx)) ?? null) }],
    }),
  });
}
