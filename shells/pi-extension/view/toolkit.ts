// Pi gives its own modules only to files that it compiles, so `dist/pi-replicate.ts` passes them to our bundle.
import type * as Tui from "@earendil-works/pi-tui";

export interface Toolkit {
  readonly tui: typeof Tui;
  readonly getMarkdownTheme: () => Tui.MarkdownTheme;
}

export let piTui: Toolkit["tui"];
export let markdownTheme: Toolkit["getMarkdownTheme"];

export function useToolkit({ tui, getMarkdownTheme }: Toolkit): void {
  piTui = tui;
  markdownTheme = getMarkdownTheme;
}
