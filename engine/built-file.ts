import { createRequire } from "node:module";

/** The absolute path of a bundled entry point. Threads and child processes cannot run our TypeScript. */
export function builtFile(name: string): string {
  return createRequire(import.meta.url).resolve(`#dist/${name}`);
}
