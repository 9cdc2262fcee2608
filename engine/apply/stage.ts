// Prepares the new files of an apply, outside the work tree.
import { lchownSync, openSync } from "node:fs";
import { hasCode } from "../fault.ts";
import { BufferedFile } from "../git/buffered-file.ts";
import { hashContent, sizeOf } from "../git/content.ts";
import { ownerOf, type StatBlock } from "../snapshot/stat.ts";
import { formOf, writeContent } from "../snapshot/working-files.ts";
import { type JournalStep, stageFile } from "./journal.ts";
import type { Step } from "./step.ts";

/** A replaced file keeps its owner and group, where we may give it them. */
function keepOwner(file: string, stat: StatBlock): void {
  const [uid, gid] = ownerOf(stat);
  try {
    if (uid !== process.getuid?.() || gid !== process.getgid?.()) lchownSync(file, uid, gid);
  } catch (error) {
    if (!hasCode(error, "EPERM", "EINVAL")) throw error;
  }
}

export async function stage(folder: string, steps: readonly Step[]): Promise<JournalStep[]> {
  const staged: JournalStep[] = [];
  const written = new BufferedFile(openSync(stageFile(folder, "written"), "wx", 0o600));
  try {
    for (const [index, { path, hash, before, after }] of steps.entries()) {
      const file = stageFile(folder, `${index}.new`);
      let state: JournalStep["after"];
      await after?.provide(async (content, raw) => {
        await writeContent(file, content, after);
        if (before) keepOwner(file, before.stat);
        const { symlink, permissions } = after;
        const small = Buffer.isBuffer(content);
        state = {
          raw: raw ?? (await hashContent(hash, content)),
          symlink,
          permissions,
          size: sizeOf(content),
          at: small ? written.length : undefined,
        };
        if (small) written.append(content);
      });
      staged.push({
        path,
        hash,
        before: before && { raw: before.raw, ...formOf(before.stat) },
        after: state,
      });
    }
    written.flush();
    return staged;
  } finally {
    written.close();
  }
}
