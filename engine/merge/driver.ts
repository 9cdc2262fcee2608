import { spawnSync } from "node:child_process";
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { Fault } from "../fault.ts";
import type { Attributes } from "../git/attributes.ts";
import { pathText, type RepoPath, toRepoPath } from "../git/path.ts";
import { gitEnvironment } from "../git/program.ts";
import type { Repository } from "../git/repository.ts";
import type { Labels } from "./conflict.ts";

/** How two edits of one file are merged: what its `merge` attribute selects. */
export type MergeDriver = BuiltInDriver | CustomDriver;

interface BuiltInDriver {
  readonly kind: "text" | "union" | "binary";
  readonly markerSize: number;
}

export interface CustomDriver {
  readonly kind: "custom";
  readonly markerSize: number;
  readonly name: string;
  readonly command: string;
  /** Where the command runs. */
  readonly root: string;
}

const DEFAULT_MARKER_SIZE = 7;

/** A longer marker is a slip, and would only fill memory. */
const MAX_MARKER_SIZE = 1000;

export function mergeDriver(repo: Repository, attributes: Attributes): MergeDriver {
  const size = Number(`${attributes.get("conflict-marker-size")}`);
  const markerSize =
    Number.isInteger(size) && size > 0 ? Math.min(size, MAX_MARKER_SIZE) : DEFAULT_MARKER_SIZE;
  const name = attributes.get("merge") ?? repo.config.get("merge.default") ?? true;
  if (typeof name === "boolean") return { kind: name ? "text" : "binary", markerSize };
  const command = repo.config.get(`merge.${name}.driver`);
  if (command !== undefined) return { kind: "custom", markerSize, name, command, root: repo.root };
  return { kind: name === "union" || name === "binary" ? name : "text", markerSize };
}

export interface DriverResult {
  readonly merged: Buffer;
  readonly clean: boolean;
  /** What the command printed on standard error. */
  readonly complaint: string;
}

/** Runs a driver as gitattributes(5) describes, but with its three files outside the work tree. */
export function runDriver(
  driver: CustomDriver,
  path: RepoPath,
  contents: readonly [base: Buffer, ours: Buffer, theirs: Buffer],
  labels: Labels,
): DriverResult {
  // Commands quote the file names or leave them bare, so the names must be safe either way.
  const folder = mkdtempSync(`${/^[\w/.-]+$/.test(tmpdir()) ? tmpdir() : "/tmp"}/replicate-merge-`);
  try {
    const files = [`${folder}/base`, `${folder}/ours`, `${folder}/theirs`] as const;
    files.forEach((file, index) => writeFileSync(file, contents[index]!));
    const quoted = (bytes: string): string => `'${bytes.replaceAll("'", "'\\''")}'`;
    const values: Record<string, string> = {
      O: files[0],
      A: files[1],
      B: files[2],
      L: `${driver.markerSize}`,
      P: quoted(path),
      S: quoted("base"),
      X: quoted(toRepoPath(labels.ours)),
      Y: quoted(toRepoPath(labels.theirs)),
      "%": "%",
    };
    // A script, unlike an argument, can carry a path that is not UTF-8.
    const script = toRepoPath(driver.command).replace(/%(.)/g, (all, key: string) => values[key] ?? all);
    writeFileSync(`${folder}/driver`, script, "latin1");
    const run = spawnSync("sh", [`${folder}/driver`], {
      cwd: driver.root,
      env: gitEnvironment(),
      stdio: ["ignore", "ignore", "pipe"],
      maxBuffer: 64 * 1024 * 1024,
    });
    const failure = (cause: string): Fault =>
      new Fault("program", `The merge driver "${driver.name}" failed on ${pathText(path)}: ${cause}`);
    if (run.error) throw failure(run.error.message);
    const complaint = run.stderr.toString().trim();
    if (run.status === null || run.status > 128) {
      throw failure(`it ended with ${run.signal ?? `status ${run.status}`}. ${complaint}`.trim());
    }
    try {
      return { merged: readFileSync(files[1]), clean: run.status === 0, complaint };
    } catch {
      throw failure("it left no result in %A.");
    }
  } finally {
    rmSync(folder, { recursive: true, force: true });
  }
}
