const ESCAPES: Record<string, string> = { a: "\x07", b: "\b", f: "\f", n: "\n", r: "\r", t: "\t", v: "\v" };

/** Reads the C-style quoted string that starts a line of bytes, if a valid one does. */
export function unquote(line: string): { text: string; rest: string } | undefined {
  const match = /^"((?:[^"\\]|\\[abfnrtv"\\]|\\[0-3][0-7]{2})*)"/.exec(line);
  if (!match) return undefined;
  const text = (match[1] as string).replace(/\\([0-7]{3}|.)/g, (_, code: string) =>
    code.length === 3 ? String.fromCharCode(Number.parseInt(code, 8)) : (ESCAPES[code] ?? code),
  );
  return { text, rest: line.slice(match[0].length) };
}
