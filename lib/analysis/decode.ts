/**
 * From an object to its decoded program. Decoding finds get-pcs, tracing them finds more entry points and edges, and
 * those find more code, so the steps repeat until nothing is new. Compiled code needs one round.
 *
 * It starts from kernel descriptors, function symbols, relocations that point at code, and tables of offsets to
 * functions. A function is the blocks that branches connect.
 *
 * @module
 */

import { encodingsOf } from "../isa/encodings.ts";
import { Role } from "../isa/roles.ts";
import { Flow, type Isa } from "../isa/types.ts";
import { provenanceOf } from "../object/provenance.ts";
import type { CodeObject, Kernel } from "../object/types.ts";
import type { Target } from "../target/target.ts";
import { targetFor } from "../target/targets.ts";
import { traceAddressUses } from "./address_uses.ts";
import { Calls } from "./calls.ts";
import { CodeSpace } from "./code_space.ts";
import { BlockFlag, NEVER_RUNS, sourceGraph } from "./graph.ts";
import { localTargets, traceJumpTargets } from "./jump_targets.ts";
import { offsetTableTargets } from "./offset_tables.ts";
import { lookAhead, type PcFlow, pcResult, pointersAhead, tracePcValues } from "./pc_flow.ts";
import { Program } from "./program.ts";
import { Reach, type Stop } from "./reach.ts";
import { classifyReferences, type Reference } from "./references.ts";
import { isInTrampoline } from "./trampolines.ts";

export interface DecodedObject {
  readonly program: Program;
  /** Where decoding stopped. Unless this is empty, the program is incomplete and must not be rewritten. */
  readonly stops: readonly Stop[];
  /** One per get-pc, in address order. */
  readonly references: readonly Reference[];
  /** The instructions that add to a get-pc's result. */
  readonly additions: ReadonlySet<number>;
  /** The prefetches at an offset from their own address. */
  readonly relativePrefetches: readonly number[];
  /** Words of code sections that hold data. */
  readonly dataWords: readonly number[];
  /**
   * If the target of some jump is computed, an instruction that has a part in that. Every instruction is then an entry,
   * except in the trampolines of earlier rewrites.
   */
  readonly computedTarget: number | undefined;
  /** Loads and stores that use an address of code in a way that is right only if all code stays where it is. */
  readonly anchors: readonly number[];
  /** Those of them that use a return address. */
  readonly linkAnchors: readonly number[];
  /** Words of code sections that loads are known to read, instructions too. */
  readonly readWords: readonly number[];
  /** Functions that a table names by an offset, which nothing would correct if they moved. */
  readonly tableTargets: readonly number[];
  /** Addresses of code that are made from the PC, and stored outside the stack frame. */
  readonly storedPointers: readonly number[];
  readonly calls: Calls;
}

/** Nearly every object is done in so many rounds, and need not pay for a second look at each get-pc. */
const ROUNDS_BEFORE_CHAINS = 3;

/** @throws {InputError} If there is no target for the object. */
export function decodeObject(object: CodeObject, target: Target = targetFor(object)): DecodedObject {
  return new Decoder(object, target).decode();
}

class Decoder {
  readonly #space: CodeSpace;
  readonly #reach: Reach;
  readonly #kernels = new Map<number, Kernel[]>();
  readonly #secondEntries = new Map<number, number>();
  readonly #callable = new Set<number>();
  readonly #jumps = new Map<number, number>();
  /** Jumps once taken for long branches and then disproved. Never resolving them again makes the rounds end. */
  readonly #disproved = new Set<number>();
  readonly #sources: number[] = [];
  readonly #relativePrefetches: number[] = [];
  /** By its first word, each one's size in words. */
  readonly #dataSymbols = new Map<number, number>();
  readonly #functionStarts: number[] = [];
  readonly #anchors = new Set<number>();
  readonly #linkAnchors = new Set<number>();
  readonly #readWords = new Set<number>();
  readonly #storedPointers = new Set<number>();
  #computedTarget: number | undefined;
  #seenPcReaders = 0;
  #seenSources = 0;

  readonly isa: Isa;

