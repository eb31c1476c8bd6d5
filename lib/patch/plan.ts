/**
 * The plan that applies a listing's edits, and the one by which its output is checked without the listing.
 *
 * @module
 */

import { BANK_SIZE, SGPR_LIMIT, VGPR_LIMIT } from "../isa/registers.ts";
import type { Choices } from "../layout/choices.ts";
import type { Provenance } from "../object/provenance.ts";
import type { NamedPass } from "../passes/pass.ts";
import { type Plan, uniformPlan } from "../rewrite/plan.ts";

const NAME = "patch";
const RACING_NAME = "patch, with its own memory order";
const ALL_REGISTERS = ["vcc", `s[0:${SGPR_LIMIT - 1}]`, `v[0:${VGPR_LIMIT - 1}]`, `a[0:${BANK_SIZE - 1}]`];

/**
 * Never `waits`, so that the engine and the verifier hold a listing to those. Without `order`, to move one load would
 * drain a loop's pipeline; `memory_order.ts` answers for it.
 */
export function changedState(mayRace: boolean): string[] {
  return ["scc", "exec", "m0", "mode", "memory", "flow", "results", mayRace ? "races" : "order"];
}

/** A pass may not run twice on one object, so a second patch is `patch-2`. */
export function passName(earlier: Provenance | undefined): string {
  let name = NAME;
  for (let count = 2; earlier?.passes.includes(name); count++) name = `${NAME}-${count}`;
  return name;
}

export function patchingPlan(pass: NamedPass, description: string, choices: Partial<Choices> = {}): Plan {
  const plan = uniformPlan([pass], choices);
  const mayRace = pass.changes!.includes("races");
  const name = mayRace ? RACING_NAME : NAME;
  return { ...plan, name, description: `${plan.description} ${description}`, targetsA0: false, patch: { mayRace } };
}

/** If the provenance is a patch's, a plan that lets that patch change whatever a listing can. */
export function planOfPatched({ recipe, passes: [name] }: Provenance): Plan | undefined {
  if ((recipe !== NAME && recipe !== RACING_NAME) || name === undefined) return undefined;
  const changes = [...changedState(recipe === RACING_NAME), ...ALL_REGISTERS];
  return patchingPlan({ name, summary: "", changes, plan: () => [] }, "");
}
