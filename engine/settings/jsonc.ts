// JSON as people write it: with a BOM, comments and trailing commas. Loaded at Pi's start, so it imports no Effect.
import { readFileSync } from "node:fs";
import { getNodeValue, parseTree, printParseErrorCode, visit } from "jsonc-parser";
import { Fault, hasCode } from "../fault.ts";

const SYNTAX = { allowTrailingComma: true, allowEmptyContent: true };

/** A file's text without its BOM. A missing file is empty. */
export function readText(file: string): string {
  try {
    return new TextDecoder().decode(readFileSync(file));
  } catch (cause) {
    if (hasCode(cause, "ENOENT", "ENOTDIR")) return "";
    throw new Fault("system", `Cannot read ${file}: ${(cause as Error).message}`, { cause });
  }
}

/** The value that `text` holds; no value at all is an empty object. `file` is for messages. */
export function parseJsonc(file: string, text: string): unknown {
  const seen = new Set<string>();
  const refuse = (line: number, column: number, problem: string): never => {
    throw new Fault("invalid", `${file}:${line + 1}:${column + 1}: ${problem}`);
  };
  visit(
    text,
    {
      onError(code, _offset, _length, line, column) {
        const problem = printParseErrorCode(code)
          .replace(/\B[A-Z]/g, " $&")
          .toLowerCase();
        refuse(line, column, `${problem}. The file must be JSON, saved as UTF-8.`);
      },
      onObjectProperty(key, _offset, _length, line, column, parents) {
        const path = JSON.stringify([...parents(), key]);
        if (seen.has(path)) refuse(line, column, `${JSON.stringify(key)} is given twice. Keep one.`);
        seen.add(path);
      },
    },
    SYNTAX,
  );
  const tree = parseTree(text, [], SYNTAX);
  return tree ? getNodeValue(tree) : {};
}
