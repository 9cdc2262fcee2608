// LMDB itself. These calls block while another process writes, so they never run on Pi's thread.
import { utimesSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { ABORT, type Key as LmdbKey, open } from "lmdb";
import { Fault } from "../fault.ts";
import { privateFolder } from "../home.ts";
import type { Call } from "../pool/remote.ts";
import { bellFile, storeFolder } from "./store-files.ts";
import type { Key, Tables } from "./tables.ts";
import { commands, queries } from "./transactions.ts";

export const STORE_FORMAT = 1;

type Transaction = (tables: Tables, input: unknown) => unknown;

/** Opens the store and returns the function that runs one named transaction. */
export function openDatabase(home: string): (call: Call) => unknown {
  const folder = privateFolder(storeFolder(home));
  writeFileSync(bellFile(home), "", { flag: "a" });

  // Opening an LMDB database while another process commits can lose that commit. So every open and
  // every write happens inside the write lock of a second database, which never commits.
  const gate = open({ path: join(folder, "gate.mdb"), overlappingSync: false });
  const gated = <Value>(work: () => Value): Value => {
    let value!: Value;
    gate.transactionSync(() => {
      value = work();
      return ABORT;
    });
    return value;
  };
  // Each running child's process holds a reader slot.
  const db = gated(() =>
    open({ path: join(folder, "lineage.mdb"), overlappingSync: false, maxReaders: 1024 }),
  );

  const tables: Tables = {
    get: (key) => db.get(key as LmdbKey),
    range: (prefix) =>
      Array.from(
        db.getRange({ start: prefix as LmdbKey, end: [...prefix, Buffer.of(0xff)] as LmdbKey }),
        ({ key, value }) => ({ key: key as Key, value }),
      ),
    put: (key, value) => void db.putSync(key as LmdbKey, value),
    remove: (key) => void db.removeSync(key as LmdbKey),
  };
  const checkFormat = (): unknown => {
    const format = tables.get(["format"]);
    if (format === undefined || format === STORE_FORMAT) return format;
    throw new Fault(
      "unsupported",
      `The store in ${folder} has format ${format}, and this pi-replicate reads format ${STORE_FORMAT}. Upgrade pi-replicate.`,
    );
  };

  return ({ name, input }) => {
    const query = (queries as Record<string, unknown>)[name] as Transaction | undefined;
    if (query) {
      db.resetReadTxn();
      checkFormat();
      return query(tables, input);
    }
    const command = (commands as Record<string, unknown>)[name] as Transaction;
    const value = gated(() =>
      db.transactionSync(() => {
        if (checkFormat() === undefined) tables.put(["format"], STORE_FORMAT);
        return command(tables, input);
      }),
    );
    utimesSync(bellFile(home), new Date(), new Date());
    return value;
  };
}
