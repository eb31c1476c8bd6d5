/**
 * The rewrite up to the point where it is checked: decode, run the passes, lay out.
 *
 * @module
 */

import { type DecodedObject, decodeObject } from "../analysis/decode.ts";
import { listTrampolines } from "../analysis/trampolines.ts";
import { brokenRules } from "../hazard/check.ts";
import { layOut } from "../layout/layout.ts";
import { listPatches, type Obstacle } from "../layout/patches.ts";
import { AddressMap } from "../object/address_map.ts";
import { isGeneric } from "../object/processor.ts";
import {
  type AddressRange,
  type BranchingClaim,
  provenanceOf,
  type Reservation,
  type SequenceClaim,
} from "../object/provenance.ts";
import type { BufferRecord, CodeObject, ObjectChanges } from "../object/types.ts";
import { BREAKS_RULE } from "../support/notices.ts";
import type { Refusal } from "../support/refusal.ts";
import type { Errata } from "../target/target.ts";
import { targetFor } from "../target/targets.ts";
import { adjacencyIn } from "./adjacency.ts";
import { type DraftCounts, draftCounts } from "./cost.ts";
import { locate, stopRefusals } from "./findings.ts";
import type { Pipeline } from "./pipeline.ts";
import type { Plan } from "./plan.ts";
import type { RewriteResult } from "./result.ts";
import { byAddress, errataLeft, permittedErrata } from "./scan.ts";
import { countSites, listBranching, listOriginals, listSites } from "./site_records.ts";
import { runPasses } from "./stale_loans.ts";

export interface Draft
  extends Pick<RewriteResult, "siteCounts" | "sites" | "refusals" | "remaining" | "warnings" | "notices"> {
  /** Undefined if the object is refused, or needs no change. */
  readonly output?: {
    readonly changes: ObjectChanges;
    readonly map: AddressMap;
    /** The names of the passes that the map refers to. */
    readonly passes: readonly string[];
    readonly originals?: Uint32Array;
    readonly buffers?: readonly Omit<BufferRecord, "sourceHash">[];
    readonly reserved?: readonly Reservation[];
    readonly earlierTrampolines?: readonly AddressRange[];
    readonly branching?: readonly BranchingClaim[];
    readonly sequences?: readonly SequenceClaim[];
    readonly counts: DraftCounts;
  };
  /** For the verifier: undefined if no erratum may remain, and `unread` if the object is only to be copied. */
  readonly mayRemain?: ((erratum: string, address: number) => boolean) | "unread";
}

const EMPTY = { siteCounts: {}, sites: [], refusals: [], remaining: [], warnings: [], notices: [] };
const anyErratum = (): boolean => true;

