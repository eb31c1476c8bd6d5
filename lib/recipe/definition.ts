/**
 * Compiles one entry of `define` to a pass for all of a recipe's targets.
 *
 * @module
 */

import { timingsFor } from "../isa/rules/tables.ts";
import type { Pass } from "../passes/pass.ts";
import { InputError } from "../support/errors.ts";
import type { Target } from "../target/target.ts";
import { lineOf, type Mistakes, type Path } from "./document.ts";
import type { DefinedPass } from "./model.ts";
import { PassReader } from "./pass_reader.ts";
import { readPerTarget } from "./per_target.ts";
import { unknownName } from "./names.ts";
import type { PassData } from "./schema.ts";
import { type Blame, stateName, userPass } from "./user_pass.ts";
import { planOf } from "./written_pass.ts";

const PASS_FUNCTIONS = [["matches", "an opcode"], ["mayApply", "words"], ["mustTouch", "two instructions"]] as const;

/** The file that is being compiled. */
interface Compilation {
  readonly targets: readonly Target[];
  readonly mistakes: Mistakes;
  readonly blame: Blame;
}

export function definePass(
  name: string,
  given: PassData | Pass,
  path: Path,
  { targets, mistakes, blame }: Compilation,
): Omit<DefinedPass, "definedIn"> | undefined {
  const [{ value: changes }] = readPerTarget(targets, mistakes, (target, own) =>
    [given.changes ?? []].flat()
      .flatMap((text, n) => own.attempt([...path, "changes", n], () => stateOf(target, text)) ?? []));
  if ("plan" in given) {
    const { summary, plan, matches, mayApply, mustTouch } = given;
    for (const [key, takes] of PASS_FUNCTIONS) {
      if (given[key] !== undefined && typeof given[key] !== "function") {
        return void mistakes.add([...path, key], `${key} must be a function of ${takes}`);
      }
    }
    const mends = given.mends && [given.mends].flat();
    const rules = targets.flatMap(({ isa }) => timingsFor(isa).table.rules.map((rule) => rule.name));
    const unknown = mends?.find((rule) => !rules.includes(rule));
    if (unknown !== undefined) return void mistakes.add([...path, "mends"], unknownName("rule", `${unknown}`, rules));
    const pass = {
      summary,
      changes,
      mends,
      plan: plan.bind(given),
      matches: matches?.bind(given),
      mayApply: mayApply?.bind(given),
      mustTouch: mustTouch?.bind(given),
    };
    const code = mistakes.document.codeHash ?? [`${matches}`, plan, mayApply ?? [], mustTouch ?? []].flat().join("\n");
    return { pass: userPass(name, pass, blame), definition: { changes, mends, code } };
  }
  const readers = readPerTarget(targets, mistakes, (target, own) => new PassReader(given, path, target, own));
  const message = `the pass ${name} adds an instruction that it matches, and will not edit that one, as a pass runs ` +
    "once; if that is meant, say so with where, unless-preceded-by or unless-followed-by";
  const readings = readers.map((reading) => ({ ...reading, value: reading.value.pass }));
  return {
    pass: userPass(name, { summary: given.summary, changes, ...planOf(readings) }),
    definition: given,
    ownOutput: () =>
      readers.some(({ value }) => value.matchesOwnLines())
        ? lineOf({ place: mistakes.document.locate(path, "key"), message })
        : undefined,
    unsuited: [...new Set(readings.flatMap(({ unsuited }) => unsuited ?? []))],
  };
}

function stateOf({ isa: { registers: { sgprCount, vgprCount } } }: Target, text: string): string {
  const name = stateName(text);
  const [, file, last] = /^([sv])(?:\[\d+:)?(\d+)\]?$/.exec(name) ?? [];
  const count = file === "s" ? sgprCount : vgprCount;
  if (Number(last) >= count) throw new InputError(`there is no ${file}${last}; the last is ${file}${count - 1}`);
  return name;
}
