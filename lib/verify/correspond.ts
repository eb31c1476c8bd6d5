/**
 * The first half of verification: reads two objects, and shows that the code of one stands for the code of the other.
 *
 * @module
 */

import { AddressMap } from "../object/address_map.ts";
import { type Provenance, PROVENANCE_SECTION, provenanceOf } from "../object/provenance.ts";
import { findSection, sectionBytes } from "../object/read.ts";
import type { CodeObject } from "../object/types.ts";
import { hex } from "../support/text.ts";
import { checkEarlierTrampolines } from "./addresses/earlier_code.ts";
import { findJumpTargets } from "./addresses/jump_targets.ts";
import { findAddressUses } from "./addresses/uses.ts";
import { Values } from "./addresses/values.ts";
import { enterKernels, enterRelocations, enterSymbols } from "./control_flow/entries.ts";
import {
  checkDataInCode,
  checkEndPadding,
  checkNothingMoved,
  checkOverwritten,
  hasMovedFunctions,
} from "./control_flow/overwritten.ts";
import { Walk } from "./control_flow/walk.ts";
import { checkDebugData } from "./debug/check.ts";
import { checkDroppedBy01 } from "./debug/released.ts";
import { Code } from "./program/code.ts";
import { Findings } from "./program/findings.ts";
import { Block, Graph } from "./program/graph.ts";
import type { KernelPair } from "./program/kernels.ts";
import { Listing } from "./program/listing.ts";
import { Pieces } from "./program/pieces.ts";
import type { Rules } from "./program/rules.ts";
import { checkHoles, findHoles } from "./resources/holes.ts";
import { checkDescriptor, checkSections, pairKernels } from "./resources/image.ts";
import { checkMetadata, isSame } from "./resources/metadata.ts";
import { checkSectionLinks, findNamesakes } from "./resources/section_numbers.ts";

export interface Correspondence {
  readonly findings: Findings;
  readonly kernels: readonly KernelPair[];
  /** Undefined if the two objects are too unlike to be walked. */
  readonly listing: Listing | undefined;
  /** Only if the walk reached its end everywhere, so that the listing is all of the new program. */
  readonly graph?: Graph;
  /** The source's instructions that the provenance keeps. */
  readonly quotes?: Uint32Array;
}

export function correspond(rules: Rules, oldObject: CodeObject, object: CodeObject): Correspondence {
  return walkBoth(rules, oldObject, object, false) ?? walkBoth(rules, oldObject, object, true)!;
}

/** Undefined if some jump may land on any instruction, and `opensEverything` did not allow for that. */
function walkBoth(
  rules: Rules,
  oldObject: CodeObject,
  object: CodeObject,
  opensEverything: boolean,
): Correspondence | undefined {
  const old = new Code(oldObject);
  const code = new Code(object);
  const findings = new Findings(old, code);
  const holes = findHoles(oldObject, object);
  const keepsCode = checkSections(rules, oldObject, object, holes, findings);
  const namesakes = findNamesakes(oldObject, object);
  checkSectionLinks(oldObject, object, namesakes, findings);
  const kernels = pairKernels(oldObject, object, findings);
  if (!keepsCode || kernels === undefined) return { findings, kernels: [], listing: undefined };
  for (const pair of kernels) checkDescriptor(rules, pair, object, findings);
  checkMetadata(rules, oldObject, object, kernels, findings);

  const { map, passes, originals, earlierTrampolines, branching } = claimsOf(oldObject, object);
  const listing = new Listing(rules, old, code, new Pieces(old, code, map, passes, rules.fill, findings), findings);
  if (earlierTrampolines !== undefined) checkEarlierTrampolines(listing, earlierTrampolines);
  checkHoles(listing, map, holes);
  const earlier = findings.violations.length;
  const walk = new Walk(listing, branching);
  enterRelocations(listing, walk);
  enterSymbols(listing, walk);
  enterKernels(listing, walk, kernels);
  walk.run(opensEverything);
  const isComplete = findings.violations.length === earlier && !findings.isFull;
  const { computesTarget, sums, data } = walk.references;
  const graph = isComplete ? new Graph(listing) : undefined;
  // Every search for an address starts from a get-pc, a call or a jump through a register.
  const hasAddresses = graph && (graph.anyFacts & (Block.Calls | Block.Leaves) || listing.getPcs.length > 0);
  const values = hasAddresses ? new Values(graph) : undefined;
  const targets = values && !opensEverything ? findJumpTargets(values, sums) : undefined;
  if (!opensEverything && (computesTarget || targets?.areComputed)) return undefined;
  if (map.count > 0) {
    const { read = [], anchor = 0, usesLinks = false, storesLinks, jumpsToSum, storedPointers = [] } = values
      ? findAddressUses(values, sums)
      : {};
    if (targets?.areLoaded && (storesLinks || jumpsToSum)) return undefined;
    for (const address of storedPointers) listing.storedTargets.add(old.position(address));
    if (opensEverything) checkNothingMoved(listing, "a jump whose target is computed may lead to it", true);
    else if (anchor !== 0) {
      const origin = hex(old.address(listing.pieces.originOf(anchor)));
      const access = `${listing.name(anchor)} at ${hex(code.address(anchor))} (source ${origin})`;
      checkNothingMoved(
        listing,
        `an address of code can reach ${access}, which depends on where the code was`,
        usesLinks,
      );
    }
    checkOverwritten(listing, walk.cursor.skippedJumps, anchor !== 0);
    checkEndPadding(listing);
    checkDataInCode(listing, [...read, ...Array.from(new Set(data), (address) => ({ address, size: 1 }))]);
    if (hasMovedFunctions(listing)) checkDroppedBy01(object, findings);
  }
  checkDebugData(listing, namesakes, map.count > 0);
  return { findings, kernels, listing, graph, quotes: originals };
}

/** An object that inherited its provenance from the old one claims that nothing changed. */
function claimsOf(
  old: CodeObject,
  object: CodeObject,
): Pick<Provenance, "map" | "passes" | "originals" | "earlierTrampolines" | "branching"> {
  const [before, after] = [old, object].map((from) => {
    const section = findSection(from, PROVENANCE_SECTION);
    return section && sectionBytes(from, section);
  });
  return after === undefined || isSame(before, after) ? { map: new AddressMap(), passes: [] } : provenanceOf(object)!;
}
