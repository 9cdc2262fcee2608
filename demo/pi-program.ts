import { fileURLToPath } from "node:url";
import { builtFile } from "../engine/built-file.ts";

const pi = new URL("../node_modules/@earendil-works/pi-coding-agent/dist/bundle/cli.js", import.meta.url);

/** Node's arguments for the pinned Pi, offline. */
export const BARE_PI_ARGUMENTS = [fileURLToPath(pi), "--offline"];

/** The same with this checkout's extension. */
export const PI_ARGUMENTS = [...BARE_PI_ARGUMENTS, "--extension", builtFile("pi-replicate.ts")];
