/**
 * The effect of one instruction on values made from the PC: copies, additions of constants, trips through VGPR lanes,
 * and the uses that end them.
 *
 * @module
 */

import type { EncodingTable } from "../isa/encodings.ts";
import { findOperand, operandCode, operandOf } from "../isa/fields.ts";
import { BANK_SIZE, BankSlot, INLINE_ZERO, NO_REGISTER, SCC, VGPR_LIMIT } from "../isa/registers.ts";
import { opcodesWith, Role } from "../isa/roles.ts";
import { integerOperand } from "../isa/scalar_operands.ts";
import {
  Access,
  effectAccess,
  effectCount,
  effectFirst,
  effectSlot,
  Flow,
  type Isa,
  ScalarEffect,
  Trait,
} from "../isa/types.ts";
import { cached, entryOf } from "../support/cached.ts";
import {
  addInput,
  type Half,
  type Holdings,
  isTraced,
  lanePlace,
  type Mixed,
  type Parked,
  type Traced,
  type Value,
} from "./pc_values.ts";
import { hasRegister, registersOf } from "./scalar_set.ts";

/**
 * `escape`: copied somewhere that we do not follow. `passed`: still in a register at a call or indirect jump. `load`: the
 * address of a memory access. `arithmetic`: changed by an amount that we do not know.
 */
export type UseKind = "jump" | "call" | "load" | "prefetch" | "escape" | "passed" | "arithmetic";

export interface Use {
  readonly kind: UseKind;
  /** The instruction. */
  readonly word: number;
  readonly value: Traced;
  /** Whether the register pair holds exactly this address on every path. */
  readonly isExact: boolean;
}

const VECTOR_TRAITS = Trait.Valu | Trait.Vmem | Trait.Lds;
/** Holds what vector arithmetic may have made of an address in the code. A read of the first lane may bring it back. */
const ANY_VGPR = lanePlace(VGPR_LIMIT, 0);
/** No image is this large, and sums of less stay exact. */
const MAX_ADDEND = 2 ** 44;
const SIGNED_COMPARISONS: Readonly<Record<number, (a: number, b: number) => boolean>> = {
  [Role.CompareGreaterOrEqual]: (a, b) => a >= b,
  [Role.CompareGreater]: (a, b) => a > b,
  [Role.CompareLessOrEqual]: (a, b) => a <= b,
  [Role.CompareLess]: (a, b) => a < b,
};

const ALWAYS_FOLLOWED: readonly number[] = [Role.GetPc, Role.ReadLane, Role.WriteLane, Role.ReadFirstLane];

/** What the code around an instruction makes of its vector operands. It is asked only once a value is at stake. */
export interface VectorContext {
  /** The first register of an effect of the instruction at a word; undefined if that is not certain. */
  registerOf(effect: number, word: number): number | undefined;
  mayBeSkipped(word: number): boolean;
}

/** Whether it may read any VGPR, or lets later instructions do so. */
function indexesVgprs({ traits, roles }: Isa, id: number): boolean {
  return (traits[id] & Trait.IndexedVgpr) !== 0 || roles[id] === Role.GprIndexOn;
}

/** By id, 1 if an instruction matters only through the registers that its effects list. */
const plainOpcodes = cached((isa: Isa) => {
  const { flow, traits } = isa;
  const isPlain = opcodesWith(isa, [...ALWAYS_FOLLOWED, Role.GprIndexOn]);
  for (let id = 0; id < isPlain.length; id++) {
    isPlain[id] = isPlain[id] === 0 && flow[id] === Flow.Next && (traits[id] & Trait.IndexedVgpr) === 0 ? 1 : 0;
  }
  return isPlain;
});

/** Whether an operand covers a VGPR, if it is in that one's bank. An AGPR may be any. */
function mayCover(effect: number, vgpr: number): boolean {
  return effectSlot(effect) === BankSlot.Accumulator ||
    (vgpr - effectFirst(effect) & BANK_SIZE - 1) < effectCount(effect);
}

