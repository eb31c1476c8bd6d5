/**
 * The errata that a listing brings into code that had none there.
 *
 * @module
 */

import type { DecodedObject } from "../analysis/decode.ts";
import { steppingOf } from "../hazard/check.ts";
import { originAt } from "../explain/origins.ts";
import { provenanceOf } from "../object/provenance.ts";
import type { Finding } from "../rewrite/result.ts";
import { errataLeft } from "../rewrite/scan.ts";

export interface NewErrata {
  /** At addresses of the output. */
  readonly findings: readonly Finding[];
  /** Whether the object says that it is for the stepping that has errata. */
  readonly isTagged: boolean;
}

/** None if the source was not fit for that stepping anyway, and does not claim to be. */
export function newErrata(source: DecodedObject, output: DecodedObject): NewErrata {
  const isTagged = steppingOf(source.program) === "a0";
  const errataIn = (decoded: DecodedObject): Finding[] => errataLeft(decoded, decoded.program, new Set());
  if (source.program.target.steppings === undefined) return { findings: [], isTagged };
  const old = new Set(errataIn(source).map(({ pass, address }) => `${pass} ${address}`));
  if (old.size > 0 && !isTagged) return { findings: [], isTagged };
  const provenance = provenanceOf(output.program.object)!;
  const findings = errataIn(output).filter(({ pass, address }) => {
    const origin = originAt(provenance, address);
    return origin.kind !== "original" || !old.has(`${pass} ${origin.source}`);
  });
  return { findings, isTagged };
}
