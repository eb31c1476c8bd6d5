/**
 * What the checks ask about each distinct encoding, beyond what the instruction set's table says.
 *
 * @module
 */

import { encodingsOf, type EncodingTable } from "../../isa/encodings.ts";
import { EXEC_HI, EXEC_LO } from "../../isa/registers.ts";
import { Role } from "../../isa/roles.ts";
import { Flow, ScalarEffect, Trait } from "../../isa/types.ts";
import { withRoom } from "../../support/arrays.ts";
import { InternalError } from "../../support/errors.ts";
import { execHalves, includes } from "./operands.ts";
import type { Rules } from "./rules.ts";

/** Facts about an encoding, as bits. */
export const Fact = {
  /** Control may not go on to the next instruction. */
  Transfers: 1,
  /** It reads the PC, or prefetches code. */
  UsesCodeAddress: 2,
  SetsBanks: 4,
  /** It changes nothing but time. */
  OnlyTakesTime: 8,
  Matrix: 16,
  Clause: 32,
  MayTriggerErratum: 64,
  /** It may change which lanes are active. */
  WritesExec: 128,
  ReleasesVgprs: 256,
  /** With some literal, it reads or writes a `VectorMode`. */
  MayAccessModes: 512,
  /** Its instructions may differ in a literal. */
  HasLiteral: 1024,
  /** Set for every encoding that the verifier has met. */
  Described: 2048,
} as const;

/** By `Role`, 1 for each of these. */
export function roleSet(...roles: readonly Role[]): Uint8Array {
  const set = new Uint8Array(256);
  for (const role of roles) set[role] = 1;
  return set;
}

export const PREFETCHES = roleSet(Role.PrefetchCode, Role.PrefetchCodeHere, Role.PrefetchDataHere, Role.PrefetchData);

const TIME_ONLY = roleSet(
  Role.Nop,
  Role.VectorNop,
  Role.Delay,
  Role.WaitAlu,
  Role.WaitIdle,
  Role.WaitScalarMemory,
  Role.WaitReplay,
  Role.WaitLoad,
  Role.WaitLds,
  Role.WaitLoadAndLds,
  Role.WaitOther,
);
/** The ways of reading the PC that the walk follows. */
const PC_FLOWS: readonly number[] = [
  Flow.Branch,
  Flow.ConditionalBranch,
  Flow.Call,
  Flow.IndirectCall,
  Flow.RelativeJump,
  // The walk rejects this one.
  Flow.Leave,
];
const PC_ROLES = roleSet(Role.GetPc, Role.PrefetchCodeHere, Role.PrefetchDataHere);

/** As in `EncodingTable`, a loop that calls `find` must not hold on to the columns. */
export class Encodings {
  /** By encoding, its `Fact`s and its `Drain`s. */
  facts: Uint16Array = Uint16Array.of(Fact.Described);
  drains: Uint8Array = new Uint8Array(1);
  /** By encoding, the last list of distinct encodings that took it. `newList` numbers those. */
  lastLists: Uint32Array = new Uint32Array(1);
  #lists = 0;

  /** @throws {InternalError} If an opcode reads the PC in a way that the walk does not know. */
  constructor(readonly rules: Rules, readonly table: EncodingTable) {
    const { isa } = rules;
    const { traits, flow, roles } = isa;
    for (let id = 1; id < isa.opcodeCount; id++) {
      if (!(traits[id] & Trait.ReadsPc) || PC_FLOWS.includes(flow[id]) || PC_ROLES[roles[id]]) continue;
      throw new InternalError(`The verifier has no rule for ${isa.name(id)} of ${isa.processor}`);
    }
  }

  find(words: Uint32Array, at: number, end: number): number {
    const encoding = this.table.find(words, at, end);
    if (encoding >= this.facts.length || this.facts[encoding] === 0) this.#describe(encoding, words, at);
    return encoding;
  }

  newList(): number {
    return ++this.#lists;
  }

  /** Whether one of the `ScalarEffect` sets of an encoding holds `register`. */
  has(encoding: number, set: number, register: number): boolean {
    return includes(this.table.scalarSets, this.table.scalarStarts[encoding] + set, register);
  }

  #describe(encoding: number, words: Uint32Array, at: number): void {
    const { rules } = this;
    const { isa } = rules;
    const id = this.table.ids[encoding];
    const role = isa.roles[id];
    const traits = isa.traits[id];
    if (encoding >= this.facts.length) this.#grow(encoding + 1);
    const writesExec = this.has(encoding, ScalarEffect.Writes, EXEC_LO) ||
      (execHalves(isa) === 2 && this.has(encoding, ScalarEffect.Writes, EXEC_HI));
    this.drains[encoding] = rules.drainsOf(role, words[at]);
    this.facts[encoding] = Fact.Described | (isa.flow[id] !== Flow.Next ? Fact.Transfers : 0) |
      (traits & Trait.ReadsPc || role === Role.PrefetchCode ? Fact.UsesCodeAddress : 0) |
      (rules.banks?.areSetBy(role, words[at]) ? Fact.SetsBanks : 0) |
      (TIME_ONLY[role] ? Fact.OnlyTakesTime : 0) |
      (traits & Trait.Matrix ? Fact.Matrix : 0) |
      (rules.releasesVgprs(role, words[at]) ? Fact.ReleasesVgprs : 0) |
      (rules.modeAccess?.(role, words, at) ? Fact.MayAccessModes : 0) |
      (this.table.lengths[encoding] > isa.opcode(id).words ? Fact.HasLiteral : 0) |
      (role === Role.Clause ? Fact.Clause : 0) |
      (rules.mayTriggerErratum?.(id, words, at) ? Fact.MayTriggerErratum : 0) |
      (writesExec || traits & Trait.WritesExec ? Fact.WritesExec : 0);
  }

  #grow(length: number): void {
    this.facts = withRoom(this.facts, length);
    this.drains = withRoom(this.drains, length);
    this.lastLists = withRoom(this.lastLists, length);
  }
}

const described = new WeakMap<EncodingTable, Encodings>();

/** The objects of a run share these. There must be one `Rules` for each instruction set. */
export function encodingsFor(rules: Rules): Encodings {
  const table = encodingsOf(rules.isa);
  if (!described.has(table)) described.set(table, new Encodings(rules, table));
  return described.get(table)!;
}
