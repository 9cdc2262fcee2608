// Git's protocol for long-running filters, as gitattributes(5) describes it.
import { chunksOf, type Content } from "./content.ts";
import { type HelperProcess, startHelper } from "./helper-process.ts";
import type { RepoPath } from "./path.ts";

export type Direction = "clean" | "smudge";

const MAX_PAYLOAD_BYTES = 65_516;
const FLUSH = Buffer.from("0000");

/** The filter broke the protocol or refused a file. */
export class FilterFailure extends Error {}

function packet(payload: Buffer): Buffer {
  return Buffer.concat([Buffer.from((payload.length + 4).toString(16).padStart(4, "0")), payload]);
}

/** Serves one file at a time. After any failure it must be stopped. */
export class FilterProcess {
  readonly helper: HelperProcess;
  readonly #output: AsyncIterator<Buffer>;
  #unread: Buffer = Buffer.alloc(0);
  #capabilities: string[] | undefined;

  constructor(folder: string, command: string) {
    this.helper = startHelper(folder, "/bin/sh", ["-c", command]);
    this.#output = this.helper.output[Symbol.asyncIterator]();
  }

  async supports(direction: Direction): Promise<boolean> {
    if (!this.#capabilities) {
      await this.#sendList("git-filter-client", "version=2");
      const [welcome, version] = await this.#readList();
      if (welcome !== "git-filter-server" || version !== "version=2")
        throw new FilterFailure("it does not speak Git's filter protocol");
      await this.#sendList("capability=clean", "capability=smudge");
      this.#capabilities = await this.#readList();
    }
    return this.#capabilities.includes(`capability=${direction}`);
  }

  async *convert(direction: Direction, path: RepoPath, content: Content): AsyncGenerator<Buffer> {
    await this.#sendList(`command=${direction}`, `pathname=${path}`);
    for await (const chunk of chunksOf(content)) {
      for (let at = 0; at < chunk.length; at += MAX_PAYLOAD_BYTES) {
        await this.helper.send(packet(chunk.subarray(at, at + MAX_PAYLOAD_BYTES)));
      }
    }
    await this.helper.send(FLUSH);
    await this.#expectSuccess("no status");
    for (let payload = await this.#readPacket(); payload; payload = await this.#readPacket()) yield payload;
    await this.#expectSuccess("status=success");
  }

  async #expectSuccess(unstated: string): Promise<void> {
    const status = (await this.#readList()).findLast((line) => line.startsWith("status=")) ?? unstated;
    if (status !== "status=success") throw new FilterFailure(`it answered ${status}`);
  }

  #sendList(...lines: string[]): Promise<void> {
    return this.helper.send(
      Buffer.concat([...lines.map((line) => packet(Buffer.from(`${line}\n`, "latin1"))), FLUSH]),
    );
  }

  async #readList(): Promise<string[]> {
    const lines: string[] = [];
    for (let payload = await this.#readPacket(); payload; payload = await this.#readPacket()) {
      lines.push(payload.toString().replace(/\n$/, ""));
    }
    return lines;
  }

  /** `undefined` for a flush packet. */
  async #readPacket(): Promise<Buffer | undefined> {
    const header = (await this.#read(4)).toString("latin1");
    if (header === "0000") return undefined;
    const length = /^[0-9a-f]{4}$/i.test(header) ? Number.parseInt(header, 16) : 0;
    if (length < 4) throw new FilterFailure("it does not speak Git's filter protocol");
    return this.#read(length - 4);
  }

  async #read(length: number): Promise<Buffer> {
    while (this.#unread.length < length) {
      const next = await this.#output.next();
      if (next.done) throw new FilterFailure("it stopped before it had answered");
      this.#unread = Buffer.concat([this.#unread, next.value]);
    }
    const bytes = this.#unread.subarray(0, length);
    this.#unread = this.#unread.subarray(length);
    return bytes;
  }
}
