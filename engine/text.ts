/** Text that a terminal will only show: control characters other than tab and newline become visible escapes. */
export function inert(text: string): string {
  return text.replace(/\r(?=\n)/g, "").replace(/[^\P{Cc}\t\n]|\p{Bidi_Control}/gu, escaped);
}

/** As `inert`, and on one line. */
export function inertLine(text: string): string {
  return text.replace(/[\p{Cc}\p{Bidi_Control}]/gu, escaped);
}

/** JSON that a terminal will only show. `JSON.stringify` leaves some control characters as they are. */
export function inertJson(value: unknown): string {
  return JSON.stringify(value).replace(/[\p{Cc}\p{Bidi_Control}]/gu, unicodeEscape);
}

function unicodeEscape(character: string): string {
  return `\\u${character.charCodeAt(0).toString(16).padStart(4, "0")}`;
}

function escaped(character: string): string {
  const code = character.charCodeAt(0);
  return code > 0xff ? unicodeEscape(character) : `\\x${code.toString(16).padStart(2, "0")}`;
}

/** "1 file", "2 files". */
export function counted(count: number, noun: string, plural: string = `${noun}s`): string {
  return `${count} ${count === 1 ? noun : plural}`;
}