  constructor(readonly object: CodeObject, readonly target: Target) {
    this.isa = target.isa;
    this.#space = new CodeSpace(object);
    const ends = object.symbols.filter(({ kind, size }) => kind === "function" && size > 0)
      .map(({ address, size }) => this.#space.wordAt(address + size - 4) + 1);
    this.#reach = new Reach(encodingsOf(target.isa), this.#space, new Set(ends), target.emit);
  }

  decode(): DecodedObject {
    this.#enterAtSymbols();
    const { object, target, isa } = this;
    const { table } = this.#reach;
    const space = this.#space;
    const relocated = object.relocations.map(({ target }) => space.wordAt(target ?? -1)).filter((word) => word >= 0);
    for (let round = 0;; round++) {
      this.#followNewPcReaders();
      if (round >= ROUNDS_BEFORE_CHAINS) this.#followPointerChains();
      const arrays = this.#reach.instructions();
      const facts = {
        kernels: this.#kernels,
        secondEntries: this.#secondEntries,
        callable: this.#callable,
        named: this.#functionStarts,
        jumps: this.#jumps,
      };
      const program = new Program(
        { target, isa, table, object, space, graph: sourceGraph(this.#reach, arrays, facts) },
        arrays,
      );
      const flow = tracePcValues(program, this.#sources);
      const jumpsChanged = this.#adoptJumps(flow.jumps);

      let callsIndirectly: boolean | undefined;
      const isCode = (word: number): boolean =>
        !this.#dataSymbols.has(word) &&
        (this.#reach.looksLikeCode(word) || (callsIndirectly ??= hasUnresolvedCall(program, flow)));
      const { references, entries, dataWords } = classifyReferences(
        this.#reach,
        { ...flow, jumps: this.#jumps },
        isCode,
      );
      const callableBefore = this.#callable.size;
      for (const word of [...entries, ...relocated.filter(isCode)]) this.#enter(word);
      const tableTargets = this.#findTableTargets(program, references);
      for (const word of tableTargets) this.#enter(word);
      if (jumpsChanged || this.#callable.size > callableBefore) continue;
      const calls = new Calls(program, references, (block) => localTargets(program, block, flow.formed));
      this.#followAddresses(program, calls, references, flow);
      if (this.#computedTarget !== undefined) this.#enterEverywhere();
      if (this.#callable.size > callableBefore) continue;
      const inner = object.relocations.map(({ target = -1 }) => this.#wordInside(target)).filter((word) => word >= 0);
      const misaimed = inner.filter((word) => this.#reach.isCode(word))
        .map((word): Stop => ({ word: program.at[program.indexAtOrBefore(word)], cause: "pointed-into" }));
      const decoded = {
        program,
        stops: [...this.#reach.stops, ...misaimed],
        references,
        additions: flow.additions,
        relativePrefetches: this.#relativePrefetches,
        dataWords: [
          ...dataWords,
          ...this.#dataSymbols.keys(),
          ...inner,
          ...this.#readWords,
        ],
        computedTarget: this.#computedTarget,
        anchors: [...this.#anchors],
        linkAnchors: [...this.#linkAnchors],
        readWords: [...this.#readWords],
        tableTargets,
        storedPointers: [...this.#storedPointers],
        calls,
      };
      this.#reach.release();
      return decoded;
    }
  }

  /** The word that holds an address in a code section, unless an instruction starts at that address; else -1. */
  #wordInside(address: number): number {
    const word = this.#space.wordAt(address - (address & 3));
    return word >= 0 && address % 4 === 0 && this.#reach.startsInstruction(word) ? -1 : word;
  }

  #enterAtSymbols(): void {
    for (const kernel of this.object.kernels) {
      const word = this.#space.wordAt(kernel.entry);
      this.#kernels.set(word, [...this.#kernels.get(word) ?? [], kernel]);
      this.#functionStarts.push(word);
      this.#reach.visit(word);
      const distance = this.target.secondEntry?.(kernel);
      if (distance === undefined) continue;
      const second = this.#space.wordAt(kernel.entry + distance);
      if (second < 0) this.#reach.stops.push({ word, cause: "target-outside-code" });
      else {
        this.#secondEntries.set(word, second);
        this.#reach.visit(second);
      }
    }
    for (const symbol of this.object.symbols) {
      const word = symbol.section === 0 ? -1 : this.#space.wordAt(symbol.address);
      if (word >= 0 && symbol.kind === "object") this.#dataSymbols.set(word, Math.ceil(symbol.size / 4));
      if (word < 0 || symbol.kind !== "function" || this.#kernels.has(word)) continue;
      this.#functionStarts.push(word);
      this.#enter(word);
    }
  }

  #enter(word: number): void {
    if (this.#callable.has(word)) return;
    this.#callable.add(word);
    this.#reach.visit(word);
  }

  #followNewPcReaders(): void {
    const { pcReaders } = this.#reach;
    while (this.#seenPcReaders < pcReaders.length) {
      const word = pcReaders[this.#seenPcReaders++];
      if (this.isa.roles[this.#reach.idAt(word)] !== Role.GetPc) {
        this.#relativePrefetches.push(word);
        continue;
      }
      this.#sources.push(word);
      const guess = lookAhead(this.#reach, word);
      if (guess?.isCall) {
        this.#enter(guess.target);
      } else if (guess !== undefined && !this.#disproved.has(guess.word)) {
        this.#jumps.set(guess.word, guess.target);
        this.#reach.visit(guess.target);
      }
    }
  }

  #followPointerChains(): void {
    const reach = this.#reach;
    while (this.#seenSources < this.#sources.length) {
      for (const word of pointersAhead(reach, this.#sources[this.#seenSources++])) {
        if (!reach.isCode(word) && !this.#dataSymbols.has(word) && reach.looksLikeCode(word)) this.#enter(word);
      }
      this.#followNewPcReaders();
    }
  }

  /** Brings the long branches in line with what tracing proved, and says whether the graph must be built again. */
  #adoptJumps(proved: ReadonlyMap<number, number>): boolean {
    let changed = false;
    for (const [word, target] of this.#jumps) {
      if (proved.get(word) === target) continue;
      this.#jumps.delete(word);
      this.#disproved.add(word);
      // It may still go there, and the code found there needs an entry.
      if (target !== NEVER_RUNS) this.#enter(target);
      changed = true;
    }
    for (const [word, target] of proved) {
      if (this.#jumps.has(word) || this.#disproved.has(word)) continue;
      this.#jumps.set(word, target);
      if (target !== NEVER_RUNS) this.#reach.visit(target);
      changed = true;
    }
    return changed;
  }

  /** Looks for addresses of code that are more than copied. What one round finds holds for all that follow. */
  #followAddresses(program: Program, calls: Calls, references: readonly Reference[], { formed }: PcFlow): void {
    // The searches start only from these.
    if (references.length + calls.calls.length + calls.unresolved.length === 0) return;
    const { anchors, linkAnchors, readWords, offsetStoredAt, lostAt, storedPointers } = traceAddressUses(
      program,
      calls,
      references,
      formed,
    );
    for (const word of anchors) this.#anchors.add(word);
    for (const word of linkAnchors) this.#linkAnchors.add(word);
    for (const word of readWords) this.#readWords.add(word);
    for (const address of storedPointers) this.#storedPointers.add(address);
    this.#computedTarget ??= references.flatMap(({ uses }) => uses).find(({ kind }) => kind === "computed")?.word;
    if (this.#computedTarget !== undefined) return;
    const { computedAt, areLoaded, useMemory } = traceJumpTargets(program, calls, formed);
    this.#computedTarget = computedAt ?? (areLoaded ? offsetStoredAt : undefined) ?? (useMemory ? lostAt : undefined);
  }

  #findTableTargets(program: Program, references: readonly Reference[]): number[] {
    const { graph, object } = program;
    if (!graph.flags.some((flags) => flags & (BlockFlag.Calls | BlockFlag.Returns))) return [];
    const addresses = new Set(object.relocations.flatMap(({ target }) => target ?? []));
    for (const { source, kind, uses } of references) {
      if (kind !== "code") { for (const { delta } of uses) addresses.add(pcResult(program, source) + delta); }
    }
    return offsetTableTargets(
      program,
      addresses,
      (word) => this.#reach.isCode(word) ? this.#callable.has(word) : this.#startsLostFunction(word),
    );
  }

  /** Whether code that nothing is seen to reach may start a function here. */
  #startsLostFunction(word: number): boolean {
    const reach = this.#reach;
    const isPadding = (at: number): boolean => this.target.emit.padding.includes(this.#space.words[at]);
    const followsGap = word === 0 || reach.isCode(word - 1) || isPadding(word - 1);
    return followsGap && !isPadding(word) && !this.#dataSymbols.has(word) && reach.looksLikeCode(word);
  }

  /** A computed jump may land on any instruction, also in code that nothing else reaches. */
  #enterEverywhere(): void {
    const reach = this.#reach;
    const provenance = provenanceOf(this.object);
    if (provenance === undefined) return this.#enterAll(() => true);
    const callableBefore = this.#callable.size;
    this.#enterAll((word) => !isInTrampoline(provenance, reach, word));
    // The provenance is no proof. Once all jumps are followed, a trampoline that none leads to is like any other code.
    if (this.#callable.size === callableBefore) this.#enterAll((word) => !reach.isCode(word));
  }

  #enterAll(isWanted: (word: number) => boolean): void {
    const reach = this.#reach;
    for (let word = 0; word < this.#space.sourceWords;) {
      const dataSize = reach.isCode(word) ? undefined : this.#dataSymbols.get(word);
      if (!dataSize && isWanted(word) && reach.looksLikeCode(word) && !this.#isFault(word)) this.#enter(word);
      word += dataSize || reach.lengthAt(word) || 1;
    }
  }

  #isFault(word: number): boolean {
    return this.#reach.startsInstruction(word) && this.isa.flow[this.#reach.idAt(word)] === Flow.Fault;
  }
}

function hasUnresolvedCall({ isa, ids, at, blockStarts }: Program, flow: PcFlow): boolean {
  const resolved = new Set([...flow.uses.values()].flat().filter((use) => use.isExact).map((use) => use.word));
  return blockStarts.subarray(1).some((end) =>
    isa.flow[ids[end - 1]] === Flow.IndirectCall && !resolved.has(at[end - 1])
  );
}
