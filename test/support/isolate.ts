// Runs before each test file: gives it a private home, so that no test sees the user's config, keys or terminals.
import { mkdtempSync, realpathSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { afterAll } from "vitest";

const home = realpathSync(mkdtempSync(`${tmpdir()}/replicate-test-`));
const kept = /^(PATH|CI|NO_COLOR|NODE_ENV|VITEST.*|HERDR_API_SCHEMA)$/;
export const userEnvironment = { ...process.env };

for (const name of Object.keys(process.env)) if (!kept.test(name)) delete process.env[name];
Object.assign(process.env, {
  HOME: home,
  TMPDIR: home,
  LANG: "C.UTF-8",
  GIT_CONFIG_NOSYSTEM: "1",
  PI_OFFLINE: "1",
});
writeFileSync(
  `${home}/.gitconfig`,
  "[user]\nname = Test\nemail = test@example.invalid\n[init]\ndefaultBranch = main\n[gc]\nauto = 0\n[maintenance]\nauto = false\n",
);

afterAll(() => rmSync(home, { recursive: true, force: true, maxRetries: 5 }));
