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
import { childFile, claim, readIfWritten, resultFile, writeOnce } from "../files.ts";
import { openLedger } from "../ledger.ts";
import { dial, type FromChild, onMessage, type Order, send, type Standing } from "../wire.ts";
import { Meter } from "./meter.ts";

/** How long Pi and its extensions may take to exit once the ending is written. */
const EXIT_MS = 10_000;

/** What the hooks that are loaded now do about events from outside. */
interface Reactions {
  /** Returns whether the child was busy. */
  obey(order: Order): boolean;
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
  question: string | undefined;
  /** What it is working on, and the entry that the work follows. A persistent child has none between tasks. */
  task: { readonly text: string; readonly since: string } | undefined;
  fellBack: FullEnding["fellBack"];
  /** It has been told to end once it has no task. */
  finishing = false;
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
  #standing: Standing = { results: 0, rest: undefined };
  #lastVisit = Date.now();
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
    this.autoExit = this.brief.autoExit && !this.brief.persistent;
    this.task = { text: this.brief.assignment, since: this.brief.boundary.entry };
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

  get rest(): Standing["rest"] {
    return this.#standing.rest;
  }

  set rest(rest: Standing["rest"]) {
    if (rest !== this.rest) this.#stand({ ...this.#standing, rest });
  }

  /** How long no other process has been connected. */
  get aloneMs(): number {
    return this.#clients.size > 0 ? 0 : Date.now() - this.#lastVisit;
  }

  /** Saves the result of a persistent child's task, where it waits for as long as its parent is away. */
  report(result: FullEnding): void {
    const results = this.#standing.results + 1;
    writeOnce(resultFile(this.#folder, results), result);
    this.task = undefined;
    this.question = undefined;
    this.#stand({ results, rest: "idle" });
  }

  untilEnded(): Promise<void> {
    return this.#end.promise;
  }

  end(ending: FullEnding): void {
    this.ended = true;
    try {
      writeOnce(childFile(this.#folder, "ending"), { ...ending, fellBack: this.fellBack });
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

  #stand(standing: Standing): void {
    this.#standing = standing;
    for (const socket of this.#clients) send(socket, { type: "standing", ...standing });
  }

  #serve(socket: Socket): void {
    this.#clients.add(socket);
    socket.on("close", () => {
      this.#clients.delete(socket);
      this.#lastVisit = Date.now();
    });
    if (this.ended) socket.unref();
    onMessage<Order>(socket, (order) =>
      this.#react((to) =>
        send(socket, { type: "accepted", results: this.#standing.results, busy: to.obey(order) }),
      ),
    );
    send(socket, { type: "standing", ...this.#standing });
    if (this.#latest) send(socket, this.#latest);
  }
}
