// Reading and writing one working file: its bytes as they are, and as Git would store them.
import {
  closeSync,
  constants,
  fchmodSync,
  fstatSync,
  openSync,
  readlinkSync,
  symlinkSync,
  writeFileSync,
} from "node:fs";
import { Fault } from "../fault.ts";
import { blobContent, chunksOf, type Content, fileContent, hashContent } from "../git/content.ts";
import { type Conversion, conversionFor, type Converter, createConverter } from "../git/conversion.ts";
import { unlessAbsent } from "../git/files.ts";
import { readIndex } from "../git/index-file.ts";
import type { HashFormat, Oid } from "../git/object.ts";
import { onDisk, pathText, type RepoPath } from "../git/path.ts";
import type { Repository } from "../git/repository.ts";
import { isRegular, Mode, type Version } from "../git/tree.ts";
import { Flag } from "./flags.ts";
import type { Entry } from "./listing.ts";
import { type Rules, workingRules } from "./rules.ts";
import { diskMode, inspect, isSymlink, permissions, type StatBlock, toStatBlock } from "./stat.ts";
import type { Blobs, Vault } from "./vault.ts";

/** A checkout's files, with the rules and the running filters that convert them. */
export interface WorkingFiles extends AsyncDisposable {
  readonly repo: Repository;
  readonly rules: Rules;
  readonly converter: Converter;
}

export function openWorkingFiles(repo: Repository, rules: Rules = workingRules(repo)): WorkingFiles {
  const converter = createConverter(repo);
  return { repo, rules, converter, [Symbol.asyncDispose]: () => converter.close() };
}

export function conversionOf(
  { repo, rules }: Pick<WorkingFiles, "repo" | "rules">,
  path: RepoPath,
  mode: number,
): Conversion | undefined {
  return isRegular(mode) ? conversionFor(repo, rules.attributesOf(path)) : undefined;
}

function conversionFlags(conversion: Conversion | undefined): number {
  return conversion ? Flag.converted | (conversion.filter === undefined ? 0 : Flag.filtered) : 0;
}

/** The mode that Git gives a file. Where the config distrusts the disk, the `known` mode stands. */
export function gitMode(repo: Repository, stat: StatBlock, known: () => number | undefined): number {
  if (isSymlink(stat)) return Mode.symlink;
  if (!repo.config.flag("core.symlinks", true) && known() === Mode.symlink) return Mode.symlink;
  const executable = repo.config.flag("core.fileMode", true)
    ? diskMode(stat) & 0o100
    : known() === Mode.executable;
  return executable ? Mode.executable : Mode.file;
}

/** Passes on the bytes of a file or the target of a symlink, with the stat from before the read. */
export async function withContent<Value>(
  file: string | Buffer,
  use: (content: Content, stat: StatBlock) => Promise<Value>,
): Promise<Value | undefined> {
  const link = inspect(file);
  if (link?.isSymbolicLink()) {
    const target = unlessAbsent(() => readlinkSync(file, "buffer"));
    return target && use(target, toStatBlock(link));
  }
  const flags = constants.O_RDONLY | constants.O_NOFOLLOW | constants.O_NONBLOCK;
  const fd = link?.isFile() ? unlessAbsent(() => openSync(file, flags)) : undefined;
  if (fd === undefined) return undefined;
  try {
    const stats = fstatSync(fd, { bigint: true });
    return await use(fileContent(fd, Number(stats.size)), toStatBlock(stats));
  } finally {
    closeSync(fd);
  }
}

/** Stores a blob whose id is known, and returns the id of what it stored. */
export type BlobSink = (blob: Content, id: Oid) => Promise<Oid>;

