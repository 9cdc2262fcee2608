// Bundles every entry point into dist/. Plain JavaScript, because npm runs it under any Node.
import { copyFileSync, rmSync, writeFileSync } from "node:fs";
import { fileURLToPath } from "node:url";
import { build } from "esbuild";

const root = fileURLToPath(new URL("..", import.meta.url));

rmSync(`${root}dist`, { recursive: true, force: true });
await build({
  absWorkingDir: root,
  entryPoints: {
    extension: "shells/pi-extension/extension.ts",
    child: "engine/agent/child/entry.ts",
    "tree-api": "shells/tree-api/index.ts",
    cli: "shells/cli/main.ts",
    "delegation/child-tools": "shells/pi-extension/delegation/child-tools.ts",
    "delegation/SKILL": "shells/pi-extension/delegation/SKILL.md",
    "pane-launcher": "engine/hosts/pane-launcher.ts",
    "pool-worker": "engine/pool/worker.ts",
    "store-check": "engine/lineage/store-check.ts",
    "store-worker": "engine/lineage/store-worker.ts",
  },
  outdir: "dist",
  loader: { ".md": "copy" },
  bundle: true,
  // Shared chunks let a shell load the engine on first use.
  splitting: true,
  format: "esm",
  platform: "node",
  target: "node22",
  // lmdb and piscina load files of their own at run time; Pi supplies the rest.
  external: ["lmdb", "piscina", "@earendil-works/*", "typebox"],
  // Its default build hides its imports from bundlers.
  alias: { "jsonc-parser": "jsonc-parser/lib/esm/main.js" },
  // Bundled CommonJS packages call require() for Node's built-in modules.
  banner: {
    js: 'import { createRequire as makeRequire } from "node:module"; const require = makeRequire(import.meta.url);',
  },
  logLevel: "warning",
});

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
