// The ignore rules and attributes in force in each folder, read only for the folders that are asked about.
import { constants, lstatSync, readFileSync } from "node:fs";
import { hasCode } from "../fault.ts";
import { type AttributeRules, attributeRules, type Attributes } from "../git/attributes.ts";
import { type IgnoreRules, ignoreRules } from "../git/ignore.ts";
import { readIndex } from "../git/index-file.ts";
import type { ObjectReader, Oid } from "../git/object.ts";
import { childPath, folderOf, onDisk, type RepoPath } from "../git/path.ts";
import type { Repository } from "../git/repository.ts";
import { isRegular, treeLookup } from "../git/tree.ts";

export const RULE_FILES: readonly RepoPath[] = [".gitignore", ".gitattributes"];

export interface Rules {
  ignoreIn(folder: RepoPath): IgnoreRules;
  attributesIn(folder: RepoPath): AttributeRules;
  attributesOf(path: RepoPath): Attributes;
}

export function filterName(rules: Rules, path: RepoPath): string | undefined {
  const filter = rules.attributesOf(path).get("filter");
  return typeof filter === "string" ? filter : undefined;
}

type ReadRuleFile = (path: RepoPath) => Buffer | undefined;

function layered<Layer extends { enter(folder: RepoPath, text: Buffer): Layer }>(
  outermost: () => Layer,
  fileName: RepoPath,
  read: ReadRuleFile,
): (folder: RepoPath) => Layer {
  const known = new Map<RepoPath, Layer>();
  const at = (folder: RepoPath): Layer => {
    let layer = known.get(folder);
    if (!layer) {
      const above = folder === "" ? outermost() : at(folderOf(folder));
      const text = read(childPath(folder, fileName));
      known.set(folder, (layer = text ? above.enter(folder, text) : above));
    }
    return layer;
  };
  return at;
}

function rulesFrom(repo: Repository, read: ReadRuleFile): Rules {
  const attributesIn = layered(() => attributeRules(repo), ".gitattributes", read);
  return {
    ignoreIn: layered(() => ignoreRules(repo), ".gitignore", read),
    attributesIn,
    attributesOf: (path) => attributesIn(folderOf(path)).of(path),
  };
}

/** A rule file's bytes. Like Git, it follows no symlink. */
export function readRuleFile(root: string, path: RepoPath): Buffer | undefined {
  try {
    // Most folders have none, and a stat finds that without the cost of an exception.
    if (!lstatSync(onDisk(root, path), { throwIfNoEntry: false })) return undefined;
    const flag = constants.O_RDONLY | constants.O_NOFOLLOW | constants.O_NONBLOCK;
    return readFileSync(onDisk(root, path), { flag: flag as unknown as string });
  } catch (error) {
    if (hasCode(error, "ENOENT", "ENOTDIR", "EISDIR", "ELOOP")) return undefined;
    throw error;
  }
}

/** The rules of the working files. Outside a sparse checkout, the index stands in for the disk. */
export function workingRules(repo: Repository): Rules {
  const sparse = repo.config.flag("core.sparseCheckout", false);
  return rulesFrom(repo, (path) => {
    const text = readRuleFile(repo.root, path);
    const entry = !text && sparse ? readIndex(repo).get(path) : undefined;
    return entry?.skipWorktree ? repo.objects.read(entry.id).data : text;
  });
}

export function treeRules(repo: Repository, objects: ObjectReader, tree: Oid): Rules {
  const find = treeLookup(objects, tree);
  return rulesFrom(repo, (path) => {
    const version = find(path);
    return version && isRegular(version.mode) ? objects.read(version.id).data : undefined;
  });
}
