// Decides the bytes and permissions of each file that a merge changes in the parent.
import type { Provider, Step } from "../apply/step.ts";
import { hashObject, type Oid } from "../git/object.ts";
import { childPath, onDisk, type RepoPath } from "../git/path.ts";
import { type Change, isRegular, Mode, type Version } from "../git/tree.ts";
import { Flag } from "../snapshot/flags.ts";
import type { Entry } from "../snapshot/listing.ts";
import { isSymlink, permissions } from "../snapshot/stat.ts";
import { type Form, smudged, withOriginalBytes } from "../snapshot/working-files.ts";
import type { Sides } from "./sides.ts";

interface Sample {
  readonly id: Oid;
  readonly raw: Oid | undefined;
}

function withCrlf(text: Buffer): Buffer {
  return Buffer.from(text.toString("latin1").replace(/\r?\n/g, "\r\n"), "latin1");
}

/** Sets the executable bit for whoever may read the file, or clears it for all. */
function withExecutable(bits: number, executable: boolean): number {
  return executable ? bits | 0o100 | ((bits & 0o044) >> 2) : bits & ~0o111;
}

export function stepsFor(sides: Sides, prefix: RepoPath, writes: readonly Change[]): Step[] {
  const { files, objects, vault, ours, changes, factsOf } = sides;
  const { hash, config, root } = files.repo;
  const copyPathOf = new Map(
    [...changes.values()].flatMap(({ path, after }) => (after ? [[after.id, path] as const] : [])),
  );
  const movedFrom = new Map(
    writes.flatMap(({ path, before, after }) => (before && !after ? [[before.id, path] as const] : [])),
  );

  /** Merged text takes the form that `sample` had: as stored, with CRLF, or else as Git would write it. */
  async function mergedBytes(
    path: RepoPath,
    version: Version,
    sample: Sample | undefined,
  ): ReturnType<typeof smudged> {
    const stored = sample && objects.read(sample.id).data;
    if (stored?.includes("\n") && sample?.raw === sample?.id) return objects.read(version.id).data;
    const crlf = stored?.includes("\n") && hashObject(hash, "blob", withCrlf(stored)) === sample?.raw;
    return crlf ? withCrlf(objects.read(version.id).data) : smudged(files, objects, path, version);
  }

  function providerFor(
    { path, before }: Change,
    after: Version,
    entry: Entry | undefined,
    fromCopy: RepoPath | undefined,
  ): Provider {
    const original =
      (checkout: string | undefined, from: RepoPath, raw: Oid | undefined): Provider =>
      (use) =>
        withOriginalBytes(
          files,
          path,
          after,
          { file: checkout && onDisk(checkout, from), raw, vault, blobs: objects },
          use,
        );
    // The parent's bytes stand where the copy only changed the file's mode, or moved one that the parent edited.
    if (entry && after.id === before?.id) return original(root, path, entry.raw);
    if (fromCopy !== undefined) return original(sides.copyRoot, fromCopy, factsOf(fromCopy).raw);
    const moved = movedFrom.get(after.id);
    if (moved !== undefined) return original(root, moved, ours.entryAt(moved)?.raw);
    const copy = changes.get(path)?.after;
    const sample =
      entry && before ? { id: before.id, raw: entry.raw } : copy && { id: copy.id, raw: factsOf(path).raw };
    return async (use) => use(await mergedBytes(path, after, sample));
  }

  function formFor(
    { path, before }: Change,
    after: Version,
    entry: Entry | undefined,
    fromCopy: RepoPath | undefined,
  ): Form {
    const symlink = after.mode === Mode.symlink && config.flag("core.symlinks", true);
    const executable = after.mode === Mode.executable;
    if (entry && !isSymlink(entry.stat)) {
      const bits = permissions(entry.stat);
      return { symlink, permissions: before?.mode === after.mode ? bits : withExecutable(bits, executable) };
    }
    const bits = (isRegular(after.mode) ? factsOf(fromCopy ?? path).permissions : undefined) ?? 0o644;
    return {
      symlink,
      permissions: ((bits & 0o100) !== 0) === executable ? bits : withExecutable(bits, executable),
    };
  }

  /** New attributes can give a file another id, though both sides have the same bytes. */
  function isInPlace({ path, before, after }: Change): boolean {
    if (!before || before.mode !== after?.mode || changes.get(path)?.after?.id !== after.id) return false;
    const raw = ours.entryAt(path)?.raw;
    return raw !== undefined && raw === factsOf(path).raw;
  }

  return writes
    .filter((write) => !isInPlace(write))
    .map((write) => {
      const { path, before, after } = write;
      const entry = before && ours.entryAt(path);
      const fromCopy = after && (changes.get(path)?.after?.id === after.id ? path : copyPathOf.get(after.id));
      return {
        path: childPath(prefix, path),
        hash,
        before: entry && { raw: entry.raw, stat: entry.stat, racy: (entry.flags & Flag.racy) !== 0 },
        after: after && {
          ...formFor(write, after, entry, fromCopy),
          provide: providerFor(write, after, entry, fromCopy),
        },
      };
    });
}
