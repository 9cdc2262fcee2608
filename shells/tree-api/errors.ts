import type * as Api from "./api.ts";

export class SubagentTreeError extends Error implements Api.SubagentTreeError {
  override name = "SubagentTreeError";
}

export class SubagentTreeValidationError
  extends SubagentTreeError
  implements Api.SubagentTreeValidationError
{
  override name = "SubagentTreeValidationError";
}

export class SubagentTreeOwnershipError extends SubagentTreeError implements Api.SubagentTreeOwnershipError {
  override name = "SubagentTreeOwnershipError";
}
