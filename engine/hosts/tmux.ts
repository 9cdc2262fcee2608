import { execFile } from "node:child_process";
import { promisify } from "node:util";
import { isAlive } from "../platform/process.ts";
import type { PaneServer } from "./pane-host.ts";

const TIMEOUT_MS = 15_000;
const SERVER_GONE =
  /no server running|server exited|error connecting to .* \((No such file|Connection refused)/;

/** The tmux server at `socket`. Each child gets a window in the session of `parentPane`. */
export function tmuxServer(socket: string, parentPane: string): PaneServer {
  async function tmux(...args: string[]): Promise<string> {
    // To tmux, a word that ends in a semicolon ends a command.
    const words = args.map((word) => word.replace(/;$/, "\\;"));
    try {
      const { stdout } = await promisify(execFile)("tmux", ["-u", "-S", socket, ...words], {
        cwd: "/",
        timeout: TIMEOUT_MS,
      });
      return stdout.trimEnd();
    } catch (cause) {
      const { stderr, killed, message } = cause as Error & { stderr?: string; killed?: boolean };
      throw new Error(killed ? `the server at ${socket} does not answer` : stderr?.trim() || message, {
        cause,
      });
    }
  }

  /** Expands `format` for one pane. Given a missing pane as a target, tmux would answer for another. */
  function describe(id: string, format: string): Promise<string> {
    return tmux("list-panes", "-a", "-f", `#{==:#{pane_id},${id}}`, "-F", format).then(
      (rows) => rows.split("\n")[0] ?? "",
    );
  }

  async function occupant(id: string): Promise<{ pid: number; dead: boolean } | undefined> {
    const row = await describe(id, "#{pane_pid} #{pane_dead}").catch((error: Error) => {
      if (!SERVER_GONE.test(error.message)) throw error;
    });
    return row ? { pid: parseInt(row), dead: row.endsWith(" 1") } : undefined;
  }

  return {
    name: "tmux",
    socket,
    paneVariables: () => ["TMUX", "TMUX_PANE"],
    // A name that tmux chose is just that of the running program.
    paneName: () => describe(parentPane, "#{?automatic-rename,,#{window_name}}"),

    async create(argv, { title, focus }) {
      const session = await describe(parentPane, "#{session_id}");
      if (!session) throw new Error(`the server at ${socket} has no pane ${parentPane}`);
      // The name is read as a format, in which ## stands for #. It is then drawn with #[ as the start of a style.
      const name = title.replaceAll("#[", "# [").replaceAll("#", "##");
      return tmux(
        "new-window",
        focus ? "-P" : "-dP",
        "-F",
        "#{pane_id}",
        "-t",
        `${session}:`,
        "-n",
        name,
        "--",
        ...argv,
      );
    },

    isRunning: async (id) => (await occupant(id))?.dead === false,

    async isOurs({ id, root }) {
      const found = await occupant(id);
      // Under remain-on-exit a pane outlasts its process, and remembers the pid.
      return found?.pid === root.pid && (found.dead || isAlive(root));
    },

    async remove(id) {
      await tmux("kill-pane", "-t", id).catch(async (error) => {
        if (await occupant(id)) throw error;
      });
    },
  };
}
