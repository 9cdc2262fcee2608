import { createRequire } from "node:module";
import { type Command, InvalidArgumentError, Option } from "commander";
import { builtFile } from "../../engine/built-file.ts";

function between(least: number, most: number): (text: string) => number {
  return (text) => {
    if (/^\d+$/.test(text) && Number(text) >= least && Number(text) <= most) return Number(text);
    throw new InvalidArgumentError(`Give a whole number from ${least} to ${most}.`);
  };
}

export function addBenchCommand(program: Command): void {
  program
    .command("bench")
    .description("time snapshots, forks and joins beside Git, in a scratch repository")
    .addOption(
      new Option("--files <count>", "generate a repository of this many files")
        .argParser(between(50, 1_000_000))
        .default(2500)
        .conflicts("repo"),
    )
    .option("--repo <folder>", "use a scratch clone of this repository")
    .option(
      "--rounds <count>",
      "samples of each figure; a third as many for the slow ones",
      between(1, 1000),
      15,
    )
    .option("--seed <number>", "chooses the generated files and the edits", between(0, 2 ** 31), 1)
    .option("--only <scenarios...>", "join, siblings, large-join, snapshot, fork, command or dependencies")
    .option("--json", "print the result as JSON")
    .addHelpText(
      "after",
      "\nExamples:\n  replicate bench --files 500 --rounds 3\n  replicate bench --repo . --only join fork --json",
    )
    .action((options) => {
      // A bundle of its own, which the other commands then need not load.
      const { bench } = createRequire(import.meta.url)(builtFile("bench.js")) as typeof import("./bench.ts");
      return bench(options);
    });
}
