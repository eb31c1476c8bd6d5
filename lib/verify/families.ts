/**
 * The processors that the verifier has rules for. It judges no other.
 *
 * @module
 */

import { isaFor } from "../isa/processors.ts";
import type { Isa } from "../isa/types.ts";
import type { CodeObject } from "../object/types.ts";
import { cached } from "../support/cached.ts";
import { InputError } from "../support/errors.ts";
import { unsupportedProcessor } from "../support/text.ts";
import { cdnaRules } from "./cdna/rules.ts";
import { findErrata } from "./gfx1250/errata.ts";
import { gfx1250Rules } from "./gfx1250/rules.ts";
import type { Graph } from "./program/graph.ts";
import type { Rules } from "./program/rules.ts";
import { rdna4Rules } from "./rdna4/rules.ts";
import type { ReportErratum } from "./violation.ts";

interface Family {
  readonly processors: readonly string[];
  readonly waveSizes: readonly (32 | 64)[];
  /** Equal questions get the same object. */
  readonly rules: (isa: Isa) => Rules;
  readonly findErrata?: (graph: Graph, report: ReportErratum) => void;
}

const FAMILIES: readonly Family[] = [
  {
    processors: ["gfx1250", "gfx1250-strict", "gfx12-5-generic"],
    waveSizes: [32],
    rules: cached(gfx1250Rules),
    findErrata,
  },
  { processors: ["gfx1200", "gfx1201", "gfx12-generic"], waveSizes: [32, 64], rules: cached(rdna4Rules) },
  { processors: ["gfx90a", "gfx942", "gfx950", "gfx9-4-generic"], waveSizes: [64], rules: cached(cdnaRules) },
];

export function findFamily(processor: string | undefined): Family | undefined {
  return FAMILIES.find(({ processors }) => processors.some((known) => known === processor));
}

/** @throws {InputError} If there are none for the object's processor, or its code has no one wave size. */
export function rulesFor({ processor, kernels, codeSections }: CodeObject): Rules {
  const refuse = (reason: string): never => {
    throw new InputError(`Cannot verify code for ${processor}: ${reason}`);
  };
  const family = findFamily(processor);
  if (family === undefined) {
    throw new InputError(unsupportedProcessor(processor, FAMILIES.flatMap(({ processors }) => processors)));
  }
  const { waveSizes, rules } = family;
  if (kernels.length === 0 && codeSections.length > 0 && waveSizes.length > 1) refuse("no kernel tells its wave size");
  const waveSize = kernels[0]?.descriptor.waveSize ?? waveSizes[0];
  if (kernels.some(({ descriptor }) => descriptor.waveSize !== waveSize)) refuse("its kernels differ in wave size");
  if (!waveSizes.includes(waveSize)) refuse(`it has no wave${waveSize}`);
  return rules(isaFor(processor, waveSize)!);
}

/** The processor that a rewrite may tag code for, in place of its own. */
export function retaggedProcessor(processor: string): string | undefined {
  const family = findFamily(processor);
  return family?.rules(isaFor(processor, family.waveSizes[0])!).tags?.processor;
}
