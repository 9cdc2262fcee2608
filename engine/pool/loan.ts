// One large buffer that a thread's tasks use in turn. A new one for each task on a large checkout would
// bring on full collections, and the allocator would keep their memory.

export interface Loan extends Disposable {
  /** Uninitialised, and valid until the next call or the end of the loan. */
  take(length: number): Buffer;
}

let idle: Buffer | undefined;

export function borrowMemory(): Loan {
  let memory = idle;
  idle = undefined;
  return {
    take(length) {
      if (!memory || memory.length < length) memory = Buffer.allocUnsafeSlow(length + (length >> 2));
      return memory.subarray(0, length);
    },
    [Symbol.dispose]: () => void (idle = memory),
  };
}
