/**
 * Holds the replacement of a sequence to the sequence's registers. Nothing may read a result that it leaves out, or a
 * register that its pass calls dead. Nor may it count on a value that only the sequence would have made. If it
 * branches, that holds on each of its paths.
 *
 * @module
 */

import { BANK_SIZE } from "../../isa/registers.ts";
import { Role } from "../../isa/roles.ts";
import { Flow, Trait } from "../../isa/types.ts";
import { hex } from "../../support/text.ts";
import { declares, FIRST_VGPR, type PassRules } from "../passes.ts";
import { modeAfter, UNKNOWN_BANK } from "../program/banks.ts";
import type { BranchingSite } from "../program/branching.ts";
import { Fact } from "../program/encodings.ts";
import type { Graph } from "../program/graph.ts";
import { Site } from "../program/listing.ts";
import { type Obligations, registerName } from "../program/obligations.ts";
import type { NamedRegisters } from "../registers/named.ts";
import { ScalarReads } from "../registers/scalar_reads.ts";
import { VectorUses } from "../registers/vector_uses.ts";
import { Operands } from "../sites/operands.ts";
import type { Sequence } from "./claims.ts";
import { passesAt } from "./singles.ts";

/** What a stretch of code does with registers. */
interface Summary {
  readonly written: Set<number>;
  /** Those that it overwrites before any read. */
  readonly killed: Set<number>;
  /** Those that it reads before any write, and where. */
  readonly inputs: Map<number, number>;
  /** Whether it may write lanes that were off at its start, or change which are. */
  reachesAllLanes: boolean;
}

export class ResultCheck {
  readonly #operands = new Operands();
  readonly #scalars: ScalarReads;
  readonly #vectors: VectorUses;

  constructor(
    private readonly graph: Graph,
    private readonly passes: readonly PassRules[],
    named: NamedRegisters,
    obligations: Obligations,
  ) {
    this.#scalars = new ScalarReads(graph, named, obligations.preserved);
    this.#vectors = new VectorUses(graph, named, obligations);
  }

  check(sequence: Sequence): void {
    const { listing, listing: { sites, findings, isa } } = this.graph;
    const { site, pass, agprBase } = sequence;
    const [old, replacement] = this.#summariesOf(sequence);
    for (const [register, at] of replacement.inputs) {
      if (at === 0 || !old.killed.has(register) || declares(this.passes[pass], register, agprBase)) continue;
      const message = `${listing.name(at)} reads ${registerName(isa, register)}, which the sequence would have ` +
        `written, and its replacement has not`;
      findings.inCode({ kind: "bad-replacement" }, at, sites.get(site, Site.Source), message);
    }
    this.#checkBanks(sequence, old, replacement, [pass]);
    this.#checkResults(sequence, old, replacement, [pass], "the sequence");
  }

  /** Any pass with code at the site may be the one that replaced its instruction. */
  checkSingle(single: Sequence): void {
    const { listing } = this.graph;
    const name = listing.isa.name(listing.sourceId(single.members[0].source));
    const [[old, replacement], passes] = [this.#summariesOf(single), passesAt(listing, single.site)];
    this.#checkBanks(single, old, replacement, passes);
    this.#checkResults(single, old, replacement, passes, name);
  }

  #isDeclared(passes: readonly number[], register: number, agprBase: number): boolean {
    return passes.some((pass) => this.passes[pass].changesResults || declares(this.passes[pass], register, agprBase));
  }

  /** Each operand position has its own bank, so an input that moves to another may be read from the wrong one. */
  #checkBanks({ site, agprBase }: Sequence, old: Summary, replacement: Summary, passes: readonly number[]): void {
    const { listing, listing: { sites, findings, isa, rules } } = this.graph;
    if (rules.banks === undefined) return;
    const unread = [...old.inputs.keys()].filter((each) => each >= FIRST_VGPR && !replacement.inputs.has(each));
    for (const [register, at] of replacement.inputs) {
      if (at === 0 || register < FIRST_VGPR || old.inputs.has(register)) continue;
      const meant = unread.find((each) => (each - register) % BANK_SIZE === 0);
      if (meant === undefined || this.#isDeclared(passes, register, agprBase)) continue;
      const message = `${listing.name(at)} reads ${registerName(isa, register)}, where the source read ` +
        `${registerName(isa, meant)} in another bank`;
      findings.inCode({ kind: "bank-mode" }, at, sites.get(site, Site.Source), message);
    }
  }

  #summariesOf(sequence: Sequence): [old: Summary, replacement: Summary] {
    const { sites, branching } = this.graph.listing;
    const { site, members, agprBase } = sequence;
    const start = sites.get(site, Site.Start);
    const old = emptySummary();
    for (const { encoding, mode } of members) this.#add(old, encoding, mode, agprBase, 0);
    const whole = this.#summarise(sequence, start, sites.get(site, Site.End));
    const paths = branching.get(start);
    return [old, paths === undefined ? whole : this.#summarisePaths(sequence, paths, old, whole)];
  }

