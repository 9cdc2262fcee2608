// The command at a real terminal.
import { execFileSync } from "node:child_process";
import { writeFile } from "node:fs/promises";
import { expect, onTestFinished, test } from "vitest";
import { builtFile } from "../../engine/built-file.ts";
import { until } from "../pi/harness.ts";
import { replicate } from "../support/engine.ts";
import { checkout, repository, scratch } from "../support/repo.ts";
import { startTmux } from "../support/tmux.ts";

test("slow work shows progress, a table fits the window, and a diff cannot drive the terminal", async () => {
  const [home, repo, pipe] = [scratch(), repository({ "a.txt": "a\n" }), `${scratch()}/pipe`];
  execFileSync("mkfifo", [pipe]);
  const { tmux, pane, stop } = startTmux({ REPLICATE_HOME: home });
  onTestFinished(stop);
  tmux("resize-window", "-t", pane, "-x", "70", "-y", "40");
  const screen = () => tmux("capture-pane", "-p", "-t", pane);
  const type = (line) => tmux("send-keys", "-t", pane, line, "Enter");
  const shown = (pattern) => until(() => pattern.test(screen()));
  type(`unset CI; cd ${repo.root}; replicate() { ${process.execPath} ${builtFile("cli.js")} "$@"; }; clear`);

  // The snapshot waits for this filter, until the test writes to the pipe.
  repo.git(
    "config",
    "filter.slow.clean",
    `if [ -p ${pipe} ]; then cat ${pipe} >/dev/null; rm ${pipe}; fi; cat`,
  );
  repo.write({ ".gitattributes": "*.slow filter=slow\n", "b.slow": "b\n" });
  type("replicate fork fix-login");
  await shown(/^\S Forking/m);
  await writeFile(pipe, "");
  await shown(/^Forked fix-login/m);
  expect(screen()).not.toContain("Forking");

  checkout(replicate(home, repo.root, "list", "--json").json[0].path).write({
    "a.txt": "\x1b]2;taken\x07\n",
  });
  type("replicate list; replicate diff fix-login");
  await shown(/\+\\x1b]2;taken/);
  expect(screen()).toMatch(
    /^NAME +STATE +AGE +ID +BRANCH\nfix-login +ready +\w+ +\w{12} +replica\/project\/fix-login$/m,
  );
  expect(tmux("display", "-p", "-t", pane, "#{pane_title}")).not.toBe("taken");
});
