// A running child listens on a private socket. Anyone of its user may connect: the connection carries
// lines of JSON, and its closing is how another process learns, without polling, that the child is gone.
import { connect, type Socket } from "node:net";
import { createInterface } from "node:readline";
import { Fault } from "../fault.ts";
import { privateSocketPath } from "../platform/private-socket.ts";
import type { Activity, Row } from "./status.ts";

/** A child replies as soon as its event loop turns, so this is long. */
const REPLY_MS = 30_000;
const PROBE_MS = 5000;

export type Order =
  /** A user's message. It steers a turn or starts one. */
  | { readonly type: "say"; readonly text: string }
  /** As `say`, but a child that is busy declines it. */
  | { readonly type: "task"; readonly text: string }
  /** Aborts the present run, and leaves the child open. */
  | { readonly type: "interrupt" }
  /** Ends a persistent child once it has no task. */
  | { readonly type: "finish" };

export interface Standing {
  /** How many task results it has written. */
  readonly results: number;
  /** Set while nothing will come of it without an order. */
  readonly rest: Row["rest"];
}

export interface Receipt extends Pick<Standing, "results"> {
  /** Whether it was at work when the order came. */
  readonly busy: boolean;
}

export type FromChild =
  | { readonly type: "status"; readonly activity: Activity; readonly below: readonly Row[] }
  /** The first line of each connection, and sent again at once on any change. */
  | ({ readonly type: "standing" } & Standing)
  /** Its ending is on disk. */
  | { readonly type: "ended" }
  | ({ readonly type: "accepted" } & Receipt);

export function send(socket: Socket, message: Order | FromChild): void {
  socket.write(`${JSON.stringify(message)}\n`);
}

/** An error closes the socket, and a close is all that either side needs to know. */
export function onMessage<Message>(socket: Socket, listener: (message: Message) => void): void {
  socket.on("error", () => {});
  createInterface(socket)
    .on("error", () => {})
    .on("line", (line) => {
      let message: Message;
      try {
        message = JSON.parse(line);
      } catch {
        // The sender was killed in the middle of a line.
        return void socket.destroy();
      }
      listener(message);
    });
}

/** Connects to a child by its id, or to a supervisor by its token. A failure shows as a close. */
export function dial(home: string, name: string, listener: (message: FromChild) => void = () => {}): Socket {
  const socket = connect(privateSocketPath(home, name));
  onMessage(socket, listener);
  return socket;
}

/** Gives a running child an order, at any depth and on any host. */
export function giveOrder(home: string, id: string, order: Order): Promise<Receipt> {
  return new Promise((resolve, reject) => {
    const socket = dial(home, id, (message) => {
      if (message.type === "accepted") resolve(message);
      if (message.type === "accepted" || message.type === "ended") socket.destroy();
    });
    const timer = setTimeout(() => {
      reject(
        new Fault(
          "busy",
          `Copy ${id} does not answer. It gets the message if it wakes; \`replicate cancel ${id}\` ends it.`,
        ),
      );
      socket.destroy();
    }, REPLY_MS);
    socket.on("close", () => {
      clearTimeout(timer);
      reject(new Fault("busy", `Copy ${id} is not running, so the message was not sent.`));
    });
    send(socket, order);
  });
}

/** Gives a running child a user's message. */
export async function sendToChild(home: string, id: string, text: string): Promise<void> {
  if (!text.trim()) throw new Fault("invalid", "The message is empty.");
  await giveOrder(home, id, { type: "say", text });
}

/** Whether a child's process still serves its socket. One that is suspended, or stuck in a loop, does not. */
export function isResponsive(home: string, id: string): Promise<boolean> {
  return new Promise((resolve) => {
    const socket = dial(home, id, () => {
      resolve(true);
      socket.destroy();
    });
    socket
      .unref()
      .setTimeout(PROBE_MS, () => socket.destroy())
      .on("close", () => resolve(false));
  });
}
