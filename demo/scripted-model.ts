// A stand-in for a language model: an OpenAI-compatible server on loopback that plays a script.
import { once } from "node:events";
import { mkdirSync, writeFileSync } from "node:fs";
import { createServer, type ServerResponse } from "node:http";
import type { AddressInfo } from "node:net";
import { join } from "node:path";
import { json } from "node:stream/consumers";

interface ChatMessage {
  readonly role: string;
  readonly content?: string | null | readonly { readonly text?: string }[];
}

export interface Request {
  /** The name of the child that asks, `parent`, or `compaction`. */
  readonly actor: string;
  readonly authorization: string | undefined;
  readonly body: { readonly messages: readonly ChatMessage[]; readonly tools?: readonly unknown[] };
  /** The text of each message. */
  readonly texts: readonly string[];
}

export interface Call {
  readonly tool: string;
  readonly input: object;
}

/** An answer, a batch of tool calls, or something more particular. */
export type Reply =
  | string
  | readonly Call[]
  | {
      readonly text?: string;
      readonly calls?: readonly Call[];
      readonly finish?: string;
      readonly error?: string;
    };
export type Step = Reply | ((request: Request) => Reply | Promise<Reply>);

/** Each actor's replies in order. An actor with none left says "Done." */
export type Script = Record<string, readonly Step[]>;

export interface ScriptedModel {
  readonly requests: readonly Request[];
  /** Makes this the default model of a Pi agent directory. Every reply costs one cent. */
  install(agentDirectory: string): void;
  close(): void;
}

export function call(tool: string, input: object): Call {
  return { tool, input };
}

/** How a replica's assignment begins, and how a script names any other child in its task. */
const NAMING = /^You are (?:now )?"(.+?)"/m;

function toRequest(body: Request["body"], authorization: string | undefined): Request {
  const texts = body.messages.map(({ content }) =>
    typeof content === "string" ? content : (content ?? []).map((part) => part.text ?? "").join(""),
  );
  const name = texts.flatMap((text) => NAMING.exec(text)?.[1] ?? []).at(-1);
  return { actor: body.tools ? (name ?? "parent") : "compaction", authorization, body, texts };
}

function respond(response: ServerResponse, reply: Reply, serial: number): void {
  const { text, calls, finish, error } =
    typeof reply === "string" ? { text: reply } : "length" in reply ? { calls: reply } : reply;
  if (error) {
    response.writeHead(400, { "content-type": "application/json" });
    response.end(JSON.stringify({ error: { message: error } }));
    return;
  }
  const tool_calls = calls?.map(({ tool, input }, index) => ({
    index,
    id: `call_${serial}_${index}`,
    type: "function",
    function: { name: tool, arguments: JSON.stringify(input) },
  }));
  const delta = { role: "assistant", content: text, tool_calls };
  const chunk = {
    choices: [{ index: 0, delta, finish_reason: finish ?? (calls ? "tool_calls" : "stop") }],
    usage: { prompt_tokens: 900, completion_tokens: 100, total_tokens: 1000 },
  };
  response.writeHead(200, { "content-type": "text/event-stream" });
  response.end(`data: ${JSON.stringify(chunk)}\n\ndata: [DONE]\n\n`);
}

export async function startModel(script: Script): Promise<ScriptedModel> {
  const requests: Request[] = [];
  const server = createServer(async (incoming, response) => {
    // A Pi that is killed while it asks leaves half a request.
    const body = await json(incoming).catch(() => undefined);
    if (!body) return;
    const request = toRequest(body as Request["body"], incoming.headers.authorization);
    const step = script[request.actor]?.[requests.filter(({ actor }) => actor === request.actor).length];
    const serial = requests.push(request);
    respond(response, typeof step === "function" ? await step(request) : (step ?? "Done."), serial);
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  const model = { reasoning: true, cost: { input: 10, output: 10, cacheRead: 0, cacheWrite: 0 } };
  const scripted = {
    baseUrl: `http://127.0.0.1:${(server.address() as AddressInfo).port}/v1`,
    api: "openai-completions",
    apiKey: "none",
    models: ["script", "other"].map((id) => ({ id, ...model })),
  };
  return {
    requests,
    install(agentDirectory) {
      const settings = {
        defaultProvider: "scripted",
        defaultModel: "script",
        compaction: { keepRecentTokens: 1 },
      };
      mkdirSync(agentDirectory, { recursive: true });
      writeFileSync(join(agentDirectory, "models.json"), JSON.stringify({ providers: { scripted } }));
      writeFileSync(join(agentDirectory, "settings.json"), JSON.stringify(settings));
    },
    close() {
      server.close();
      server.closeAllConnections();
    },
  };
}
