/**
 * Checks the debug data of two objects. That needs their address map, but no walk.
 *
 * @module
 */

import { isSameBytes } from "../bytes.ts";
import { isaFor } from "../isa/processors.ts";
import { AddressMap } from "../object/address_map.ts";
import { decodeProvenance, PROVENANCE_SECTION } from "../object/provenance.ts";
import { findSection, sectionBytes } from "../object/read.ts";
import type { CodeObject } from "../object/types.ts";
import { Code } from "./code.ts";
import { checkDebugData } from "./debug_data.ts";
import { Findings } from "./findings.ts";
import { Listing } from "./listing.ts";
import { Pieces } from "./pieces.ts";

export function checkDebugDataOf(oldObject: CodeObject, object: CodeObject, findings: Findings): void {
  const [before, after] = [oldObject, object].map((from) => {
    const section = findSection(from, PROVENANCE_SECTION);
    return section ? sectionBytes(from, section) : new Uint8Array();
  });
  const map = after.length === 0 || isSameBytes(before, after) ? new AddressMap() : decodeProvenance(after).map;
  const [old, code] = [new Code(oldObject), new Code(object)];
  // The walk reports what is wrong with the map.
  const pieces = new Pieces(old, code, map, [], new Findings(old, code));
  const isa = isaFor(oldObject.processor, oldObject.kernels[0]?.descriptor.waveSize)!;
  checkDebugData(new Listing(isa, old, code, pieces, findings), map.count > 0);
}