export class PcTracer {
  /** The uses by each instruction. A later visit replaces an earlier one, whose values it includes. */
  readonly uses = new Map<number, Use[]>();
  /** The instructions that add to a PC value. */
  readonly additions = new Set<number>();
  /** By those of them that change the low half: its value before, and after. */
  readonly sums = new Map<number, { readonly from: Half; readonly delta: number }>();
  readonly #computed = new Map<number, Mixed>();
  readonly #passedAt = new Map<Parked, number>();
  readonly isa: Isa;
  readonly #isPlain: Uint8Array;
  #held!: Holdings;
  #encoding = 0;
  #id = 0;
  #at = 0;

  constructor(
    readonly table: EncodingTable,
    readonly words: Uint32Array,
    readonly vectors: VectorContext,
    readonly pointsAtCode: (half: Half) => boolean = () => false,
  ) {
    this.isa = table.isa;
    this.#isPlain = plainOpcodes(table.isa);
  }

  /** The first of some instructions for which `step` may do anything, or `end`. For most it does nothing. */
  nextThatMatters(held: Holdings, encodings: Uint32Array, index: number, end: number): number {
    const { ids, scalarStarts, scalarSets, vectorStarts, vectorEffects } = this.table;
    const isPlain = this.#isPlain;
    const { parkedVgprs } = held;
    for (let harmless = 0; index < end; index++) {
      const encoding = encodings[index];
      if (isPlain[ids[encoding]] === 0) return index;
      const sets = scalarStarts[encoding];
      if (sets !== harmless) {
        if (held.meets(scalarSets, sets + ScalarEffect.Reads) || held.meets(scalarSets, sets + ScalarEffect.Writes)) {
          return index;
        }
        harmless = sets;
      }
      for (let m = 0; m < parkedVgprs.length; m++) {
        for (let n = vectorStarts[encoding]; n < vectorStarts[encoding + 1]; n++) {
          if (mayCover(vectorEffects[n], parkedVgprs[m])) return index;
        }
      }
    }
    return end;
  }

