import * as Result from "effect/Result";
import * as Schema from "effect/Schema";
import * as SchemaIssue from "effect/SchemaIssue";
import { Fault } from "../fault.ts";
import { parseJsonc, readText } from "./jsonc.ts";

const listIssues = SchemaIssue.makeFormatterStandardSchemaV1({
  leafHook: (issue) =>
    issue._tag === "UnexpectedKey" ? "Unknown key; check its spelling" : SchemaIssue.defaultLeafHook(issue),
});

/** Decodes what `file` holds. Every wrong or unknown key is a line of the Fault, with the file's name. */
export function decodeConfig<S extends Schema.ConstraintDecoder<unknown>>(
  schema: S,
  file: string,
  value: unknown,
): S["Type"] {
  const result = Schema.decodeUnknownResult(schema)(value, {
    errors: "all",
    onExcessProperty: "error",
    reportInput: true,
  });
  if (Result.isSuccess(result)) return result.success;
  const lines = listIssues(result.failure.issue).issues.map(({ path = [], message }) =>
    [file, ...(path.length > 0 ? [JSON.stringify(path.join("."))] : []), message].join(": "),
  );
  throw new Fault("invalid", lines.join("\n"));
}

/** Reads a JSON file that a person wrote. A missing or empty file is an empty object. */
export function readConfigFile<S extends Schema.ConstraintDecoder<unknown>>(
  schema: S,
  file: string,
): S["Type"] {
  return decodeConfig(schema, file, parseJsonc(file, readText(file)));
}
