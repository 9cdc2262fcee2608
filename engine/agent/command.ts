// The command line and environment of a child's Pi.
import { builtFile } from "../built-file.ts";
import type { Environment, Host } from "../hosts/host.ts";
import type { Child } from "../lineage/child.ts";
import { defaultAgentDir } from "../settings/files.ts";
import { type Brief, CHILD_COMMAND } from "./brief.ts";
import { type Flag, parseFlags } from "./invocation.ts";
import type { ChildPlan, Parent } from "./plan.ts";
import { extensionsFolder, extensionsLeftBehind, packagesLeftBehind, savedTrust } from "./project.ts";
import { isWithin, realPath } from "./real-path.ts";

type Options = Pick<ChildPlan, "replica" | "model" | "thinking" | "extensions" | "flags">;

/** What the child will have beyond the root's command line and environment. */
export function additions(plan: ChildPlan, parent: Parent): Brief["added"] {
  const flags = [
    ...((plan.replica && parent.self?.brief.added.flags) || []),
    ...(plan.extensions ?? []).map((path): Flag => ["--extension", path]),
    ...parseFlags(plan.flags ?? [], parent.cwd).flags,
  ];
  return { flags, variables: Object.keys(plan.env ?? {}) };
}

/** A replica must declare the same tools as its parent, so it alone repeats what the parent's launch added. */
function inheritedFlags(plan: Options, { invocation, self }: Parent): Flag[] {
  // A child's first flag loads the child's own extension.
  const flags = invocation.flags.slice(self ? 1 : 0);
  for (const [name, value] of (!plan.replica && self?.brief.added.flags) || []) {
    const at = flags.findLastIndex((flag) => flag[0] === name && flag[1] === value);
    if (at !== -1) flags.splice(at, 1);
  }
  return flags;
}

export function inheritedEnvironment({ env, self }: Parent): Environment {
  return Object.fromEntries(
    Object.entries(env).filter(([name]) => !self?.brief.added.variables.includes(name)),
  );
}

/** In the parent's project a child is trusted no more than the parent, and elsewhere only as the user has saved. */
function trustOf(folder: string, parent: Parent): { approved: boolean; inProject: boolean } {
  const [project, real] = [realPath(parent.cwd), realPath(folder)];
  if (real === project) return { approved: parent.approved, inProject: true };
  const saved = savedTrust(defaultAgentDir(parent.env), real);
  const inProject = isWithin(project, real);
  return { approved: inProject ? parent.approved && saved !== false : saved === true, inProject };
}

/** Pi as the parent was started, for `child`'s folder. `first` are extensions that load before all others. */
export function piCommand(child: Child, plan: Options, parent: Parent, first: readonly string[]): string[] {
  const flags = inheritedFlags(plan, parent);
  const { approved, inProject } = trustOf(child.parentCwd, parent);
  const discovers = approved && inProject && !flags.some(([name]) => name === "--no-extensions");
  const own = flags.flatMap(([name, path]) => (name === "--extension" && path ? path : []));
  const source = child.fork?.target.root ?? realPath(child.parentCwd);
  // Two copies of one extension would register the same tool, and Pi would exit.
  const extensions = [
    ...first,
    ...own.filter((path) => !discovers || !isWithin(extensionsFolder(parent.cwd), path)),
    ...(discovers ? extensionsLeftBehind(parent.cwd, child.cwd) : []),
    ...(child.checkout && inProject ? packagesLeftBehind(parent.packagedExtensions, source, child.cwd) : []),
    ...(plan.extensions ?? []),
  ];
  const { provider, model } = plan.model ?? parent.model;
  const told: Flag[] = [
    ["--provider", provider],
    ["--model", model],
    ["--thinking", plan.thinking ?? parent.thinking],
  ];
  return [
    ...parent.invocation.program,
    ...extensions.flatMap((path) => ["--extension", path]),
    ...[...flags.filter(([name]) => name !== "--extension"), ...told].flatMap(
      (flag) => flag as readonly string[],
    ),
    ...(plan.flags ?? []),
    approved ? "--approve" : "--no-approve",
  ];
}

export function commandFor(
  child: Child,
  plan: ChildPlan,
  parent: Parent,
  host: Host,
  session: string,
): string[] {
  return [
    ...piCommand(child, plan, parent, [builtFile("child.js")]),
    "--session",
    session,
    ...(host.hasPane ? [] : ["--print"]),
    `/${CHILD_COMMAND}`,
  ];
}