  step(held: Holdings, encoding: number, at: number, notesConstants: boolean): void {
    const { ids, scalarStarts, scalarSets } = this.table;
    const id = ids[encoding];
    const role = this.isa.roles[id];
    if (held.isEmpty && role !== Role.GetPc && !notesConstants) return;
    const readsHeld = held.meets(scalarSets, scalarStarts[encoding] + ScalarEffect.Reads);
    this.#held = held;
    this.#encoding = encoding;
    this.#id = id;
    this.#at = at;
    if (readsHeld || notesConstants || this.#isPlain[id] === 0) {
      this.uses.delete(at);
      this.sums.delete(at);
      if (this.#follow(role)) return;
    }
    if (held.parked.size > 0 && this.isa.traits[id] & VECTOR_TRAITS) this.#noteVectorAccess();
    const result = readsHeld ? this.#noteOpaqueReads() : undefined;
    if (result !== undefined || held.meets(scalarSets, scalarStarts[encoding] + ScalarEffect.Writes)) {
      this.#overwrite(result);
    }
  }

  /** Handles the instructions whose meaning we know. False leaves the instruction to the general rules. */
  #follow(role: number): boolean {
    const flow = this.isa.flow[this.#id];
    if (flow === Flow.IndirectJump) return this.#transfer("jump");
    if (flow === Flow.IndirectCall || flow === Flow.Call) {
      return this.#transfer(flow === Flow.Call ? undefined : "call");
    }
    switch (role) {
      case Role.GetPc:
        return this.#writePair({ kind: "low", source: this.#at, delta: 0 });
      case Role.Move32:
        return this.#write(0, this.#operand("src0"));
      case Role.Move64:
        return this.#movePair();
      case Role.Add64:
        return this.#addWide("src0", "src1", 1) || this.#addWide("src1", "src0", 1);
      case Role.Subtract64:
        return this.#addWide("src0", "src1", -1);
      case Role.AddLow:
        return this.#addLow("src0", "src1", 1) || this.#addLow("src1", "src0", 1) || this.#addConstants();
      case Role.SubtractLow:
        return this.#addLow("src0", "src1", -1);
      case Role.AddHigh:
        return this.#addHigh("src0", "src1", 1) || this.#addHigh("src1", "src0", 1);
      case Role.SubtractHigh:
        return this.#addHigh("src0", "src1", -1);
      case Role.AddSigned:
        return this.#addConstants();
      case Role.Absolute:
        return this.#writeConstant(Math.abs(this.#signed("src0")));
      case Role.SignExtend:
        return this.#operand("src0")?.kind === "high" && this.#write(0, this.#operand("src0"));
      case Role.WriteLane:
        return this.#toLane();
      case Role.ReadLane:
        return this.#fromLane();
      case Role.ReadFirstLane:
        return this.#fromAnyVgpr();
      case Role.PrefetchCode:
        return this.#usePair("prefetch", this.#scalar("sbase"));
      default:
        return role in SIGNED_COMPARISONS && this.#compare(SIGNED_COMPARISONS[role]);
    }
  }

  #code(name: string): number {
    return operandCode(operandOf(this.isa.opcode(this.#id), name), this.words, this.#at);
  }

  #scalar(name: string): number {
    return this.isa.registers.scalarOf(this.#code(name));
  }

  /** Where one of the instruction's `ScalarEffect` sets starts in the table. */
  #set(set: number): number {
    return this.table.scalarStarts[this.#encoding] + set;
  }

  #operand(name: string): Value | undefined {
    const code = this.#code(name);
    if (this.isa.registers.isNull(code)) return { kind: "constant", value: 0 };
    if (code < INLINE_ZERO) return this.#held.values.get(this.#scalar(name));
    const value = integerOperand(code, this.words, this.#at);
    return value === undefined ? undefined : { kind: "constant", value: value >>> 0 };
  }

  /** NaN unless the operand is a constant. */
  #signed(name: string): number {
    const value = this.#operand(name);
    return value?.kind === "constant" ? value.value | 0 : NaN;
  }

  #wideConstant(name: string): number | undefined {
    const code = this.#code(name);
    const register = this.#scalar(name);
    if (register === NO_REGISTER) {
      return this.isa.registers.isNull(code) ? 0 : integerOperand(code, this.words, this.#at);
    }
    const low = this.#held.values.get(register);
    const high = this.#held.values.get(register + 1);
    return low?.kind === "constant" && high?.kind === "constant" ? (high.value | 0) * 2 ** 32 + low.value : undefined;
  }

  /** The address in the pair at `register`, as its high half, if both halves agree. */
  #address(register: number): Half | undefined {
    const low = this.#held.values.get(register);
    const high = this.#held.values.get(register + 1);
    if (register === NO_REGISTER || low?.kind !== "low" || high?.kind !== "high") return undefined;
    return low.source === high.source && (low.delta | 0) === (high.delta | 0) ? high : undefined;
  }

  #write(offset: number, value: Value | undefined): boolean {
    const register = this.#scalar("sdst");
    if (register !== NO_REGISTER) this.#held.set(register + offset, value);
    return true;
  }

  #writeScalar(name: string, value: Value | undefined): void {
    if (this.#scalar(name) !== NO_REGISTER) this.#held.set(this.#scalar(name), value);
  }

