import type { Child } from "../lineage/child.ts";

function whereItWorks({ cwd, checkout, fork }: Child): string[] {
  if (!checkout || !fork) {
    return [
      `You share the folder ${cwd} with the original and any other copies, and they see your changes at once. Change only what your task needs.`,
      "Do not switch branches, reset, stash or push.",
    ];
  }
  return [
    `Your folder is ${cwd}. It holds the original's files as they were a moment ago. Wherever this conversation names ${fork.target.root}, use ${checkout.root} instead, or a relative path.`,
    ...(fork.lacks.length > 0
      ? [
          `It lacks these ignored folders; install or build them here if you need them: ${fork.lacks.join(", ")}.`,
        ]
      : []),
    `Stay on the branch ${checkout.branch}, and do not reset, stash or push. You need not commit: your changes are merged into the original's files when you finish.`,
  ];
}

/** The one message that tells a copy apart from its parent. */
export function assignmentFor(child: Child, task: string): string {
  return [
    `You are now "${child.name}", a copy of the agent in the conversation above. The original and any other copies carry on in parallel. Their plan and their tasks are not yours, and their results will not come to you. Do this one task:`,
    `<task>\n${task}\n</task>`,
    whereItWorks(child)
      .map((line) => `- ${line}`)
      .join("\n"),
    "Nobody will answer questions. End with a summary of what you did, found and checked, and of anything left undone: your last message is all that the original will read, and an empty one counts as a failure.",
  ].join("\n\n");
}
