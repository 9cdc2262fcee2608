import { existsSync, watch } from "node:fs";
import type { Socket } from "node:net";
import { childFolder } from "../home.ts";
import { isAlive, type ProcessId } from "../platform/process.ts";
import { childFile } from "./files.ts";
import { dial, type FromChild } from "./wire.ts";

/** A Pi that dies before it listens sends no event, so during its start alone its process is looked at. */
const START_CHECK_MS = 500;

/** Resolves once a child has written its ending or is gone, or on `signal`. */
export function follow(
  child: { readonly home: string; readonly id: string; readonly process: ProcessId },
  signal: AbortSignal,
  onNews: (news: Extract<FromChild, { type: "status" | "standing" }>) => void,
): Promise<void> {
  const folder = childFolder(child.home, child.id);
  return new Promise((resolve) => {
    let socket: Socket | undefined;
    let stopWatching = (): void => {};
    const done = (): void => {
      stopWatching();
      socket?.destroy();
      signal.removeEventListener("abort", done);
      resolve();
    };
    const look = (): void => {
      if (socket) return;
      if (signal.aborted || !isAlive(child.process)) return done();
      if (!existsSync(childFile(folder, "listening"))) return;
      stopWatching();
      socket = dial(child.home, child.id, (message) =>
        message.type === "status" || message.type === "standing" ? onNews(message) : done(),
      );
      socket.on("close", done);
    };
    const timer = setInterval(look, START_CHECK_MS);
    stopWatching = () => clearInterval(timer);
    try {
      const watcher = watch(folder, look).on("error", look);
      stopWatching = () => {
        clearInterval(timer);
        watcher.close();
      };
    } catch {
      // With the user's watches used up, the timer alone finds the socket.
    }
    signal.addEventListener("abort", done);
    look();
  });
}
