// The part of a child that lasts as long as its process: a reload replaces every hook, but not this.
import { once } from "node:events";
import { watch, writeFileSync } from "node:fs";
import { createServer, type Socket } from "node:net";
import { Fault } from "../../fault.ts";
import { childFolder } from "../../home.ts";
import { privateSocketPath } from "../../platform/private-socket.ts";
import type { ProcessId } from "../../platform/process.ts";
import {
  becomeChild,
  type Brief,
  CHILD_VARIABLE,
  type FullEnding,
  HOME_VARIABLE,
  KEY_VARIABLE,
  type ThisChild,
} from "../brief.ts";
import { childFile, claim, readIfWritten, writeOnce } from "../files.ts";
import { openLedger } from "../ledger.ts";
import { dial, type FromChild, onMessage, send, type ToChild } from "../wire.ts";
import { Meter } from "./meter.ts";

/** How long Pi and its extensions may take to exit once the ending is written. */
const EXIT_MS = 10_000;

/** What the hooks that are loaded now do about events from outside. */
export interface Reactions {
  say(text: string): void;
  spent(): void;
  orphaned(): void;
}

function takeVariable(name: string): string | undefined {
  const value = process.env[name];
  delete process.env[name];
  return value;
}

export class Life implements ThisChild {
  readonly brief: Brief;
  readonly apiKey: ThisChild["apiKey"];
  readonly meter: Meter;
  /** The processes that its tools reported leaving in the background. */
  readonly jobs = new Set<ProcessId>();
  autoExit: boolean;
  assigned = false;
  /** Its last run was aborted, and it waits for the user. */
  paused = false;
  ended = false;
  readonly #home: string;
  readonly #folder: string;
  readonly #clients = new Set<Socket>();
  readonly #server = createServer((socket) => this.#serve(socket));
  readonly #end = Promise.withResolvers<void>();
  #latest: FromChild | undefined;
  #reactions: Reactions | undefined;
  readonly #missed: ((reactions: Reactions) => void)[] = [];

  /** Throws unless this is the launched process. Pi then exits, before it can act on an inherited plan. */
  constructor() {
    const [home, id, key] = [
      takeVariable(HOME_VARIABLE),
      process.env[CHILD_VARIABLE],
      takeVariable(KEY_VARIABLE),
    ];
    if (!home || !id || !claim(childFolder(home, id))) {
      throw new Fault("busy", "This copy has already run or was cancelled, and nothing starts a copy twice.");
    }
    this.#home = home;
    this.#folder = childFolder(home, id);
    this.brief = readIfWritten(childFile(this.#folder, "brief")) as Brief;
    this.apiKey = key ? JSON.parse(key) : undefined;
    this.autoExit = this.brief.autoExit;
    this.meter = new Meter(this.brief, openLedger(home, this.brief.root));
    becomeChild(this);
  }

  async listen(): Promise<void> {
    const { id, parent, settings } = this.brief;
    await once(this.#server.listen(privateSocketPath(this.#home, id)), "listening");
    writeFileSync(childFile(this.#folder, "listening"), "");
    // A parent that is itself a child succeeds only after its descendants, so its exit means that it failed.
    if (parent)
      dial(this.#home, parent)
        .unref()
        .on("close", () => this.#react((to) => to.orphaned()));
    if (settings.maxCost === null) return;
    watch(this.meter.ledger, { persistent: false }, () => this.#react((to) => to.spent()));
  }

  /** Events that come during a reload wait for the new hooks. */
  bind(reactions: Reactions | undefined): void {
    this.#reactions = reactions;
    for (const event of this.#missed.splice(0)) this.#react(event);
  }

  publish(message: FromChild): void {
    if (this.#latest?.type === "ended") return;
    this.#latest = message;
    for (const socket of this.#clients) send(socket, message);
  }

  untilEnded(): Promise<void> {
    return this.#end.promise;
  }

  end(ending: FullEnding): void {
    this.ended = true;
    try {
      writeOnce(childFile(this.#folder, "ending"), ending);
    } finally {
      this.publish({ type: "ended" });
      for (const handle of [this.#server, ...this.#clients]) handle.unref();
      setTimeout(() => process.exit(), EXIT_MS).unref();
      this.#end.resolve();
    }
  }

  #react(event: (reactions: Reactions) => void): void {
    if (this.ended) return;
    if (this.#reactions) event(this.#reactions);
    else this.#missed.push(event);
  }

  #serve(socket: Socket): void {
    this.#clients.add(socket.on("close", () => this.#clients.delete(socket)));
    if (this.ended) socket.unref();
    if (this.#latest) send(socket, this.#latest);
    onMessage<ToChild>(socket, ({ text }) =>
      this.#react((to) => {
        to.say(text);
        send(socket, { type: "accepted" });
      }),
    );
  }
}