/** `given` is the decoded object, if the caller has it and goes on using it. */
export function draftRewrite(object: CodeObject, plan: Plan, listsSites: boolean, given?: DecodedObject): Draft {
  if (!plan.targetsA0 && plan.passes.length === 0 && !plan.fixes) return { ...EMPTY, mayRemain: "unread" };
  const { errata } = targetFor(object);
  const fixesErrata = plan.targetsA0 && errata !== undefined;
  const passes = plan.passes.filter(({ role = "opt-in" }) => role === "opt-in" || errata !== undefined);
  if (!fixesErrata && passes.length === 0 && !plan.fixes) return { ...EMPTY, mayRemain: "unread" };
  const decoded = given ?? decodeObject(object);
  if (decoded.stops.length > 0) return { ...EMPTY, refusals: stopRefusals(decoded) };

  const pipeline = runPasses(decoded, plan, passes);
  const { program, records, warnings, resources } = pipeline;
  if (pipeline.refusals.length > 0) return { ...EMPTY, warnings, refusals: pipeline.refusals.sort(byAddress) };

  const remaining = fixesErrata ? errataLeft(decoded, program, pipeline.complete) : [];
  const mayRemain = !fixesErrata
    ? anyErratum
    : remaining.length > 0
    ? permittedErrata(decoded, pipeline.planFor)
    : undefined;
  const tags = fixesErrata && remaining.length === 0 ? tagsFor(errata, object, plan) : undefined;
  const notices = inheritedHazards(decoded, pipeline, fixesErrata);
  const found = { ...EMPTY, warnings, remaining, mayRemain, notices };
  const patches = records.length === 0 ? [] : listPatches(program, (block, pass, origin) => {
    const code = program.functionOf(block);
    return pipeline.choicesAt(code, records[pass].pass, program.space.addressOf(origin)) ??
      pipeline.planFor(code).choices;
  });
  const earlier = decoded.computedTarget === undefined ? undefined : provenanceOf(object);
  const earlierTrampolines = earlier && listTrampolines(earlier, program.space);
  if (patches.length === 0) {
    if (tags === undefined) return found;
    const counts = draftCounts(decoded.program, program, []);
    return { ...found, output: { changes: tags, map: new AddressMap(), passes: [], earlierTrampolines, counts } };
  }

  const layout = layOut({
    decoded,
    edited: program,
    patches,
    lender: pipeline.lender,
    mustFollow: adjacencyIn(program, passes),
    mustStay: (index) => pipeline.planFor(program.graph.functions[index]).choices.placement === "trampoline",
  });
  if ("obstacles" in layout) {
    return {
      ...EMPTY,
      warnings,
      refusals: layout.obstacles.map((obstacle) => refusalFor(obstacle, pipeline)).sort(byAddress),
    };
  }
  for (const { block, pair } of layout.jumpRegisters) resources.coverSgprs(program.sourceFunctionOf(block), pair);
  const sites = listsSites ? listSites(program, records, patches, layout.placed) : [];
  const originals = listOriginals(program, patches);
  const branching = listBranching(program);
  const kernels = resources.kernelChanges();
  const sequences = records.flatMap(({ sequences }, pass) => sequences.map((sequence) => ({ ...sequence, pass })));
  const counts = draftCounts(decoded.program, program, layout.routes);
  // Saying which errata may remain can make a recipe look at the source again.
  const mayRelease = remaining.length === 0 && given === undefined;
  for (const part of mayRelease ? [program, decoded.program, program.space] : []) part.release();
  const { changes: code, map } = layout.finish();
  const changes = { ...code, ...tags, kernels };
  const { claims } = resources.reservations;
  return {
    ...found,
    siteCounts: countSites(records),
    sites,
    output: {
      changes,
      buffers: resources.buffers.place(program, changes, map),
      reserved: claims.length > 0 ? claims : undefined,
      map,
      originals,
      earlierTrampolines,
      branching: branching.length > 0 ? branching : undefined,
      sequences: sequences.length > 0 ? sequences : undefined,
      passes: records.map(({ pass }) => pass.name),
      counts,
    },
  };
}

/** Names the rules that the output breaks as its source did, or because a pass has declared that it changes waits. */
function inheritedHazards(decoded: DecodedObject, { program, suspects }: Pipeline, isForA0: boolean): string[] {
  // The rewrite's own analysis kept to the rules of A0, and let a call go anywhere.
  const hasSameRules = isForA0 || program.target.steppings === undefined;
  const isExact = hasSameRules && program.graph.functions.every(({ isSelfContained }) => isSelfContained);
  const broken = (isExact && suspects.areSeen) || suspects.rules.length === 0
    ? suspects.rules
    : brokenRules(decoded, { rules: suspects.rules, stepping: isForA0 ? "a0" : undefined }, program);
  return broken.toSorted().map((rule) =>
    `${BREAKS_RULE}${rule}, which the rewrite does not mend; hotswap check shows where`
  );
}

/** Undefined if the object already says all that it should. A missing revision key is not added. */
function tagsFor({ stepping }: Errata, object: CodeObject, plan: Plan): ObjectChanges | undefined {
  // Generic code keeps its name, since it must still load onto the other members.
  const processor = isGeneric(object.processor) ? undefined : plan.processor;
  const isStale = object.kernels.some(({ revision }) => revision !== undefined && revision !== stepping);
  return isStale || processor !== undefined ? { revision: stepping, processor } : undefined;
}

function refusalFor({ patch, code, reason, advice }: Obstacle, { program, records }: Pipeline): Refusal {
  const added = program.isAdded(patch.first) ? patch.first : patch.first + 1;
  const pass = records[program.space.passOf(program.at[added])].pass.name;
  return { code, ...locate(program, patch.origin), pass, reason, advice };
}
