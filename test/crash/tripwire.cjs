// Preloaded into every thread of the real command. It names each call that changes a file, and springs the
// trap that $TRIPWIRE describes at one of them: { step, skip, action, ... }. With { log } it lists them instead.
const fs = require("node:fs");
const { syncBuiltinESMExports } = require("node:module");
const threads = require("node:worker_threads");

const trap = JSON.parse(process.env.TRIPWIRE ?? "{}");
// The programs that the command starts run undisturbed.
if (threads.isMainThread) {
  threads.setEnvironmentData("tripwire", { trap, met: new Int32Array(new SharedArrayBuffer(8)) });
  delete process.env.TRIPWIRE;
}
const shared = threads.getEnvironmentData("tripwire");
const { step: wanted, skip = 0, action, log, file, text } = shared.trap;
const real = { ...fs };
const opened = new Map();
let inside = false;

/** The same in every run: ids, hashes, times and temporary folders are left out. */
function nameOf(call, paths) {
  const shown = paths.map((path) =>
    String(typeof path === "number" ? opened.get(path) : path)
      .replace(/^.*?\/(?=(project|state)(\/|$))/, "")
      .replace(/replicate-\d+-[0-9a-f-]+\.tmp/g, "TEMP")
      .replace(/[0-9a-f]{12,}/g, "ID"),
  );
  return [call, ...shown].join(" ");
}

const kill = () => {
  process.kill(process.pid, "SIGKILL");
  Atomics.wait(shared.met, 1, Atomics.load(shared.met, 1));
};

const EDITS = {
  "edit-in-place": () => real.appendFileSync(file, text),
  "edit-by-rename"() {
    real.writeFileSync(`${file}~`, (real.existsSync(file) ? real.readFileSync(file, "utf8") : "") + text);
    real.renameSync(`${file}~`, file);
  },
  "edit-by-descriptor": () => real.writeSync(descriptor, text),
  interrupt: () => process.kill(process.pid, "SIGINT"),
};
const descriptor = action === "edit-by-descriptor" ? real.openSync(file, "a") : undefined;

function noSpace(call, path) {
  const message = `ENOSPC: no space left on device, ${call} '${path}'`;
  return Object.assign(new Error(message), { code: "ENOSPC", syscall: call });
}

function intercept(call, paths, perform) {
  const step = nameOf(call, paths);
  const sprung = step === wanted && Atomics.add(shared.met, 0, 1) === skip;
  // The store writes its bell after each commit, so dying just before that is dying just after the commit.
  if (sprung && action === "kill" && step.endsWith("/bell")) kill();
  if (sprung && action === "fail") throw noSpace(call, paths.at(-1));
  if (sprung && action === "fill") Atomics.store(shared.met, 1, 1);
  if (Atomics.load(shared.met, 1) && !/^(rename|unlink|rmdir|rm)$/.test(call))
    throw noSpace(call, paths.at(-1));
  if (sprung) EDITS[action]?.();
  try {
    return perform();
  } finally {
    if (log) real.appendFileSync(log, `${step}\n`);
    if (sprung && action === "kill") kill();
  }
}

/** For each call, which of its arguments name what it changes. */
const CALLS = {
  rename: [0, 1],
  link: [0, 1],
  copyFile: [1],
  cp: [1],
  symlink: [1],
  ...Object.fromEntries(
    [
      "open",
      "write",
      "writev",
      "writeFile",
      "appendFile",
      "mkdir",
      "unlink",
      "rmdir",
      "rm",
      "chmod",
      "ftruncate",
    ].map((call) => [call, [0]]),
  ),
};

for (const [call, places] of Object.entries(CALLS)) {
  fs[`${call}Sync`] = (...args) => {
    const perform = () => real[`${call}Sync`](...args);
    const reads =
      call === "open" && (typeof args[1] === "number" ? !(args[1] & 3) : !/[wa+]/.test(args[1] ?? ""));
    const foreign = typeof args[0] === "number" && !opened.has(args[0]);
    const idle = call === "mkdir" && real.existsSync(args[0]);
    if (inside || reads || foreign || idle) return perform();
    inside = true;
    try {
      const paths = places.map((place) => args[place]);
      // Opening the bell changes nothing.
      const result =
        call === "open" && String(args[0]).endsWith("/bell") ? perform() : intercept(call, paths, perform);
      if (call === "open") opened.set(result, args[0]);
      return result;
    } finally {
      inside = false;
    }
  };
}
fs.closeSync = (fd) => {
  opened.delete(fd);
  real.closeSync(fd);
};
syncBuiltinESMExports();
