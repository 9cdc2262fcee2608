/** Promises that are still pending. Their failures are their callers' business. */
export class Tasks {
  readonly #pending = new Set<Promise<unknown>>();

  add<Value>(work: Promise<Value>): Promise<Value> {
    const forget = (): boolean => this.#pending.delete(work);
    this.#pending.add(work);
    work.then(forget, forget);
    return work;
  }

  /** Waits for all of them, and for any that are added meanwhile. */
  async drained(): Promise<void> {
    while (this.#pending.size > 0) await Promise.allSettled(this.#pending);
  }
}
