// The store's own thread. It is no pool worker: it does nothing else, and is never stopped during a call.
import { workerData } from "piscina";
import { type Call, type Reply, toReply } from "../pool/remote.ts";
import { openDatabase } from "./database.ts";

const run = openDatabase(workerData as string);

export default function answer(call: Call): Promise<Reply> {
  return toReply(() => run(call));
}
