/** What went wrong, for a program to branch on. The message is for people. */
export type FaultCode =
  /** The caller's input is wrong; the message says what to do. */
  | "invalid"
  /** A copy, repository, object or file that was named does not exist. */
  | "missing"
  /** Stored data is damaged. */
  | "corrupt"
  /** A format or repository feature that we refuse rather than get wrong. */
  | "unsupported"
  /** A stated limit was passed. */
  | "limit"
  /** The copy's state does not allow the operation, or another process has it. */
  | "busy"
  /** A filter, merge driver, Git, Pi or a host failed. */
  | "program"
  /** The operating system refused: a full disk, a read-only folder. */
  | "system";

/** An expected failure. Its message names the path and the cause, and is shown as it stands. */
export class Fault extends Error {
  readonly _tag = "Fault";
  readonly code: FaultCode;

  constructor(code: FaultCode, message: string, options?: ErrorOptions) {
    super(message, options);
    this.code = code;
  }
}

/** Anything thrown, as a fault. Node's own messages already name the call, the path and the cause. */
export function toFault(error: unknown): Fault {
  // By its tag, since each bundle has a class of its own.
  if ((error as Fault | undefined)?._tag === "Fault") return error as Fault;
  return new Fault("system", error instanceof Error ? error.message : String(error), { cause: error });
}

/** Whether `error` is a system error with one of these codes, such as `ENOENT`. */
export function hasCode(error: unknown, ...codes: string[]): boolean {
  return codes.includes((error as NodeJS.ErrnoException | undefined)?.code ?? "");
}
