// Bundles every entry point into dist/. Plain JavaScript, because npm runs it under any Node.
import { copyFileSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { createRequire } from "node:module";
import { fileURLToPath } from "node:url";
import { setFlagsFromString } from "node:v8";
import { Script } from "node:vm";
import { build } from "esbuild";

const root = fileURLToPath(new URL("..", import.meta.url));

/** lmdb finds its native half from the path of its own file, which a bundle would replace with the bundle's. */
const lmdbInPlace = {
  name: "lmdb-in-place",
  setup(bundler) {
    bundler.onResolve({ filter: /^lmdb$/ }, () => ({ path: createRequire(import.meta.url).resolve("lmdb") }));
    bundler.onLoad({ filter: /lmdb.dist.index\.cjs$/ }, ({ path }) => ({
      contents: `const __filename = require.resolve("lmdb");\n${readFileSync(path)}`,
    }));
  },
};

const common = {
  absWorkingDir: root,
  outdir: "dist",
  bundle: true,
  platform: "node",
  target: "node22",
  // Piscina loads files of its own at run time; Pi supplies the rest.
  external: ["piscina", "msgpackr-extract", "bun:ffi", "@earendil-works/*", "typebox"],
  // Its default build hides its imports from bundlers.
  alias: { "jsonc-parser": "jsonc-parser/lib/esm/main.js" },
  // Finding that native module takes longer than it saves on our small records.
  define: { "process.env.MSGPACKR_NATIVE_ACCELERATION_DISABLED": '"true"' },
  plugins: [lmdbInPlace],
  logLevel: "warning",
  logOverride: { "require-resolve-not-external": "silent" },
};

const modules = {
  ...common,
  format: "esm",
  // Bundled CommonJS packages call require() for Node's built-in modules.
  banner: {
    js: 'import { createRequire as makeRequire } from "node:module"; const require = makeRequire(import.meta.url);',
  },
};

rmSync(`${root}dist`, { recursive: true, force: true });
// Shared chunks let Pi load the engine on first use.
await build({
  ...modules,
  entryPoints: {
    extension: "shells/pi-extension/extension.ts",
    child: "engine/agent/child/entry.ts",
    "tree-api": "shells/tree-api/index.ts",
    "delegation/child-tools": "shells/pi-extension/delegation/child-tools.ts",
    "delegation/SKILL": "shells/pi-extension/delegation/SKILL.md",
  },
  loader: { ".md": "copy" },
  splitting: true,
});
// A thread or process of our own starts sooner from a single file.
await build({
  ...modules,
  entryPoints: {
    bench: "shells/cli/bench.ts",
    cli: "shells/cli/launch.ts",
    "pane-launcher": "engine/hosts/pane-launcher.ts",
    "pool-worker": "engine/pool/worker.ts",
    "store-check": "engine/lineage/store-check.ts",
    "store-worker": "engine/lineage/store-worker.ts",
  },
});

// The command is one function, which `shells/cli/launch.ts` runs from its bytecode.
await build({
  ...common,
  entryPoints: { command: "shells/cli/main.ts" },
  format: "cjs",
  minify: true,
  define: { ...common.define, "import.meta.url": "__filename" },
  banner: { js: '(function (require, __filename) { "use strict";' },
  footer: { js: "})" },
});
setFlagsFromString("--no-lazy");
const command = new Script(readFileSync(`${root}dist/command.js`, "utf8"));
// Bytecode is accepted only under the flags that it was saved with.
setFlagsFromString("--lazy");
writeFileSync(`${root}dist/command.bytecode`, command.createCachedData());

// Pi gives its own modules only to a file that it compiles. It caches the result, so this costs nothing to start.
writeFileSync(
  `${root}dist/pi-replicate.ts`,
  `import { getMarkdownTheme } from "@earendil-works/pi-coding-agent";
import * as tui from "@earendil-works/pi-tui";
import replicate from "./extension.js";
export default (pi) => replicate(pi, { tui, getMarkdownTheme });
`,
);
// It holds only types, so no compiler is needed.
copyFileSync(`${root}shells/tree-api/api.ts`, `${root}dist/tree-api.d.ts`);
