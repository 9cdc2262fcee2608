// LMDB itself. These calls block while another process writes, so they never run on Pi's thread.
import { join } from "node:path";
import type { Key as LmdbKey, RootDatabase } from "lmdb";
import { Fault, toFault } from "../fault.ts";
import { statOf } from "../git/files.ts";
import { privateFolder } from "../home.ts";
import type { Call } from "../pool/remote.ts";
import { ABORT, isDamaged, isSealed, openFile, seal } from "./lmdb-file.ts";
import { bellFile, damagedStore, storeFolder } from "./store-files.ts";
import type { Key, Tables } from "./tables.ts";
import { commands, queries } from "./transactions.ts";

const STORE_FORMAT = 1;

type Transaction = (tables: Tables, input: unknown) => unknown;

interface Connection {
  run(call: Call): unknown;
  /** False once the store's file has been deleted, replaced or cut short. */
  isCurrent(): boolean;
}

function openChecked(home: string, path: string, sealFile: string): RootDatabase {
  const sealed = isSealed(path, sealFile);
  if (!sealed && isDamaged(path)) throw damagedStore(home, `${path} cannot be read`);
  const db = openFile(path);
  if (!sealed) seal(path, sealFile);
  return db;
}

function tablesOf(db: RootDatabase): Tables {
  return {
    get: (key) => db.get(key as LmdbKey),
    range: (prefix) =>
      Array.from(
        db.getRange({ start: prefix as LmdbKey, end: [...prefix, Buffer.of(0xff)] as LmdbKey }),
        ({ key, value }) => ({ key: key as Key, value }),
      ),
    put: (key, value) => void db.putSync(key as LmdbKey, value),
    remove: (key) => void db.removeSync(key as LmdbKey),
  };
}

function connect(home: string): Connection {
  const folder = privateFolder(storeFolder(home));
  const file = join(folder, "lineage.mdb");

  // Opening an LMDB database while another process commits can lose that commit. So every open and
  // every write happens inside the write lock of a second database, which never commits.
  const gate = openChecked(home, join(folder, "gate.mdb"), join(folder, "gate.seal"));
  const gated = <Value>(work: () => Value): Value => {
    let value!: Value;
    gate.transactionSync(() => {
      value = work();
      return ABORT;
    });
    return value;
  };
  const db = gated(() => openChecked(home, file, bellFile(home)));
  let seen = statOf(file);
  const tables = tablesOf(db);

  const checkFormat = (): unknown => {
    const format = tables.get(["format"]);
    if (format === undefined || format === STORE_FORMAT) return format;
    throw new Fault(
      "unsupported",
      `The store in ${folder} has format ${format}, and this pi-replicate reads format ${STORE_FORMAT}. Upgrade pi-replicate.`,
    );
  };
  const write = (command: Transaction, input: unknown): unknown => {
    const value = db.transactionSync(() => {
      if (checkFormat() === undefined) tables.put(["format"], STORE_FORMAT);
      return command(tables, input);
    });
    seal(file, bellFile(home));
    return value;
  };

  return {
    isCurrent() {
      const now = statOf(file);
      // LMDB never shrinks its file, and reading a page that is gone would kill this process.
      if (!now || now.ino !== seen?.ino || now.size < seen.size) return false;
      seen = now;
      return true;
    },
    run({ name, input }) {
      const query = (queries as Record<string, unknown>)[name] as Transaction | undefined;
      if (!query)
        return gated(() => write((commands as Record<string, unknown>)[name] as Transaction, input));
      db.resetReadTxn();
      checkFormat();
      return query(tables, input);
    },
  };
}

/** The function that runs one named transaction. It opens the store on first use, and again if that was replaced. */
export function openDatabase(home: string): (call: Call) => unknown {
  let connection: Connection | undefined;
  return (call) => {
    try {
      if (!connection?.isCurrent()) connection = connect(home);
      return connection.run(call);
    } catch (error) {
      if (error instanceof Fault) throw error;
      throw new Fault(
        "system",
        `The store in ${storeFolder(home)} cannot be used: ${toFault(error).message}`,
      );
    }
  };
}