  #checkResults(
    { site, dead, agprBase }: Sequence,
    old: Summary,
    replacement: Summary,
    passes: readonly number[],
    subject: string,
  ): void {
    const { listing, listing: { sites, findings, code, isa } } = this.graph;
    const [start, end, source] = [Site.Start, Site.End, Site.Source].map((column) => sites.get(site, column));
    if (!listing.has(end)) return;
    const leftOut = [...old.written]
      .filter((register) => !replacement.written.has(register) && !this.#isDeclared(passes, register, agprBase));
    for (const register of new Set([...dead, ...leftOut])) {
      const name = registerName(isa, register);
      if (register >= FIRST_VGPR + UNKNOWN_BANK) {
        findings.inCode(
          { kind: "bank-mode" },
          start,
          source,
          `${subject} writes ${name}, and its replacement does not`,
        );
        continue;
      }
      const path = register < FIRST_VGPR
        ? this.#scalars.find(register, end)
        : this.#vectors.findRead(register - FIRST_VGPR, end, old.reachesAllLanes || replacement.reachesAllLanes);
      if (path === undefined) continue;
      const cause = dead.includes(register)
        ? `the pass calls ${name} dead`
        : `${subject} writes ${name}, its replacement does not`;
      const reader = `${listing.name(path.at(-1)!)} at ${hex(code.address(path.at(-1)!))}`;
      const fault = { kind: "clobber", register: name, path: [start, ...path].map((at) => code.address(at)) } as const;
      findings.inCode(fault, start, source, `${cause}, and ${reader} can see it`);
    }
  }

  /** The inputs of other passes' code at the site have the place 0. */
  #summarise({ site, pass, agprBase }: Sequence, start: number, end: number): Summary {
    const { listing } = this.graph;
    const { pieces, sites, encodingAt } = listing;
    const summary = emptySummary();
    let mode = this.graph.modeAt(start);
    for (let at = start, piece = sites.get(site, Site.Piece); at < end; at = listing.next(at)) {
      while (at >= pieces.end(piece)) piece++;
      this.#add(summary, encodingAt[at], mode, agprBase, pieces.pass(piece) === pass ? at : 0);
      mode = modeAfter(listing, mode, at);
    }
    return summary;
  }

  /** Counts a write only if every path makes it. With no lane active, the sequence would have written no VGPR either. */
  #summarisePaths({ pass, agprBase }: Sequence, site: BranchingSite, old: Summary, whole: Summary): Summary {
    const { listing, listing: { pieces, encodingAt, isa, rules } } = this.graph;
    const { start, end, branches } = site;
    const summary = { ...emptySummary(), reachesAllLanes: whole.reachesAllLanes };
    const masked = old.reachesAllLanes || whole.reachesAllLanes ? [] : [...old.written].filter((n) => n >= FIRST_VGPR);
    const before = new Map([[start, new Set<number>()]]);
    const pending = [{ at: start, mode: this.graph.modeAt(start) }];
    for (const { at, mode } of pending) {
      const arrive = (to: number, written: Set<number>): void => {
        const known = before.get(to);
        if (known?.isSubsetOf(written)) return;
        before.set(to, known?.intersection(written) ?? written);
        if (to !== end) pending.push({ at: to, mode: modeAfter(listing, mode, at) });
      };
      const written = new Set(before.get(at));
      const place = pieces.pass(pieces.find(at)) === pass ? at : 0;
      this.#add({ ...summary, written }, encodingAt[at], mode, agprBase, place);
      if (isa.flow[listing.id(at)] !== Flow.Branch && isa.flow[listing.id(at)] !== Flow.End) {
        arrive(listing.next(at), written);
      }
      const branch = branches.get(at);
      if (branch === undefined || branch.source === site.source) continue;
      arrive(
        branch.source === 0 ? branch.to : end,
        rules.skipsIdleWave(listing.id(at)) ? written.union(new Set(masked)) : written,
      );
    }
    return { ...summary, written: before.get(end) ?? whole.written };
  }

  #add(summary: Summary, encoding: number, mode: number, agprBase: number, at: number): void {
    const { table, isa, encodings } = this.graph.listing;
    const { written, killed, inputs } = summary;
    const operands = this.#operands;
    operands.load(table, encoding, mode, agprBase);
    const writes = operands.writes.subarray(0, operands.writeCount);
    const reads = [...operands.reads.subarray(0, operands.readCount)];
    // The tables call a merge into part of a VGPR a read of it.
    writes.forEach((register, index) => {
      const merge = register >= FIRST_VGPR && operands.isPartial[index] ? reads.indexOf(register) : -1;
      if (merge >= 0) reads.splice(merge, 1);
    });
    for (const register of reads) if (!written.has(register) && !inputs.get(register)) inputs.set(register, at);
    writes.forEach((register, index) => {
      if (!operands.isPartial[index] && !inputs.has(register)) killed.add(register);
      written.add(register);
    });
    const id = table.ids[encoding];
    summary.reachesAllLanes ||= (encodings.facts[encoding] & Fact.WritesExec) !== 0 ||
      isa.roles[id] === Role.WriteLane || (isa.traits[id] & Trait.Matrix) !== 0;
  }
}

function emptySummary(): Summary {
  return { written: new Set(), killed: new Set(), inputs: new Map(), reachesAllLanes: false };
}
