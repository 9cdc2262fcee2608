// Calls to named functions on another thread. Structured cloning drops an error's class, so faults travel as data.
import { Fault, type FaultCode, toFault } from "../fault.ts";

export interface Call {
  readonly name: string;
  readonly input: unknown;
}

export type Reply = { readonly value: unknown } | { readonly code: FaultCode; readonly message: string };

export function toFailure(error: unknown): Reply {
  const { code, message } = toFault(error);
  return { code, message };
}

export async function toReply(work: () => unknown): Promise<Reply> {
  try {
    return { value: await work() };
  } catch (error) {
    return toFailure(error);
  }
}

export function fromReply<Value>(reply: Reply): Value {
  if ("code" in reply) throw new Fault(reply.code, reply.message);
  return reply.value as Value;
}
