export interface Timing {
  readonly medianMs: number;
  readonly p95Ms: number;
  readonly samples: number;
}

export function percentile(samples: readonly number[], share: number): number {
  return samples.toSorted((a, b) => a - b)[Math.ceil(samples.length * share) - 1] as number;
}

export function summarise(samples: readonly number[]): Timing {
  return { medianMs: percentile(samples, 0.5), p95Ms: percentile(samples, 0.95), samples: samples.length };
}

/** Times, by what was timed. */
export class Stopwatch {
  readonly #samples = new Map<string, number[]>();

  async time<Value>(name: string, work: () => Promise<Value>): Promise<Value> {
    const start = performance.now();
    const value = await work();
    this.#samples.set(name, [...(this.#samples.get(name) ?? []), performance.now() - start]);
    return value;
  }

  /** The first sample of each warms the code and the caches, and is left out. */
  timings(): Record<string, Timing> {
    return Object.fromEntries(
      [...this.#samples].map(([name, samples]) => [name, summarise(samples.slice(1))]),
    );
  }
}

/** The items from a different start each round, so that none always runs first. */
export function inTurn<Item>(items: readonly Item[], round: number): Item[] {
  const first = round % items.length;
  return [...items.slice(first), ...items.slice(0, first)];
}
