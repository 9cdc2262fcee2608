// What the model is told of each tool, in plain JSON Schema. Names and parameters are those of pi-herdr-agents.
import { THINKING_LEVELS } from "../../../engine/agent/roles/role.ts";

/** The name under which this shell's results are stored. */
export const CONSUMER = "subagent";

export const CATEGORIES = ["coding", "review", "recon", "qa", "architecture", "docs"] as const;
export const METHODS = ["research", "registry-only"] as const;

const text = (description: string): object => ({ type: "string", description });
const flag = (description: string): object => ({ type: "boolean", description });
const object = (properties: object, ...required: string[]): object => ({
  type: "object",
  properties,
  required,
});

const TARGET = {
  id: text("The subagent's id. It wins over name."),
  name: text("Its exact name, if no other has it"),
};

interface Declaration {
  readonly label: string;
  readonly description: string;
  readonly parameters: object;
  readonly exposure?: "model-only";
}

export const SUBAGENT_TOOLS = {
  subagent: {
    label: "Subagent",
    description:
      "Hand one task to another agent, which has a fresh context and may have a role or another model. Put everything that it needs in the task. " +
      "It returns at once. The result reaches you by itself, so never poll, sleep or guess at it: carry on, or end your turn. " +
      "The subagent works in your folder unless you give it a worktree, which nothing merges for you.",
    parameters: object(
      {
        name: text("A short label, such as login-review"),
        task: text("What to do, what to leave alone, and what to report"),
        agent: text("A role from subagents_list. Leave it out for a bare subagent."),
        model: text(
          `An exact provider/model-id, several with commas to try in order, or task:<category> (${CATEGORIES.join(", ")}). By default the role's, the configured one, or yours.`,
        ),
        thinking: { ...text("By default the role's level, or yours"), enum: THINKING_LEVELS },
        systemPrompt: text("Instructions put before a bare subagent's task. A role or a fork ignores them."),
        tools: text("The only tools that it may use, with commas between"),
        skills: text("Skills to preload, with commas between"),
        cwd: text("The folder to work in; with worktree, the repository to branch from"),
        fork: flag("true gives it this conversation, false a fresh one. By default the role decides."),
        interactive: flag("The user works with it in its pane, and you get no stall notices"),
        persistent: flag("Keep it as a specialist, for more tasks through subagent_send"),
        worktree: {
          anyOf: [
            object(
              { branch: text("A new branch"), base: text("Where it starts; HEAD by default") },
              "branch",
            ),
            { type: "null" },
          ],
          description: "Gives it a Git worktree of its own, without your uncommitted changes",
        },
      },
      "name",
      "task",
    ),
  },
  subagents_list: {
    label: "List subagents",
    description: "List the roles that subagent can launch, and your live specialists. Never use it to wait.",
    parameters: object({}),
  },
  subagent_interrupt: {
    label: "Interrupt subagent",
    description:
      "Stop a subagent's present turn, as Escape would. It stays open and sends no result. Continue it with subagent_send, or end it with subagent_cancel.",
    parameters: object(TARGET),
  },
  subagent_cancel: {
    label: "Cancel subagent",
    description:
      "End a subagent and all that it started. No fallback model is tried, and one cancelled result follows. For a specialist, use subagent_stop.",
    parameters: object(TARGET),
  },
  subagent_send: {
    label: "Send to subagent",
    description:
      "Give an idle specialist its next task, or continue an interrupted subagent. One that is working answers rejected-busy, and nothing is queued.",
    parameters: object({ ...TARGET, message: text("The task") }, "message"),
  },
  subagent_stop: {
    label: "Stop specialist",
    description: "Close a specialist once its present task is done. A message follows when it has stopped.",
    parameters: object(TARGET),
  },
  subagent_resume: {
    label: "Resume subagent",
    description:
      "Continue a subagent that has ended, such as one that asked for help, with its conversation, model and tools. Its result reaches you by itself. Not for specialists or worktree subagents.",
    parameters: object(
      {
        sessionPath: text("The session file that its result named"),
        name: text("A short label; Resume by default"),
        message: text("Your answer, or what to do next"),
        autoExit: flag("false keeps it open for the user. True by default."),
      },
      "sessionPath",
    ),
  },
} satisfies Record<string, Declaration>;

/** Only the user's own session may use these. */
export const ROOT_TOOLS = {
  worktree_list: {
    label: "List worktrees",
    description: "List this project's managed worktrees, with their Git state and what would block removal.",
    parameters: object({}),
  },
  worktree_remove: {
    label: "Remove worktree",
    description:
      "Remove one managed worktree, when the user has asked for that. It refuses one that is in use or has uncommitted work. The branch stays; ignored files are deleted.",
    parameters: object(
      {
        target: text("Its path, branch or id"),
        preserve: flag("First commit uncommitted work to its branch"),
      },
      "target",
    ),
  },
  subagents_write_task_models: {
    label: "Save task models",
    description:
      "Save the models that task:<category> stands for, when the user has asked for that. It replaces every category, so send all that should stay.",
    parameters: object(
      {
        tasks: object(
          Object.fromEntries(
            CATEGORIES.map((name) => [name, { type: "array", items: text("provider/model-id, best first") }]),
          ),
        ),
        tasksMeta: object(
          { generatedAt: text("An ISO 8601 time"), method: { type: "string", enum: METHODS } },
          "generatedAt",
          "method",
        ),
        expectedConfigRevision: text('Write only if the file is still this: "sha256:<hex>" or "missing"'),
      },
      "tasks",
      "tasksMeta",
    ),
  },
} satisfies Record<string, Declaration>;

/** A script's call would be in no transcript, and could not end the turn. */
export const CHILD_TOOLS = {
  caller_ping: {
    label: "Ask the parent",
    description:
      "Ask the agent that started you for help, when you cannot go on without it. This ends your turn, and its answer comes as your next message.",
    parameters: object({ message: text("What you need, and what you have found so far") }, "message"),
    exposure: "model-only",
  },
  subagent_done: {
    label: "Finish",
    description:
      "End this session and report to the agent that started you. Write your summary in the same message as this call.",
    parameters: object({}),
    exposure: "model-only",
  },
} satisfies Record<string, Declaration>;
