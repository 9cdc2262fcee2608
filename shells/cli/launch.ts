#!/usr/bin/env node
// Starts the command from bytecode that the build made, since compiling it would take longer than most
// commands do. V8 compiles it after all if another version made the bytecode.
import { createRequire } from "node:module";

const require = createRequire(import.meta.url);
// An import of a built-in module loads every part that it could export.
const { readFileSync } = require("node:fs") as typeof import("node:fs");
const { Script } = require("node:vm") as typeof import("node:vm");

const filename = require.resolve("./command.js");
const script = new Script(readFileSync(filename, "utf8"), {
  filename,
  cachedData: readFileSync(require.resolve("./command.bytecode")),
});
script.runInThisContext()(require, filename);
