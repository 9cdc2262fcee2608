// A delta rebuilds an object from ranges of its base and from literal bytes.
import { damaged } from "./files.ts";
import { checkLoadable } from "./inflate.ts";

export interface DeltaStep {
  /** Whether the range is in the base, or else in the delta itself. */
  readonly fromBase: boolean;
  readonly start: number;
  readonly end: number;
}

/** The lengths that a delta starts with. `path` is its pack, for faults. */
export function deltaHeader(path: string, delta: Buffer): { baseSize: number; size: number; length: number } {
  let at = 0;
  const number = (): number => {
    for (let value = 0, scale = 1; at < delta.length && scale < 2 ** 50; scale *= 128) {
      const byte = delta[at++] as number;
      value += (byte & 0x7f) * scale;
      if (byte < 0x80) return value;
    }
    throw damaged(path, "a delta has no header");
  };
  return { baseSize: number(), size: number(), length: at };
}

/** The delta's steps, all checked against both lengths before anything is built. */
export function deltaSteps(path: string, delta: Buffer, baseSize: number): DeltaStep[] {
  const header = deltaHeader(path, delta);
  const steps: DeltaStep[] = [];
  let at = header.length;
  let total = 0;
  let valid = header.baseSize === baseSize;
  /** A little-endian number of which only the bytes marked in `present` are stored. */
  const sparseNumber = (present: number): number => {
    let value = 0;
    for (let scale = 1; present > 0; present >>= 1, scale *= 256)
      if (present & 1) value += (delta[at++] ?? 0) * scale;
    return value;
  };
  while (valid && at < delta.length) {
    const code = delta[at++] as number;
    const fromBase = code >= 0x80;
    const start = fromBase ? sparseNumber(code & 0x0f) : at;
    const length = fromBase ? sparseNumber((code >> 4) & 0x07) || 0x10000 : code;
    if (!fromBase) at += length;
    valid = length > 0 && at <= delta.length && (!fromBase || start + length <= baseSize);
    total += length;
    steps.push({ fromBase, start, end: start + length });
  }
  if (!valid || total !== header.size) throw damaged(path, "a delta does not fit its base");
  return steps;
}

export function applyDelta(path: string, base: Buffer, delta: Buffer): Buffer {
  const steps = deltaSteps(path, delta, base.length);
  const { size } = deltaHeader(path, delta);
  checkLoadable(path, size);
  const result = Buffer.allocUnsafeSlow(size);
  let at = 0;
  for (const { fromBase, start, end } of steps) at += (fromBase ? base : delta).copy(result, at, start, end);
  return result;
}
