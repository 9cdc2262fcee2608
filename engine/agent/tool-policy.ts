/** Which tools a child may call, whichever extension provides or activates them. */
export interface ToolPolicy {
  /** Undefined allows every tool. */
  readonly only?: readonly string[] | undefined;
  /** A denial holds in any letter case. */
  readonly deny?: readonly string[] | undefined;
}

export function permits({ only, deny = [] }: ToolPolicy, tool: string): boolean {
  return (only?.includes(tool) ?? true) && !deny.some((name) => name.toLowerCase() === tool.toLowerCase());
}
