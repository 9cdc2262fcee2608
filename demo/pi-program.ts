import { fileURLToPath } from "node:url";
import { builtFile } from "../engine/built-file.ts";

const pi = new URL("../node_modules/@earendil-works/pi-coding-agent/dist/bundle/cli.js", import.meta.url);

/** Node's arguments for the pinned Pi, offline, with this checkout's extension. */
export const PI_ARGUMENTS = [fileURLToPath(pi), "--offline", "--extension", builtFile("pi-replicate.ts")];
