import {
  chmodSync,
  existsSync,
  mkdirSync,
  realpathSync,
  renameSync,
  rmSync,
  statSync,
  writeFileSync,
} from "node:fs";
import { dirname } from "node:path";
import { applyEdits, modify } from "jsonc-parser";
import * as Schema from "effect/Schema";
import { toFault } from "../fault.ts";
import { decodeConfig } from "./config-file.ts";
import { projectSettingsFile } from "./files.ts";
import { parseJsonc, readText } from "./jsonc.ts";
import type { Settings } from "./settings.ts";

/** Replaces a file in one step, keeping its mode and any link that leads to it. */
export function replaceFile(file: string, text: string): void {
  const exists = existsSync(file);
  const target = exists ? realpathSync(file) : file;
  const draft = `${target}.${process.pid}.tmp`;
  mkdirSync(dirname(target), { recursive: true });
  try {
    writeFileSync(draft, text, { flag: "wx", flush: true });
    if (exists) chmodSync(draft, statSync(target).mode);
    renameSync(draft, target);
  } finally {
    rmSync(draft, { force: true });
  }
}

/** `text` with one value set, and with its comments, indentation and line endings kept. `file` is for messages. */
export function withValue(file: string, text: string, path: string[], value: unknown): string {
  // An edit to a file that cannot be read might damage it further.
  decodeConfig(Schema.Record(Schema.String, Schema.Unknown), file, parseJsonc(file, text));
  const indent = /^[ \t]+(?=")/m.exec(text)?.[0] ?? "  ";
  const formattingOptions = {
    insertSpaces: indent[0] === " ",
    tabSize: indent.length,
  };
  // Put first, a new key cannot come between an older one and the comment on its line.
  return applyEdits(text, modify(text, path, value, { formattingOptions, getInsertionIndex: () => 0 }));
}

/** Sets one key in the project's file. Returns the file's path. */
export function saveSetting<K extends keyof Settings>(
  projectDir: string,
  key: K,
  value: Settings[K],
): string {
  const file = projectSettingsFile(projectDir);
  try {
    replaceFile(file, withValue(file, readText(file) || "{}\n", [key], value));
  } catch (error) {
    throw toFault(error);
  }
  return file;
}
