/**
 * A slash-separated path inside a repository, one character per byte, with "" as the root.
 * Any name survives, and `<` sorts as Git does. Absolute paths are ordinary strings.
 */
export type RepoPath = string;

const NON_ASCII = /[\u0080-\uffff]/;

export function isAscii(text: string): boolean {
  return !NON_ASCII.test(text);
}

export function toRepoPath(text: string): RepoPath {
  return isAscii(text) ? text : Buffer.from(text).toString("latin1");
}

/** The path as text. Invalid UTF-8 is replaced, so the result may not name the file. */
export function pathText(path: RepoPath): string {
  return isAscii(path) ? path : Buffer.from(path, "latin1").toString();
}

/** The argument for a `node:fs` call on `path` under the absolute folder `root`. */
export function onDisk(root: string, path: RepoPath): string | Buffer {
  if (isAscii(path)) return path === "" ? root : `${root}/${path}`;
  return Buffer.concat([Buffer.from(`${root}/`), Buffer.from(path, "latin1")]);
}

export function childPath(folder: RepoPath, name: RepoPath): RepoPath {
  return folder === "" ? name : `${folder}/${name}`;
}

export function folderOf(path: RepoPath): RepoPath {
  return path.slice(0, Math.max(path.lastIndexOf("/"), 0));
}

export function nameOf(path: RepoPath): RepoPath {
  return path.slice(path.lastIndexOf("/") + 1);
}

/** The folders above `path`, outermost first, without the root. */
export function foldersAbove(path: RepoPath): RepoPath[] {
  const folders: RepoPath[] = [];
  for (let end = path.indexOf("/"); end !== -1; end = path.indexOf("/", end + 1)) {
    folders.push(path.slice(0, end));
  }
  return folders;
}