  #writePair({ source, delta }: Half): boolean {
    this.#write(0, { kind: "low", source, delta: delta | 0 });
    return this.#write(1, { kind: "high", source, delta });
  }

  #writeConstant(value: number): boolean {
    if (Number.isNaN(value)) return false;
    this.#held.set(SCC, undefined);
    return this.#write(0, { kind: "constant", value: value >>> 0 });
  }

  #movePair(): boolean {
    const register = this.#scalar("src0");
    const constant = this.#wideConstant("src0");
    if (constant !== undefined && Number.isSafeInteger(constant)) {
      this.#write(0, { kind: "constant", value: constant >>> 0 });
      return this.#write(1, { kind: "constant", value: Math.floor(constant / 2 ** 32) >>> 0 });
    }
    if (register === NO_REGISTER) return false;
    const high = this.#held.values.get(register + 1);
    this.#write(0, this.#held.values.get(register));
    return this.#write(1, high);
  }

  #addWide(base: string, addend: string, sign: number): boolean {
    const address = this.#address(this.#scalar(base));
    const amount = this.#wideConstant(addend);
    if (address === undefined || amount === undefined || Math.abs(amount) >= MAX_ADDEND) return false;
    this.additions.add(this.#at);
    this.sums.set(this.#at, { from: address, delta: address.delta + sign * amount });
    return this.#writePair({ ...address, delta: address.delta + sign * amount });
  }

  #addLow(base: string, addend: string, sign: number): boolean {
    const low = this.#operand(base);
    const amount = this.#operand(addend);
    if (low?.kind !== "low" || amount?.kind !== "constant") return false;
    this.additions.add(this.#at);
    this.sums.set(this.#at, { from: low, delta: low.delta + sign * amount.value | 0 });
    this.#held.set(SCC, { kind: "carry", from: low, addend: sign * amount.value, subtracts: sign < 0 });
    return this.#write(0, { ...low, delta: low.delta + sign * amount.value | 0 });
  }

  #addHigh(base: string, addend: string, sign: number): boolean {
    const high = this.#operand(base);
    const amount = this.#signed(addend);
    const carry = this.#held.values.get(SCC);
    if (high?.kind !== "high" || !(Math.abs(amount) * 2 ** 32 < MAX_ADDEND) || carry?.kind !== "carry") return false;
    const { from, subtracts } = carry;
    if (from.source !== high.source || from.delta !== (high.delta | 0) || subtracts !== sign < 0) return false;
    this.additions.add(this.#at);
    this.#held.set(SCC, undefined);
    return this.#write(0, { ...high, delta: high.delta + sign * amount * 2 ** 32 + carry.addend });
  }

  #addConstants(): boolean {
    return this.#writeConstant(this.#signed("src0") + this.#signed("src1"));
  }

  #compare(holds: (a: number, b: number) => boolean): boolean {
    const a = this.#signed("src0");
    const b = this.#signed("src1");
    if (Number.isNaN(a + b)) return false;
    this.#held.set(SCC, { kind: "constant", value: Number(holds(a, b)) });
    return true;
  }

  /** The lane that a lane instruction names, if its bank and number are known. */
  #lane(): number | undefined {
    const lane = integerOperand(this.#code("src1"), this.words, this.#at + 1);
    const { vectorStarts, vectorEffects } = this.table;
    const first = vectorStarts[this.#encoding];
    if (lane === undefined || first === vectorStarts[this.#encoding + 1]) return;
    const vgpr = this.vectors.registerOf(vectorEffects[first], this.#at);
    return vgpr === undefined ? undefined : lanePlace(vgpr, lane & this.isa.waveSize - 1);
  }

  #toLane(): boolean {
    const value = this.#held.values.get(this.#scalar("src0"));
    if (!isTraced(value) && this.#held.parked.size === 0) return true;
    const place = this.#lane();
    if (place === undefined) return false;
    this.#held.setLane(place, isTraced(value) ? value : undefined);
    return true;
  }

  #fromLane(): boolean {
    if (this.#held.parked.size === 0) return false;
    const place = this.#lane();
    if (place === undefined) {
      for (const { values } of this.#held.parked.values()) {
        for (const value of values.values()) this.#use("escape", value);
      }
      return false;
    }
    const value = this.#held.inLane(place);
    const isCertain = value === undefined || this.#held.isExposed(place);
    this.#writeScalar("vdst", isCertain ? value : this.#mixedResult(false, [value]));
    return true;
  }

  #fromAnyVgpr(): boolean {
    const value = this.#held.inLane(ANY_VGPR);
    if (value === undefined) return false;
    this.#noteVectorAccess();
    this.#writeScalar("vdst", value);
    return true;
  }

  #transfer(kind: "jump" | "call" | undefined): boolean {
    if (kind !== undefined) this.#usePair(kind, this.#scalar("src0"));
    if (kind !== "jump") {
      this.#write(0, undefined);
      this.#write(1, undefined);
    }
    return true;
  }

  /** Records that everything held goes along with a call or an indirect jump. */
  passAll(held: Holdings, word: number, isCall: boolean): void {
    this.#at = word;
    for (const value of held.values.values()) this.#use("passed", value);
    for (const lanes of held.parked.values()) {
      // A function may park thousands of addresses and make thousands of calls. One call speaks for all.
      if (isCall && entryOf(this.#passedAt, lanes, () => word) !== word) continue;
      for (const value of lanes.values.values()) this.#use("passed", value);
    }
  }

  #usePair(kind: UseKind, register: number): boolean {
    const address = this.#address(register);
    if (address !== undefined) {
      this.#use(kind, address, true);
    } else if (register !== NO_REGISTER) {
      const halves = [this.#held.values.get(register), this.#held.values.get(register + 1)];
      // With one half from somewhere that we did not follow, a jump may go anywhere.
      const isComputed = (kind === "jump" || kind === "call") && isTraced(halves[0]) !== isTraced(halves[1]);
      for (const half of halves) {
        this.#use(kind, isComputed && isTraced(half) ? { kind: "mixed", isComputed, inputs: [half] } : half);
      }
    }
    return true;
  }

  #use(kind: UseKind, value: Value | undefined, isExact: boolean = false): void {
    if (!isTraced(value)) return;
    const use = { kind, word: this.#at, value, isExact };
    const uses = this.uses.get(this.#at);
    if (uses === undefined) this.uses.set(this.#at, [use]);
    else uses.push(use);
  }

  /** Records the reads of an instruction that we do not follow, and gives what its scalar results may be. */
  #noteOpaqueReads(): Mixed | undefined {
    const opcode = this.isa.opcode(this.#id);
    let registers = registersOf(this.table.scalarSets, this.#set(ScalarEffect.Reads)).filter((r) =>
      isTraced(this.#held.values.get(r))
    );
    if (registers.length === 0) return undefined;
    if (opcode.traits & (Trait.Smem | Trait.Vmem | Trait.Tensor)) {
      const address = findOperand(opcode, "sbase") ?? findOperand(opcode, "saddr");
      const base = address && this.#scalar(address.name);
      if (base !== undefined && registers.includes(base)) {
        this.#usePair("load", base);
        registers = registers.filter((register) => register !== base && register !== base + 1);
      }
      for (const register of registers) this.#use("load", this.#held.values.get(register));
      return undefined;
    }
    const values = registers.map((register) => this.#held.values.get(register)!);
    const isCopy = (opcode.traits & Trait.NoArithmetic) !== 0;
    for (const value of values) this.#use(isCopy ? "escape" : "arithmetic", value);
    if (opcode.traits & Trait.Salu) return this.#mixedResult(!isCopy, values);
    const bases = values.filter((value) =>
      value.kind === "low" && (isCopy ? value.delta === 0 : this.pointsAtCode(value))
    );
    if (bases.length > 0) {
      this.#held.setLane(ANY_VGPR, this.#mixedResult(true, [...bases, this.#held.inLane(ANY_VGPR)]), false);
    }
    return undefined;
  }

  #mixedResult(isComputed: boolean, inputs: readonly (Value | undefined)[]): Mixed {
    let mixed = this.#computed.get(this.#at);
    if (mixed === undefined) this.#computed.set(this.#at, mixed = { kind: "mixed", isComputed, inputs: [] });
    for (const input of inputs) addInput(mixed, input);
    return mixed;
  }

  #overwrite(result: Mixed | undefined): void {
    const held = this.#held;
    for (const register of registersOf(this.table.scalarSets, this.#set(ScalarEffect.Writes))) {
      const old = held.values.get(register);
      const maySurvive = isTraced(old) &&
        (!hasRegister(this.table.scalarSets, register, this.#set(ScalarEffect.Kills)) ||
          this.vectors.mayBeSkipped(this.#at));
      if (register === SCC) held.set(SCC, undefined);
      else held.set(register, maySurvive ? this.#mixedResult(false, [old]) : result);
    }
  }

  #noteVectorAccess(): void {
    const held = this.#held;
    const { vectorStarts, vectorEffects } = this.table;
    const readsAny = indexesVgprs(this.isa, this.#id);
    for (const [vgpr, { values, exposed }] of held.parked) {
      if (exposed.length === 0) continue;
      let access = readsAny ? Access.Read : 0;
      for (let n = vectorStarts[this.#encoding]; n < vectorStarts[this.#encoding + 1]; n++) {
        const effect = vectorEffects[n];
        if (!mayCover(effect, vgpr)) continue;
        const first = this.vectors.registerOf(effect, this.#at);
        if (first === undefined) access |= effectAccess(effect) & Access.Read;
        else if (vgpr >= first && vgpr < first + effectCount(effect)) access |= effectAccess(effect);
      }
      for (const place of access & Access.Read ? exposed : []) this.#use("escape", values.get(place));
      // An inactive lane keeps its value, so a lane read may still find it.
      if ((access & (Access.Write | Access.Partial)) === Access.Write) held.cover(vgpr);
    }
  }
}
