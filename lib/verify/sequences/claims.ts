/**
 * The sequences that the provenance claims: several source instructions, for all of which one site stands, while the
 * sites of the others stand for nothing.
 *
 * The argument has two steps. `order.ts` shows that the source means the same with each sequence gathered at its site.
 * The usual checks then compare that program with the new one site by site, and `results.ts` adds what they lack.
 *
 * @module
 */

import { Flow } from "../../isa/types.ts";
import { SpanKind } from "../../object/address_map.ts";
import { provenanceOf, type SequenceClaim } from "../../object/provenance.ts";
import { cached } from "../../support/cached.ts";
import { InputError } from "../../support/errors.ts";
import { hex } from "../../support/text.ts";
import { changeOfFlow } from "../control_flow/new_ways.ts";
import { FIRST_VGPR, passRules } from "../passes.ts";
import { BANK_SIZE } from "../../isa/registers.ts";
import { modeAfterSource } from "../program/banks.ts";
import { Fact } from "../program/encodings.ts";
import type { Graph } from "../program/graph.ts";
import { REPLACED, Site, SourceMark } from "../program/listing.ts";
import { agprBaseIn } from "../program/vector_file.ts";
import { vectorModesAt } from "../program/vector_modes.ts";

/** An instruction of the old code, and the bank mode in which it ran. */
export interface OldInstruction {
  readonly source: number;
  readonly encoding: number;
  readonly mode: number;
}

export interface Sequence {
  /** The row of the site that stands for it. */
  readonly site: number;
  readonly pass: number;
  readonly members: readonly OldInstruction[];
  /** All from its first member to its last. */
  readonly span: readonly OldInstruction[];
  /** The registers that its pass calls dead. */
  readonly dead: readonly number[];
  readonly agprBase: number;
}

export class Sequences {
  readonly all: Sequence[] = [];
  /** By the start of a site: the sequence that it stands for, or null if another site stands for its source. */
  readonly #bySite = new Map<number, Sequence | null>();
  /** By source, the row of the site that replaces it. */
  readonly #replacing = new Map<number, number>();
  /** The sources of the sites that do not lead on as their source did. */
  readonly #leaving = new Set<number>();

  constructor(private readonly graph: Graph) {
    const { sites, code, old, findings } = graph.listing;
    const claims = sites.count === 0 ? undefined : provenanceOf(code.object)?.sequences;
    if (claims === undefined) return;
    for (let site = 0; site < sites.count; site++) {
      if (sites.get(site, Site.Kept) === REPLACED) this.#replacing.set(sites.get(site, Site.Source), site);
    }
    for (const site of graph.listing.branching.values()) {
      if (changeOfFlow(graph.listing, site) !== undefined) this.#leaving.add(site.source);
    }
    for (const claim of claims) {
      const fault = this.#take(claim);
      if (fault === undefined) continue;
      const oldAddress = old.position(claim.site) === 0 ? undefined : claim.site;
      findings.atAddress({ kind: "bad-map" }, undefined, oldAddress, `the sequence at ${hex(claim.site)} ${fault}`);
    }
  }

  /** Undefined for a site that has no part in any sequence. */
  at(start: number): Sequence | null | undefined {
    return this.#bySite.get(start);
  }

  /** Gives what is wrong with the claim, if anything. */
  #take({ pass, site: address, others, dead }: SequenceClaim): string | undefined {
    const { graph } = this;
    const { listing } = graph;
    const { old, sites, pieces, rules } = listing;
    const sources = [address, ...others].map((each) => old.position(each)).sort((a, b) => a - b);
    const rows = sources.flatMap((source) => this.#replacing.get(source) ?? []);
    // If nothing was replaced, the usual checks need no excuse.
    if (rows.length === 0) return undefined;
    if (rows.length < sources.length) return "names an instruction that no site replaces";
    const starts = rows.map((row) => sites.get(row, Site.Start));
    if (new Set(starts).size < starts.length || starts.some((start) => this.#bySite.has(start))) {
      return "names an instruction twice, or one of another sequence";
    }
    if (rules.builtIn.has(pieces.passes[pass]) || !rows.every((row) => this.#hasUsersCode(row))) {
      return "is not the work of a user's pass";
    }
    const span = this.#spanOf(sources, graph.modeAt(starts[0]));
    if (span === undefined) return "is not straight-line code with one way in";
    if (span.some(({ source }) => this.#leaving.has(source))) return "has a site that changes where a wave goes";
    const members = span.filter(({ source }) => sources.includes(source));
    const setsMode = ({ encoding }: OldInstruction): boolean =>
      (listing.encodings.facts[encoding] & (Fact.SetsBanks | Fact.MayAccessModes)) !== 0;
    if (members.length > 1 && (members.some(setsMode) || starts.some((start) => vectorModesAt(graph, start) !== 0))) {
      return "sets the VGPR banks, or has to do with GPR indexing or VSKIP";
    }
    const site = this.#replacing.get(old.position(address))!;
    const agprBase = agprBaseIn(graph, graph.blockOf(starts[0]));
    const registers = registersNamed(dead, listing.isa.registers.agprCount > 0 ? agprBase : BANK_SIZE);
    if (registers === undefined) return "calls something dead that is no register";
    const sequence = { site, pass, members, span, dead: registers, agprBase };
    this.all.push(sequence);
    rows.forEach((row, n) => this.#bySite.set(starts[n], row === site ? sequence : null));
    return undefined;
  }

  #hasUsersCode(site: number): boolean {
    const { sites, pieces, rules } = this.graph.listing;
    const end = sites.get(site, Site.End);
    for (let piece = sites.get(site, Site.Piece); piece < pieces.count && pieces.start(piece) < end; piece++) {
      if (pieces.kind(piece) === SpanKind.Added && !rules.builtIn.has(pieces.passes[pieces.pass(piece)])) return true;
    }
    return false;
  }

  #spanOf(sources: readonly number[], mode: number): OldInstruction[] | undefined {
    const { listing } = this.graph;
    const { isa, table, sourceMarks } = listing;
    const span: OldInstruction[] = [];
    for (let source = sources[0]; source <= sources.at(-1)!;) {
      const encoding = listing.sourceEncoding(source);
      const isEntered = span.length > 0 && sourceMarks[source] & (SourceMark.Target | SourceMark.SharedTarget);
      if (table.ids[encoding] === 0 || isa.flow[table.ids[encoding]] !== Flow.Next || isEntered) return undefined;
      span.push({ source, encoding, mode });
      mode = modeAfterSource(listing, mode, source, encoding);
      source += table.lengths[encoding];
    }
    return span.filter(({ source }) => sources.includes(source)).length === sources.length ? span : undefined;
  }
}

/** The names are those of `changes`. Undefined if one is no state. */
function registersNamed(names: readonly string[], agprBase: number): number[] | undefined {
  try {
    return names.flatMap((name) => {
      const shift = name.startsWith("a") ? agprBase - BANK_SIZE : 0;
      return [...passRules("", new Map([["", [name]]])).changes].map((each) => each < FIRST_VGPR ? each : each + shift);
    });
  } catch (error) {
    if (error instanceof InputError) return undefined;
    throw error;
  }
}

/** A false claim is a violation, which is noted when this is first asked. */
export const sequencesOf: (graph: Graph) => Sequences = cached((graph: Graph) => new Sequences(graph));
