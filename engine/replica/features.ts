import { existsSync } from "node:fs";
import { openRepository } from "../git/repository.ts";

/** The names of the less usual Git features that a checkout uses. One that we refuse is a fault. */
export function repositoryFeatures(root: string): string[] {
  const { config, hash, refFormat, gitDir, commonDir } = openRepository(root);
  const named = (pattern: RegExp): string[] => [
    ...new Set(config.entries.flatMap(({ key }) => pattern.exec(key)?.[1] ?? [])),
  ];
  const uses = {
    "SHA-256": hash.name === "sha256",
    reftable: refFormat === "reftable",
    "linked worktree": gitDir !== commonDir,
    "sparse checkout": config.flag("core.sparseCheckout", false),
    "shallow clone": existsSync(`${commonDir}/shallow`),
    "partial clone": named(/^remote\.(.*)\.promisor$/).length > 0,
    submodules: existsSync(`${root}/.gitmodules`),
    ".worktreeinclude": existsSync(`${root}/.worktreeinclude`),
  };
  return [
    ...Object.entries(uses).flatMap(([name, used]) => (used ? name : [])),
    ...named(/^filter\.(.*)\.(clean|process)$/).map((name) => `filter ${name}`),
    ...named(/^merge\.(.*)\.driver$/).map((name) => `merge driver ${name}`),
  ];
}
