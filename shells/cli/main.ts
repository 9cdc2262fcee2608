// The `replicate` command. This file only parses; each command's code loads when it runs.
import { Command, CommanderError, InvalidArgumentError } from "commander";
import { Fault } from "../../engine/fault.ts";
import { inert, inertJson } from "../../engine/text.ts";
import manifest from "../../package.json" with { type: "json" };
import { addBenchCommand } from "./bench-command.ts";
import { type Handler, reportFailure, run } from "./run.ts";

const program = new Command("replicate")
  .description("Fork a checkout into copies, merge their work back, and recover what Pi's copies left.")
  .version(manifest.version)
  .addHelpText(
    "after",
    "\nA copy is named by its name, branch or id.\nExit status: 0 done, 1 conflict or held join, 2 error.",
  )
  .configureOutput({ outputError: (text, write) => write(inert(text)) })
  .exitOverride();

function command<Options>(
  usage: string,
  summary: string,
  examples: string[],
  load: () => Promise<Handler<Options>>,
): Command {
  const made = program
    .command(usage)
    .description(summary)
    .option("--json", "print the result as JSON")
    .addHelpText("after", `\nExamples:\n${examples.map((example) => `  replicate ${example}`).join("\n")}`);
  return made.action(async () =>
    run(await load(), { ...made.opts<Options & { json?: boolean }>(), name: made.args[0] ?? "" }),
  );
}

function days(text: string): number {
  if (/^\d+(\.\d+)?$/.test(text)) return Number(text);
  throw new InvalidArgumentError("Give a number of days, such as 7.");
}

const changing = (): Promise<typeof import("./changing.ts")> => import("./changing.ts");
const reading = (): Promise<typeof import("./reading.ts")> => import("./reading.ts");
const upkeep = (): Promise<typeof import("./upkeep.ts")> => import("./upkeep.ts");

command(
  "fork <name>",
  "make a copy of this checkout, uncommitted files included",
  ["fork fix-login", "fork fix-login --json"],
  async () => (await changing()).forkCommand,
);
command(
  "join <name>",
  "merge a copy's changes into its parent's files",
  ["join fix-login", "join fix-login --markers"],
  async () => (await changing()).joinCommand,
)
  .option("--force", "join a copy that is held")
  .option("--markers", "write conflicts into the files, with Git's markers");
command(
  "list",
  "show this repository's copies as a tree",
  ["list", "list --all --json"],
  async () => (await reading()).listCommand,
).option("--all", "show the copies of every repository");
command(
  "show <name>",
  "show a copy's task, answer, commits, cost and join",
  ["show fix-login"],
  async () => (await import("./show.ts")).showCommand,
);
command(
  "diff <name>",
  "show a copy's changes",
  ["diff fix-login", "diff fix-login --stat"],
  async () => (await reading()).diffCommand,
).option("--stat", "show only the files and line counts");
command(
  "undo <name>",
  "reverse a copy's join, keeping later edits",
  ["undo fix-login"],
  async () => (await changing()).undoCommand,
);
command(
  "cancel <name>",
  "stop a running copy and its descendants, and save their work",
  ["cancel fix-login"],
  async () => (await changing()).cancelCommand,
);
command(
  "discard <name>",
  "save a copy's work and free its checkout, without joining",
  ["discard fix-login"],
  async () => (await changing()).discardCommand,
).option("--force", "go ahead even if the copy made a repository of its own, which is lost");
command(
  "restore <name>",
  "bring back a copy's checkout",
  ["restore fix-login"],
  async () => (await changing()).restoreCommand,
);
command(
  "recover",
  "finish or roll back what a crash interrupted",
  ["recover"],
  async () => (await upkeep()).recoverCommand,
);
command(
  "prune",
  "free the disk that spares and old joined copies take",
  ["prune --dry-run", "prune --all --older-than 0", "prune --unjoined"],
  async () => (await upkeep()).pruneCommand,
)
  .option("--all", "prune every repository, not only this one")
  .option(
    "--older-than <days>",
    "keep copies that changed more recently (default: 14, or 0 with --unjoined)",
    days,
  )
  .option("--unjoined", "also destroy work that was never joined")
  .option("-n, --dry-run", "only show what would be freed");
command(
  "doctor",
  "check the set-up, and say what to put right",
  ["doctor", "doctor --json"],
  async () => (await import("./doctor.ts")).doctorCommand,
);

addBenchCommand(program);

/** On an older Node the engine fails as it loads, with a message that does not name the cause. */
function checkNode(): void {
  const [needed, found] = [manifest.engines.node.slice(">=".length), process.versions.node];
  const rank = (version: string): number =>
    version.split(".", 2).reduce((sum, part) => sum * 1000 + Number(part), 0);
  if (rank(found) >= rank(needed)) return;
  throw new Fault(
    "unsupported",
    `It needs Node ${needed} or later, and ${process.execPath} is Node ${found}.`,
  );
}

async function main(): Promise<void> {
  checkNode();
  await program.parseAsync();
}

main().catch((error: unknown) => {
  if (!(error instanceof CommanderError)) reportFailure(error, process.argv.includes("--json"));
  else if (error.exitCode !== 0) {
    process.exitCode = 2;
    if (process.argv.includes("--json"))
      console.log(inertJson({ error: { code: "invalid", message: error.message } }));
  }
});
