/**
 * Keeps a user's pass from running on its own output, which may well match it again. The built-in passes need no such
 * care, as they find nothing to do in what they made.
 *
 * An object's provenance has the hash of the last recipe, and names every pass of a user's that has ever changed it. The
 * same recipe has nothing left to do. Any other is refused where one of those passes would edit the object again. The
 * hash does not cover what a script reads, so a script is also refused where it would now do something else.
 *
 * @module
 */

import { decodeObject } from "../analysis/decode.ts";
import { Instruction } from "../analysis/instruction.ts";
import { ownerName } from "../analysis/names.ts";
import type { Program } from "../analysis/program.ts";
import { SpanKind } from "../object/address_map.ts";
import type { Provenance } from "../object/provenance.ts";
import type { CodeObject } from "../object/types.ts";
import { isOurs } from "../passes/list.ts";
import type { Refusal } from "../support/refusal.ts";
import { locate } from "./findings.ts";
import { Pipeline } from "./pipeline.ts";
import type { Plan } from "./plan.ts";

const RAN_BEFORE = {
  reason: "the pass has changed this object before, under another recipe, other options or other inputs",
  advice: "Rewrite the original object. To apply the pass once more, give it another name.",
};
const WAS_IDLE = {
  reason: "this recipe has rewritten the object before, and the pass had nothing to do then: its inputs have changed",
  advice: "Rewrite the original object.",
};

function isUsers(name: string): boolean {
  return !isOurs(name);
}

/** The names of the user's passes that have changed an object. */
export function appliedPasses(provenance: Provenance | undefined): string[] {
  return provenance?.passes.filter(isUsers) ?? [];
}

/**
 * What is left of a plan for its own output: the built-in passes, since the provenance is no proof that the errata are
 * gone. One that is skipped anywhere stays off, as selectors may now pick other code.
 */
export function planForOwnOutput(plan: Plan): Plan {
  const { skipped = [] } = plan;
  const passes = plan.passes.filter(({ name }) => !isUsers(name) && !skipped.includes(name));
  return {
    ...plan,
    passes,
    forFunction(decoded, code) {
      const whole = plan.forFunction(decoded, code);
      return {
        ...whole,
        choicesAt: (pass, address) => passes.includes(pass) ? whole.choicesAt(pass, address) : undefined,
        overlooks: (pass, address) => !skipped.includes(pass) && (whole.overlooks?.(pass, address) ?? false),
      };
    },
  };
}

/** A refusal for each site at which a pass would edit an object that it has changed before. */
export function refuseRepeats(
  object: CodeObject,
  plan: Plan,
  provenance: Provenance,
  isSameRecipe: boolean,
): Refusal[] {
  const applied = appliedPasses(provenance);
  if (isSameRecipe ? !plan.runsScripts : !plan.passes.some(({ name }) => applied.includes(name))) return [];
  const decoded = decodeObject(object);
  if (decoded.stops.length > 0) return [];
  const pipeline = new Pipeline(decoded, plan);
  pipeline.run(plan.passes.filter(({ name }) => isUsers(name)));
  const { program, records } = pipeline;
  const { map, passes } = provenance;
  const adderAt = (address: number): string | undefined => {
    const span = map.find(address);
    return span >= 0 && map.kind(span) === SpanKind.Added ? passes[map.pass(span)] : undefined;
  };
  return records.flatMap(({ pass: { name }, origins }, record): Refusal[] => {
    const refuse = (sites: Iterable<number>, why: typeof RAN_BEFORE): Refusal[] =>
      Array.from(sites, (site) => ({ code: "already-applied", ...locate(program, site), pass: name, ...why }));
    if (!applied.includes(name)) {
      if (!isSameRecipe) return [];
      // Code that the first run added is new to every pass, whatever its inputs.
      return refuse(origins.filter((site) => adderAt(program.space.addressOf(site)) === undefined), WAS_IDLE);
    }
    const isAddedNow = ({ index }: Instruction): boolean =>
      program.isAdded(index) && program.space.passOf(program.at[index]) === record;
    const wasAdded = ({ address }: Instruction): boolean => adderAt(address) === name;
    if (isSameRecipe && distinctCode(program, isAddedNow) === distinctCode(decoded.program, wasAdded)) return [];
    return refuse(origins, RAN_BEFORE);
  });
}

/** The instructions that `isWanted` and their functions, as text that depends on neither their order nor their number. */
function distinctCode(program: Program, isWanted: (instruction: Instruction) => boolean): string {
  const texts = new Set<string>();
  for (let index = 0; index < program.at.length; index++) {
    const instruction = new Instruction(program, index);
    if (isWanted(instruction)) texts.add(`${ownerName(program, program.originOf(index))}: ${instruction.text()}`);
  }
  return [...texts].sort().join("\n");
}
