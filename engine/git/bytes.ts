// For a few dozen bytes, these loops beat a call into the runtime.

export function viewOf(data: Buffer): DataView {
  return new DataView(data.buffer, data.byteOffset, data.length);
}

/** `length` is a multiple of four. */
export function copyWords(from: DataView, fromAt: number, to: DataView, toAt: number, length: number): void {
  for (let byte = 0; byte < length; byte += 4)
    to.setInt32(toAt + byte, from.getInt32(fromAt + byte, true), true);
}

/** Writes one byte for each character, and returns where they end. */
export function putText(text: string, to: Uint8Array, at: number): number {
  for (let index = 0; index < text.length; index++) to[at + index] = text.charCodeAt(index);
  return at + text.length;
}
