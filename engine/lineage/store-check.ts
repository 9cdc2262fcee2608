// Reads every page of one LMDB file. It runs as a process of its own, because damage can crash LMDB.
import { ABORT, DAMAGED_STATUS, openFile } from "./lmdb-file.ts";

try {
  const db = openFile(process.argv[2] as string);
  db.transactionSync(() => {
    // A damaged page can also read as the end of the data.
    if (Array.from(db.getRange()).length !== (db.getStats() as { entryCount: number }).entryCount)
      process.exitCode = DAMAGED_STATUS;
    // A write reads the list of free pages.
    db.putSync("check", true);
    return ABORT;
  });
} catch (error) {
  // The system's own refusals have positive codes, and are no sign of damage.
  if (!(Number((error as { code?: unknown }).code) > 0)) process.exitCode = DAMAGED_STATUS;
}
