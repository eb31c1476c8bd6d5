/**
 * Plans that follow a bad recipe at some sites, and a good one everywhere else.
 *
 * One trampoline keeps its whole function from moving, so good sites there get islands. Where islands cannot reach, the
 * sites cannot be tested apart, and the result names them all.
 *
 * @module
 */

import { decodeObject } from "../analysis/decode.ts";
import type { Program } from "../analysis/program.ts";
import type { Choices } from "../layout/choices.ts";
import type { CodeObject } from "../object/types.ts";
import { BUILT_IN_PASSES } from "../passes/list.ts";
import type { NamedPass } from "../passes/pass.ts";
import { shared } from "../recipe/resolution.ts";
import { draftRewrite } from "../rewrite/draft.ts";
import { locate } from "../rewrite/findings.ts";
import { type FunctionPlan, functionPlans, type Plan } from "../rewrite/plan.ts";
import type { Finding } from "../rewrite/result.ts";
import { demangle } from "../support/demangle.ts";
import { InputError } from "../support/errors.ts";
import { hex, printable } from "../support/text.ts";

/** One object under both recipes. */
export interface Subject {
  /** Its path inside a container. */
  readonly member?: string;
  readonly object: CodeObject;
  readonly good: Plan;
  readonly bad: Plan;
}

/** A site that the two recipes treat differently. Choices are undefined where the pass does not run. */
export interface Suspect extends Finding {
  readonly subject: Subject;
  /** As a mixture has them, which is what avoids the site. */
  readonly good: Choices | undefined;
  readonly bad: Choices | undefined;
}

/** In address order. Throws `InputError` if either plan refuses the object. */
export function listSuspects(subject: Subject): Suspect[] {
  const decoded = decodeObject(subject.object);
  const { program } = decoded;
  const [goodFor, badFor] = [functionPlans(subject.good, decoded), functionPlans(subject.bad, decoded)];
  const suspects = new Map<string, Suspect>();
  for (const side of ["good", "bad"] as const) {
    const { sites, refusals: [refusal] } = draftRewrite(subject.object, subject[side], true);
    if (refusal !== undefined) {
      const { kernel, address, reason } = refusal;
      throw new InputError(
        printable(`The ${side} recipe is refused in ${demangle(kernel)} at ${hex(address)}: ${reason}`),
      );
    }
    for (const { pass: name, address } of sites) {
      const [goodPass, badPass] = [subject.good, subject.bad].map(({ passes }) => passes.find((p) => p.name === name));
      const code = program.graph.functions[functionAt(program, address)];
      const good = goodPass && goodFor(code).choicesAt(goodPass, address);
      const bad = badPass && badFor(code).choicesAt(badPass, address);
      const isSamePass = goodPass === badPass || definitionOf(subject.good, name) === definitionOf(subject.bad, name);
      if ((good && shared(good)) === (bad && shared(bad)) && (good === undefined || isSamePass)) continue;
      const place = locate(program, program.space.wordAt(address));
      suspects.set(`${address} ${name}`, { ...place, pass: name, subject, good: good && besideBad(good, bad), bad });
    }
  }
  return [...suspects.values()].sort((a, b) => a.address - b.address);
}

/** Two recipes may define different passes under one name. A recipe's description lists its definitions. */
function definitionOf({ description }: Plan, name: string): string | undefined {
  const { define = [] } = JSON.parse(description) as { define?: [string, unknown][] };
  return JSON.stringify(define.find(([defined]) => defined === name)?.[1]);
}

function functionAt({ graph, space }: Program, address: number): number {
  return graph.functionOf[graph.blockAtOrBefore(space.wordAt(address))];
}

/** One trampoline pins its whole function, so in a mixture no site can insist on relocation. */
function yielding(choices: Choices): Choices {
  return shared(choices.placement === "relocate" ? { ...choices, placement: "auto" } : choices);
}

/** A good site that a bad neighbour may force into a trampoline gets islands, which like relocation borrow nothing. */
function besideBad(good: Choices, bad: Choices | undefined): Choices {
  const mayBeForced = bad?.placement === "trampoline" && good.placement !== "trampoline";
  return yielding(mayBeForced ? { ...good, farJump: "islands" } : good);
}

/** The plan that treats `chosen` as the bad recipe does, and all other sites as the good one does. */
export function mixture({ good, bad }: Subject, chosen: readonly Suspect[]): Plan {
  const keys = new Set(chosen.map(({ address, pass }) => `${address} ${pass}`));
  // Users' passes come first, and keep their order.
  const passes = [...new Set([...good.passes, ...bad.passes])]
    .sort((a, b) => BUILT_IN_PASSES.indexOf(a) - BUILT_IN_PASSES.indexOf(b));
  let chosenFunctions: Set<number> | undefined;
  return {
    name: "bisect",
    description: JSON.stringify({ good: good.description, bad: bad.description, chosen: [...keys].sort() }),
    passes,
    targetsA0: good.targetsA0,
    ownCallers: good.ownCallers || bad.ownCallers,
    processor: good.processor,
    forFunction(decoded, code): FunctionPlan {
      const [inGood, inBad] = [good.forFunction(decoded, code), bad.forFunction(decoded, code)];
      chosenFunctions ??= new Set(chosen.map(({ address }) => functionAt(decoded.program, address)));
      const choicesAt = (pass: NamedPass, address: number): Choices | undefined => {
        const ifBad = bad.passes.includes(pass) ? inBad.choicesAt(pass, address) : undefined;
        if (keys.has(`${address} ${pass.name}`)) return ifBad && yielding(ifBad);
        const ifGood = good.passes.includes(pass) ? inGood.choicesAt(pass, address) : undefined;
        return ifGood && besideBad(ifGood, ifBad ?? inBad.choices);
      };
      const choices = chosenFunctions.has(code.index)
        ? yielding(inBad.choices)
        : besideBad(inGood.choices, inBad.choices);
      return { choices, choicesAt };
    },
  };
}
