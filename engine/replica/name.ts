import { Fault } from "../fault.ts";

/** A name becomes part of a branch, of refs and of a folder's name. */
const MAX_NAME_LENGTH = 64;

export function checkName(name: string): void {
  if (name.length > MAX_NAME_LENGTH || !/^[a-z0-9]+(-[a-z0-9]+)*$/.test(name)) {
    throw new Fault(
      "invalid",
      `The name ${JSON.stringify(name.slice(0, 2 * MAX_NAME_LENGTH))} will not do. Use lowercase kebab-case of at most ${MAX_NAME_LENGTH} characters, such as "fix-login".`,
    );
  }
}