/** Reads the file that `entry` describes and fills in its ids. False if it has just been removed. */
export async function identify(
  files: WorkingFiles,
  path: RepoPath,
  entry: Entry,
  store: BlobSink,
): Promise<boolean> {
  const { repo } = files;
  const conversion = conversionOf(files, path, entry.mode);
  const indexed = (): Content | undefined => {
    const known = readIndex(repo).get(path);
    return known && isRegular(known.mode) ? blobContent(repo.objects, known.id) : undefined;
  };
  const found = await withContent(onDisk(repo.root, path), async (content, stat) => {
    if (isSymlink(stat) !== isSymlink(entry.stat)) {
      throw new Fault("busy", `${pathText(path)} changed type while it was read. Try again.`);
    }
    const raw = await hashContent(repo.hash, content);
    const asCheckedOut = (error: unknown): Content => {
      // Git checks out what it cannot convert as it is, and then finds it unchanged. So must a restore.
      if (readIndex(repo).get(path)?.id !== raw) throw error;
      entry.flags |= Flag.filtered;
      return content;
    };
    const blob = conversion
      ? await files.converter.clean(path, conversion, content, indexed).catch(asCheckedOut)
      : content;
    entry.id = await store(blob, blob === content ? raw : await hashContent(repo.hash, blob));
    entry.raw = blob === content ? entry.id : raw;
    // A file that was replaced since it was listed keeps the old stat, which then vouches for nothing.
    if (!stat.equals(entry.stat)) entry.flags |= Flag.racy;
    entry.flags |= conversionFlags(conversion);
    return true;
  });
  return found ?? false;
}

/** The working file that Git would write for a blob. */
export async function smudged(
  files: WorkingFiles,
  blobs: Blobs,
  path: RepoPath,
  version: Version,
): Promise<Content> {
  const conversion = conversionOf(files, path, version.mode);
  const blob = blobContent(blobs, version.id);
  return conversion ? files.converter.smudge(path, conversion, blob, version.id) : blob;
}

/** Whether Git would write the bytes that `raw` names for this blob, so that the blob loses nothing. */
export async function survives(
  files: WorkingFiles,
  blobs: Blobs,
  path: RepoPath,
  version: Version,
  raw: Oid | undefined,
): Promise<boolean> {
  if (raw === undefined || raw === version.id) return true;
  return (await hashContent(blobs.hash, await smudged(files, blobs, path, version))) === raw;
}

/** Where the bytes that a file had at a snapshot may still be found. */
export interface Origin {
  /** The file that they were read from, if its checkout still exists. */
  readonly file: string | Buffer | undefined;
  readonly raw: Oid | undefined;
  readonly vault: Vault;
  readonly blobs: Blobs;
}

/** Passes on the exact bytes that a file had, or if they are gone, what Git would write in their place. */
export async function withOriginalBytes(
  files: WorkingFiles,
  path: RepoPath,
  version: Version,
  { file, raw, vault, blobs }: Origin,
  use: (content: Content, raw?: Oid) => Promise<void>,
): Promise<void> {
  if (raw !== undefined && (raw === version.id || vault.has(raw))) return use(blobContent(blobs, raw), raw);
  const used =
    raw &&
    file &&
    (await withContent(file, async (content) => {
      if ((await hashContent(blobs.hash, content)) !== raw) return false;
      await use(content);
      return true;
    }));
  if (!used) await use(await smudged(files, blobs, path, version));
}

/** How bytes stand on disk. */
export interface Form {
  readonly symlink: boolean;
  readonly permissions: number;
}

/** Makes a new file or symlink. It fails rather than replace or follow anything. */
export async function writeContent(file: string | Buffer, content: Content, form: Form): Promise<void> {
  if (form.symlink) return symlinkSync(content as Buffer, file);
  const fd = openSync(file, "wx", 0o600);
  try {
    for await (const chunk of chunksOf(content)) writeFileSync(fd, chunk);
    fchmodSync(fd, form.permissions);
  } finally {
    closeSync(fd);
  }
}

export function formOf(stat: StatBlock): Form {
  return { symlink: isSymlink(stat), permissions: permissions(stat) };
}

/** The id that a file's bytes would have as a blob, if there is such a file. */
export function rawIdOf(hash: HashFormat, file: string | Buffer): Promise<Oid | undefined> {
  return withContent(file, (content) => hashContent(hash, content));
}
