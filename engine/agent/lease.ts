// Two Pi processes may have one session open. Each child is leased to one of them, and the other takes
// over when the holder's socket closes.
import { randomBytes } from "node:crypto";
import { once } from "node:events";
import { createServer, type Socket } from "node:net";
import type { Lease } from "../lineage/agent-run.ts";
import { privateSocketPath } from "../platform/private-socket.ts";
import { thisProcess } from "../platform/process.ts";
import { dial } from "./wire.ts";

export class LeaseHolder {
  readonly lease: Lease = { token: `s${randomBytes(6).toString("hex")}`, process: thisProcess() };
  readonly #home: string;
  readonly #sockets = new Set<Socket>();
  readonly #rivals = new Set<string>();
  readonly #server = createServer((socket) => this.#keep(socket.on("error", () => {}))).unref();

  constructor(home: string) {
    this.#home = home;
  }

  async listen(): Promise<void> {
    await once(this.#server.listen(privateSocketPath(this.#home, this.lease.token)), "listening");
  }

  /** Calls `gone` once, when that supervisor has closed or died. */
  watch({ token }: Lease, gone: () => void): void {
    if (this.#rivals.has(token)) return;
    this.#rivals.add(token);
    this.#keep(dial(this.#home, token).on("close", gone));
  }

  close(): void {
    this.#server.close();
    for (const socket of this.#sockets) socket.destroy();
  }

  #keep(socket: Socket): void {
    this.#sockets.add(
      socket
        .unref()
        .resume()
        .on("close", () => this.#sockets.delete(socket)),
    );
  }
}
