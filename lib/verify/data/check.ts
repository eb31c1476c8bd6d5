/**
 * Checks the data that users' passes keep: buffers, their addresses, and reserved registers.
 *
 * @module
 */

import { descriptionOf } from "../../object/provenance.ts";
import type { PassRules } from "../passes.ts";
import type { Graph } from "../program/graph.ts";
import { checkBufferAddresses } from "./addresses.ts";
import { addedBuffers, checkBuffers } from "./buffers.ts";
import { checkReservations } from "./reserved.ts";

/** Gives the rules of the passes, with what has been shown to be their own. */
export function checkData(graph: Graph, passes: readonly PassRules[]): PassRules[] {
  const { old, code, findings, sites } = graph.listing;
  checkBuffers(old.object, code.object, findings);
  const bufferAccesses = checkBufferAddresses(graph, addedBuffers(old.object, code.object));
  const claims = sites.count === 0 ? [] : descriptionOf(code.object)?.reserved ?? [];
  const reserver = claims.length === 0 ? undefined : checkReservations(graph, claims);
  return passes.map((pass) =>
    pass.builtIn !== undefined ? pass : {
      ...pass,
      bufferAccesses,
      reserves: reserver && ((register, at) => reserver(register, at) === pass.name),
    }
  );
}
