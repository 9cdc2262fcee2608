// A running child listens on a private socket. Anyone of its user may connect: the connection carries
// lines of JSON, and its closing is how another process learns, without polling, that the child is gone.
import { connect, type Socket } from "node:net";
import { createInterface } from "node:readline";
import { Fault } from "../fault.ts";
import { privateSocketPath } from "../platform/private-socket.ts";
import type { Activity, Row } from "./status.ts";

export type ToChild = { readonly type: "say"; readonly text: string };

export type FromChild =
  | { readonly type: "status"; readonly activity: Activity; readonly below: readonly Row[] }
  /** Its ending is on disk. */
  | { readonly type: "ended" }
  | { readonly type: "accepted" };

export function send(socket: Socket, message: ToChild | FromChild): void {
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

/** Gives a running child a user's message, at any depth and on any host. It steers a turn or starts one. */
export function sendToChild(home: string, id: string, text: string): Promise<void> {
  return new Promise((resolve, reject) => {
    if (!text.trim()) throw new Fault("invalid", "The message is empty.");
    const socket = dial(home, id, ({ type }) => {
      if (type === "accepted") resolve();
      if (type !== "status") socket.destroy();
    });
    socket.on("close", () =>
      reject(new Fault("busy", `Copy ${id} is not running, so the message was not sent.`)),
    );
    send(socket, { type: "say", text });
  });
}
