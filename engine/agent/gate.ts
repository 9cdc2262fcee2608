import type { ChildProcess } from "node:child_process";
import { subscribe, unsubscribe } from "node:diagnostics_channel";
import type { ExtensionAPI, ExtensionContext } from "@earendil-works/pi-coding-agent";
import { Tasks } from "./tasks.ts";

/** Pi starts a user's command at once, unless another extension runs it elsewhere. */
const SPAWN_WAIT_MS = 2000;

/** Pi's own tools, which never wait for a child. */
const PI_TOOLS = new Set(["read", "write", "edit", "bash", "powershell", "grep", "find", "ls"]);
/** An extension's tool that runs this long may be waiting for the join. One that edits files has ended by then. */
const PATIENCE_MS = 1000;

/** Pi reports the start of a `!` command but not its end, so this follows the process that it starts. */
function userCommandEnded(): Promise<void> {
  return new Promise((resolve) => {
    const stopLooking = (): void => {
      clearTimeout(timer);
      unsubscribe("child_process", started);
    };
    const started = (message: unknown): void => {
      const child = (message as { process: ChildProcess }).process;
      child.once("spawn", () => {
        if (!/sh(\.exe)?$/.test(child.spawnfile)) return;
        stopLooking();
        child.once("exit", () => resolve());
      });
    };
    const timer = setTimeout(() => resolve(stopLooking()), SPAWN_WAIT_MS).unref();
    subscribe("child_process", started);
  });
}

/** Keeps joins and the session's tools apart: a join waits for the batch of tools to end, and tools wait for it. */
export class Gate {
  #inBatch: boolean;
  #userCommands = 0;
  #closed = false;
  #waiting: (() => void)[] = [];
  readonly #inside = new Tasks();

  /** With `awaitedInTools`, a join also goes ahead during a batch in which only extensions' slow tools are left. */
  constructor(pi: ExtensionAPI, ctx: ExtensionContext, awaitedInTools: boolean) {
    // A gate made during a run may have missed the start of a tool.
    this.#inBatch = ctx.signal !== undefined;
    const running = new Set<string>();
    let patience: NodeJS.Timeout | undefined;
    const endBatch = (): void => {
      clearTimeout(patience);
      this.#inBatch = false;
      this.#admit();
    };
    const reconsider = (): void => {
      clearTimeout(patience);
      if (awaitedInTools && running.size === 0) patience = setTimeout(endBatch, PATIENCE_MS);
    };
    if (this.#inBatch) reconsider();
    pi.on("tool_execution_end", ({ toolCallId }) => (running.delete(toolCallId) ? reconsider() : undefined));
    pi.on("turn_end", endBatch);
    pi.on("agent_settled", endBatch);
    pi.on("tool_execution_start", async ({ toolCallId, toolName }) => {
      this.#inBatch = true;
      if (PI_TOOLS.has(toolName)) running.add(toolCallId);
      reconsider();
      await this.#inside.drained();
    });
    pi.on("user_bash", async () => {
      this.#userCommands++;
      await this.#inside.drained();
      void userCommandEnded().then(() => {
        this.#userCommands--;
        this.#admit();
      });
    });
  }

  /** A user's command may run for hours, so nobody should wait for a join behind one. */
  get heldByUser(): boolean {
    return this.#userCommands > 0;
  }

  /** Runs `work` while no tool does. If the session ends first, it never runs and the result is `undefined`. */
  between<Value>(work: () => Promise<Value>): Promise<Value | undefined> {
    return new Promise((resolve) => {
      this.#waiting.push(() => {
        resolve(this.#closed ? undefined : this.#inside.add(work()));
      });
      this.#admit();
    });
  }

  close(): void {
    this.#closed = true;
    this.#admit();
  }

  #admit(): void {
    if (!this.#closed && (this.#inBatch || this.heldByUser)) return;
    for (const enter of this.#waiting.splice(0)) enter();
  }
}
