/**
 * Checks that the registers which a pass says it has reserved are named by none of the source's instructions that the
 * same wave may run.
 *
 * @module
 */

import { SGPR_LIMIT, VGPR_LIMIT } from "../../isa/registers.ts";
import { Trait } from "../../isa/types.ts";
import type { Reservation } from "../../object/provenance.ts";
import { entryOf } from "../../support/cached.ts";
import { DisjointSets } from "../../support/disjoint_sets.ts";
import { printable } from "../../support/text.ts";
import { FIRST_VGPR, passRules } from "../passes.ts";
import { mayOverlap, modeAfter } from "../program/banks.ts";
import { Block, type Graph } from "../program/graph.ts";
import { Mark, REPLACED, Site } from "../program/listing.ts";
import { registerName } from "../program/obligations.ts";
import { VectorMode } from "../program/rules.ts";
import { agprBaseIn } from "../program/vector_file.ts";
import { modesActingOn } from "../program/vector_modes.ts";
import { Operands } from "../sites/operands.ts";

/** The pass that has reserved a register for the wave which runs the instruction at `at`, if any has. */
export type Reserver = (register: number, at: number) => string | undefined;

/** Joins the blocks that one wave may run. Any call may enter any function. */
function wavesOf(graph: Graph): DisjointSets {
  const waves = new DisjointSets(graph.count + 1);
  for (let block = 0; block < graph.count; block++) {
    if (graph.facts[block] & Block.Falls) waves.join(block, block + 1);
    if (graph.taken[block] >= 0) waves.join(block, graph.taken[block]);
    if (graph.facts[block] & (Block.Calls | Block.Leaves | Block.StartsFunction)) waves.join(block, graph.count);
  }
  return waves;
}

export function checkReservations(graph: Graph, claims: readonly Reservation[]): Reserver {
  const { listing } = graph;
  const { old, pieces, sites, findings, isa, table } = listing;
  const waves = wavesOf(graph);
  const blocks = new Map<number, number>();
  for (let block = 0; block < graph.count; block++) blocks.set(pieces.originOf(graph.first(block)), block);
  const byWave = new Map<number, Map<number, string>>();
  for (const { pass, registers, address } of claims) {
    const fail = (problem: string): void =>
      findings.atAddress({ kind: "bad-reservation" }, undefined, address, printable(`${pass} reserves ${problem}`));
    const block = blocks.get(old.position(address));
    const named = [...passRules(pass, new Map([[pass, [registers]]])).changes];
    if (block === undefined || named.some((register) => register >= SGPR_LIMIT && register < FIRST_VGPR)) {
      fail(`${registers}, which are not the SGPRs or VGPRs of a function`);
      continue;
    }
    const owners = entryOf(byWave, waves.lowest(block), () => new Map<number, string>());
    if (named.some((register) => (owners.get(register) ?? pass) !== pass)) {
      fail(`${registers}, and so does another pass`);
    }
    for (const register of named) owners.set(register, pass);
  }

  const operands = new Operands();
  const checkSource = (owners: Map<number, string>, encoding: number, mode: number, at: number): void => {
    operands.load(table, encoding, mode, agprBaseIn(graph, graph.blockOf(at)));
    const named = [
      ...operands.reads.subarray(0, operands.readCount),
      ...operands.writes.subarray(0, operands.writeCount),
    ];
    const traits = isa.traits[table.ids[encoding]];
    const isIndexed = traits & Trait.IndexedVgpr || modesActingOn(graph, at, traits) & VectorMode.Indexed;
    const indexed = !isIndexed ? 0 : Math.max(0, ...old.object.kernels.map((each) => each.descriptor.allocatedVgprs));
    for (const [register, pass] of owners) {
      const vgpr = register - FIRST_VGPR;
      const isUsed = vgpr < 0 ? named.includes(register) : vgpr < Math.min(indexed, VGPR_LIMIT) ||
        named.some((other) => other >= FIRST_VGPR && mayOverlap(vgpr, 1, other - FIRST_VGPR, 1));
      if (!isUsed) continue;
      const message = `${printable(pass)} reserves ${registerName(isa, register)}, and the source uses it here`;
      findings.inCode({ kind: "bad-reservation" }, at, pieces.originOf(at), message);
      owners.delete(register);
    }
  };
  for (let block = 0; block < graph.count; block++) {
    const owners = byWave.get(waves.lowest(block));
    let mode = graph.modeOnEntry(block);
    for (let at = graph.first(block); owners !== undefined && at <= graph.last(block); at = listing.next(at)) {
      if (!(listing.marks[at] & (Mark.Added | Mark.Route))) checkSource(owners, listing.encodingAt[at], mode, at);
      mode = modeAfter(listing, mode, at);
    }
  }
  for (let site = 0; site < sites.count; site++) {
    const start = sites.get(site, Site.Start);
    const owners = byWave.get(waves.lowest(graph.blockOf(start)));
    if (owners === undefined || sites.get(site, Site.Kept) !== REPLACED) continue;
    checkSource(owners, listing.siteEncodings[site], graph.modeAt(start), start);
  }
  return (register, at) => byWave.get(waves.lowest(graph.blockOf(at)))?.get(register);
}
