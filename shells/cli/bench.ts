import { type Report, runSuite, type SuiteOptions } from "../../bench/suite/suite.ts";
import type { Timing } from "../../bench/suite/timing.ts";
import { table } from "./table.ts";

function rounded(ms: number): string {
  return ms.toFixed(ms < 100 ? 1 : 0);
}

function cell(timing: Timing | undefined): string {
  return timing ? `${rounded(timing.medianMs)} (${rounded(timing.p95Ms)})` : "not run";
}

function render({ files, machine, node, git, rows, floors }: Report): string {
  const names = [...new Set(rows.flatMap(({ timings }) => Object.keys(timings)))];
  const lines = rows.map(({ work, timings, speedup, floorMs }) => [
    work,
    ...names.map((name) => cell(timings[name])),
    `${speedup.toFixed(1)}×`,
    floorMs > 0 ? rounded(floorMs) : "",
  ]);
  return [
    `${files.toLocaleString("en")} files; Git ${git}; Node ${node}; ${machine}`,
    "Median (p95) in ms, with a warm engine unless it is a whole process. All results were equal.\n",
    table([["WORK", ...names, "BESIDE THE FASTER GIT", "FLOOR"], ...lines]),
    "",
    table([
      ["STAGE OF A FLOOR", "MS"],
      ...Object.entries(floors).map(([work, timing]) => [work, cell(timing)]),
    ]),
    "",
    ...rows.flatMap(({ remark }) => remark ?? []),
  ].join("\n");
}

/** The benchmark opens engines of its own, and never the user's store. */
export async function bench(options: Omit<SuiteOptions, "onProgress"> & { json?: boolean }): Promise<void> {
  const report = await runSuite({
    ...options,
    onProgress: (step) => process.stderr.isTTY && console.error(`${step}…`),
  });
  console.log(options.json ? JSON.stringify(report) : render(report));
}
