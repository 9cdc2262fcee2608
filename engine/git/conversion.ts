// Converts between a working file's bytes and its blob's, in Git's order.
import type { Attributes } from "./attributes.ts";
import type { OpenFile } from "./byte-file.ts";
import { fingerprintOf } from "./config.ts";
import { type Content, contentOf, LARGE_FILE_BYTES, sizeOf } from "./content.ts";
import { decode, encode } from "./encoding.ts";
import { createFilters, hasDriver } from "./filter.ts";
import { cleanIdent, smudgeIdent } from "./ident.ts";
import { cleanLineEndings, type LineEndings, lineEndingsFor, smudgeLineEndings } from "./line-endings.ts";
import type { Oid } from "./object.ts";
import type { RepoPath } from "./path.ts";
import type { Repository } from "./repository.ts";
import { spool } from "./spool.ts";

export interface Conversion {
  /** The `filter` attribute, if a driver of that name is configured. */
  readonly filter: string | undefined;
  readonly encoding: string | undefined;
  readonly lineEndings: LineEndings | undefined;
  readonly ident: boolean;
}

/** Owns the long-running filters and the large results, which can be read until `close`. */
export interface Converter {
  /** From working file to blob. `stored` gives the path's blob in the index, if the line endings depend on it. */
  clean(
    path: RepoPath,
    conversion: Conversion,
    content: Content,
    stored: () => Content | undefined,
  ): Promise<Content>;
  /** From the blob `id` to working file. */
  smudge(path: RepoPath, conversion: Conversion, content: Content, id: Oid): Promise<Content>;
  close(): Promise<void>;
}

/** `undefined` when the bytes on disk are the blob. */
export function conversionFor({ config }: Repository, attributes: Attributes): Conversion | undefined {
  const driver = attributes.get("filter");
  const filter = typeof driver === "string" && hasDriver(config, driver) ? driver : undefined;
  const charset = attributes.get("working-tree-encoding");
  const encoding = typeof charset === "string" && !/^(utf-?8)?$/i.test(charset) ? charset : undefined;
  const lineEndings = lineEndingsFor(config, attributes);
  const ident = attributes.get("ident") === true;
  if (filter === undefined && !encoding && !lineEndings && !ident) return undefined;
  return { filter, encoding, lineEndings, ident };
}

/** Changes only with the config that conversions depend on. */
export function conversionFingerprint({ config }: Repository): string {
  const relevant = config.entries.filter(({ key }) => /^(filter\.|core\.(autocrlf|eol)$)/.test(key));
  return fingerprintOf([...new Map(relevant.map(({ key, value }) => [key, value]))]);
}

export function createConverter(repo: Repository): Converter {
  const spooled: OpenFile[] = [];

  const collect = async (chunks: AsyncIterable<Buffer>): Promise<Content> => {
    const source = chunks[Symbol.asyncIterator]();
    const head: Buffer[] = [];
    for (let size = 0; size <= LARGE_FILE_BYTES;) {
      const next = await source.next();
      if (next.done) return Buffer.concat(head);
      head.push(next.value);
      size += next.value.length;
    }
    async function* all(): AsyncGenerator<Buffer> {
      yield* head.splice(0);
      yield* { [Symbol.asyncIterator]: () => source };
    }
    try {
      // Not the system's temporary folder, which may be held in memory.
      const file = await spool(repo.commonDir, all());
      spooled.push(file);
      return contentOf(file);
    } finally {
      await source.return?.();
    }
  };
  const filters = createFilters(repo, collect);

  return {
    async clean(path, { filter, encoding, lineEndings, ident }, content, stored) {
      if (filter !== undefined) content = await filters.apply(filter, "clean", path, content);
      if (encoding && sizeOf(content) > 0) content = await collect(decode(path, content, encoding));
      const normalised = lineEndings && (await cleanLineEndings(lineEndings, content, stored));
      if (normalised) content = await collect(normalised);
      return ident ? collect(cleanIdent(path, content)) : content;
    },
    async smudge(path, { filter, encoding, lineEndings, ident }, content, id) {
      if (ident) content = await collect(smudgeIdent(path, content, id));
      const expanded = lineEndings && (await smudgeLineEndings(lineEndings, content));
      if (expanded) content = await collect(expanded);
      if (encoding && sizeOf(content) > 0) content = await collect(encode(path, content, encoding));
      return filter === undefined ? content : filters.apply(filter, "smudge", path, content);
    },
    async close() {
      await filters.close();
      for (const file of spooled.splice(0)) file.close();
    },
  };
}
