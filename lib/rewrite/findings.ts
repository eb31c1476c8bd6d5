/**
 * Turns what passes, decoding and layout object to into values for people.
 *
 * @module
 */

import type { DecodedObject } from "../analysis/decode.ts";
import type { Instruction } from "../analysis/instruction.ts";
import { ownerName } from "../analysis/names.ts";
import type { Program } from "../analysis/program.ts";
import type { Stop } from "../analysis/reach.ts";
import { printInstruction } from "../isa/print.ts";
import type { NamedPass } from "../passes/pass.ts";
import type { Objection } from "./outcomes.ts";
import type { Location, Refusal } from "../support/refusal.ts";

/** Names the source instruction at a word, which is what the user has, whatever earlier passes made of it. */
export function locate(program: Program, origin: number): Location {
  const { isa, space } = program;
  return {
    kernel: ownerName(program, origin),
    address: space.addressOf(origin),
    instruction: printInstruction(isa, space.words, origin),
  };
}

export function locateSite({ program, index }: Instruction): Location {
  return locate(program, program.originOf(index));
}

export function refusalOf({ site, code, reason, advice }: Objection, pass: NamedPass): Refusal {
  return { code, ...locateSite(site), pass: pass.name, reason, advice };
}

const BAD_FLOW: Readonly<Record<Exclude<Stop["cause"], "undecodable">, string>> = {
  "runs-off-section": "execution runs on past the end of its section",
  "target-outside-code": "it goes to no known address in the object's code",
  "overlaps-instruction": "it leads into the middle of another instruction",
  "pointed-into": "a relocation points into the middle of it",
  "forks": "it keeps addresses of code on a stack of branches, which hotswap does not follow",
};

function whyUndecodable({ isa, target: { processor } }: Program, word: number): Pick<Refusal, "reason" | "advice"> {
  const kind = isa.leftOut(word);
  return kind === undefined
    ? {
      reason: `execution reaches a word that is no ${isa.processor} instruction`,
      advice: "Check that the object is whole and was built for this processor. If it was, report the word.",
    }
    : {
      reason: `execution reaches one of ${processor}'s ${kind}, which hotswap cannot decode`,
      advice: "Build the kernels that use them into an object of their own, and leave that one as it is.",
    };
}

/** Code that cannot be followed might hide an erratum, so it refuses the whole object. */
export function stopRefusals({ program, stops }: DecodedObject): Refusal[] {
  const { space } = program;
  const unique = new Map(stops.map((stop) => [stop.word, stop]));
  return [...unique.values()].sort((a, b) => a.word - b.word).map(({ word, cause }) =>
    cause === "undecodable"
      ? {
        code: "undecodable-word",
        kernel: ownerName(program, word),
        address: space.addressOf(word),
        instruction: `.long 0x${space.words[word].toString(16).padStart(8, "0")}`,
        pass: undefined,
        ...whyUndecodable(program, space.words[word]),
      }
      : {
        code: "bad-control-flow",
        ...locate(program, word),
        pass: undefined,
        reason: BAD_FLOW[cause],
        advice: "Check that the object is whole, or rebuild the kernel.",
      }
  );
}
