/**
 * Checks the wait that A0 needs directly after a WMMA with inputs of 8 bits or fewer. One wait may close a run of such
 * WMMAs, if none of them reads the result of another.
 *
 * @module
 */

import { Role } from "../../isa/roles.ts";
import { Access, effectAccess, effectCount, type Isa, Trait } from "../../isa/types.ts";
import { cached } from "../../support/cached.ts";
import { InternalError } from "../../support/errors.ts";
import { mayOverlap, modeAfter, physical } from "../program/banks.ts";
import { Block, type Graph } from "../program/graph.ts";
import type { Listing } from "../program/listing.ts";
import { Rows } from "../program/rows.ts";
import { Drain } from "../program/rules.ts";
import type { ReportErratum } from "../violation.ts";

/** The input formats for which it is known what must follow a matrix instruction, and those that need the wait. */
const MATRIX_INPUTS = /_(f32|f16|bf16|fp8|bf8|f8f6f4|f4|iu4|iu8)$/;
const NEEDS_WAIT = /^v_wmma.*_(fp8|bf8|f8f6f4|f4)$/;

const Result = { First: 0, Count: 1 } as const;

export function requireMatrixRules(isa: Isa): void {
  for (let id = 1; id < isa.opcodeCount; id++) {
    if (!(isa.traits[id] & Trait.Matrix) || MATRIX_INPUTS.test(isa.name(id))) continue;
    throw new InternalError(`The verifier has no rule for ${isa.name(id)} of ${isa.processor}`);
  }
}

/** By opcode id, 1 if it needs the wait. */
const needingWait: (isa: Isa) => Uint8Array = cached((isa) =>
  Uint8Array.from(isa.traits, (traits, id) => Number((traits & Trait.Matrix) !== 0 && NEEDS_WAIT.test(isa.name(id))))
);

export function checkCompletionWaits(graph: Graph, report: ReportErratum): void {
  const { listing } = graph;
  const { isa } = listing;
  const needsWait = needingWait(isa);
  /** The last WMMA of a run that still lacks its wait, and the results of that run. */
  let unwaited = 0;
  const results = new Rows(Result);
  const endRun = (fault?: string): void => {
    if (fault) report("wmma-hazard", unwaited, `no wait for the result of ${listing.name(unwaited)} before ${fault}`);
    unwaited = 0;
    results.count = 0;
  };
  for (let block = 0; block < graph.count; block++) {
    if (unwaited === 0 && !(graph.facts[block] & Block.HasMatrix)) continue;
    let mode = graph.modeOnEntry(block);
    for (let at = graph.first(block), last = graph.last(block); at <= last; at = listing.next(at)) {
      mode = modeAfter(listing, mode, at);
      if (needsWait[listing.id(at)] === 1) {
        if (unwaited !== 0 && readsAny(listing, at, mode, results)) endRun("a WMMA that reads a result of its run");
        noteResult(listing, unwaited = at, mode, results);
      } else if (unwaited === 0) continue;
      else if (listing.drains(at) & Drain.VectorResults) endRun();
      else if (listing.role(at) !== Role.SetBanks && listing.role(at) !== Role.WaitReplay) endRun(listing.name(at));
    }
    if (unwaited !== 0 && !(graph.facts[block] & Block.Falls)) endRun("the code ends");
  }
}

function readsAny({ table, encodingAt }: Listing, at: number, mode: number, results: Rows): boolean {
  for (let index = table.vectorStarts[encodingAt[at]]; index < table.vectorStarts[encodingAt[at] + 1]; index++) {
    const effect = table.vectorEffects[index];
    if (!(effectAccess(effect) & Access.Read)) continue;
    const first = physical(effect, mode);
    for (let row = 0; row < results.count; row++) {
      if (mayOverlap(first, effectCount(effect), results.get(row, Result.First), results.get(row, Result.Count))) {
        return true;
      }
    }
  }
  return false;
}

function noteResult({ table, encodingAt }: Listing, at: number, mode: number, results: Rows): void {
  for (let index = table.vectorStarts[encodingAt[at]]; index < table.vectorStarts[encodingAt[at] + 1]; index++) {
    const effect = table.vectorEffects[index];
    const first = physical(effect, mode);
    if (!(effectAccess(effect) & Access.Write)) continue;
    // A run may be of any length, and has few different results.
    let row = 0;
    while (
      row < results.count &&
      (results.get(row, Result.First) !== first || results.get(row, Result.Count) < effectCount(effect))
    ) row++;
    if (row === results.count) results.add(first, effectCount(effect));
  }
}
