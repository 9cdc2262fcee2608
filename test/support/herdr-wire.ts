// Herdr's wire format, for tests. Messages are checked against the schema that HERDR_API_SCHEMA names, if any.
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { connect, createServer } from "node:net";
import { createInterface } from "node:readline";
import { Ajv2020 } from "ajv/dist/2020.js";

let validator;

/** Herdr ignores unknown fields, which would hide a misspelt one; here they are errors. */
function forbidUnknownFields(node) {
  if (typeof node !== "object" || !node) return;
  if (node.type === "object" && node.properties) node.additionalProperties ??= false;
  Object.values(node).forEach(forbidUnknownFields);
}

/** What is wrong with a "request", "success_response" or "error_response", if anything. */
export function schemaViolation(kind, message) {
  if (!process.env.HERDR_API_SCHEMA) return undefined;
  if (!validator) {
    const schema = JSON.parse(readFileSync(process.env.HERDR_API_SCHEMA, "utf8"));
    forbidUnknownFields(schema.schemas.request.$defs);
    validator = new Ajv2020({ strict: false, validateFormats: false }).addSchema(schema, "herdr");
  }
  return validator.validate(`herdr#/schemas/${kind}`, message)
    ? undefined
    : `invalid ${kind}: ${JSON.stringify(message)}`;
}

/** Sends one request, and returns the whole reply. */
export async function send(path, request) {
  const socket = connect(path);
  socket.write(`${JSON.stringify(request)}\n`);
  const [line] = await once(createInterface(socket), "line");
  socket.destroy();
  return JSON.parse(line);
}

/** Serves `answer(request)` at `path`, keeping the requests and what broke the schema. No answer hangs up. */
export async function serve(path, answer) {
  const requests = [];
  const violations = [];
  const check = (kind, message) => violations.push(...[schemaViolation(kind, message)].filter(Boolean));
  const server = createServer((socket) => {
    createInterface(socket)
      .on("error", () => {})
      .once("line", async (line) => {
        const request = JSON.parse(line);
        requests.push(request);
        check("request", request);
        const reply = await answer(request);
        if (reply) check(reply.error ? "error_response" : "success_response", reply);
        socket.end(reply && `${JSON.stringify(reply)}\n`);
      });
  });
  await once(server.listen(path), "listening");
  return { requests, violations, close: () => server.close() };
}
