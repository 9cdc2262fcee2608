// Where Git looks for the user's and the system's files.
import { existsSync } from "node:fs";
import { homedir } from "node:os";
import { delimiter, dirname, join } from "node:path";

let system: { searchPath: string; folder: string } | undefined;

export function homeFolder(): string {
  return process.env.HOME ?? homedir();
}

/** A file such as `ignore` in the user's Git folder. */
export function userFile(name: string): string {
  return join(process.env.XDG_CONFIG_HOME || join(homeFolder(), ".config"), "git", name);
}

/** A file such as `gitattributes` in the `etc` folder of the Git on the PATH. Git 2.39 cannot be asked. */
export function systemFile(name: string): string {
  const searchPath = process.env.PATH ?? "";
  if (system?.searchPath !== searchPath) {
    const prefix = dirname(searchPath.split(delimiter).find((bin) => existsSync(join(bin, "git"))) ?? "/bin");
    system = { searchPath, folder: prefix === "/usr" ? "/etc" : join(prefix, "etc") };
  }
  return join(system.folder, name);
}

/** The config files outside any repository that Git would read if they existed. */
export function outerConfigFiles(): string[] {
  const { GIT_CONFIG_SYSTEM, GIT_CONFIG_GLOBAL } = process.env;
  return [
    GIT_CONFIG_SYSTEM ?? systemFile("gitconfig"),
    ...(GIT_CONFIG_GLOBAL === undefined
      ? [userFile("config"), join(homeFolder(), ".gitconfig")]
      : [GIT_CONFIG_GLOBAL]),
  ];
}
