/**
 * What the engine gives a pass for one function.
 *
 * @module
 */

import { agprBase } from "../analysis/agprs.ts";
import { bankOf } from "../analysis/banks.ts";
import { prologueBlocks } from "../analysis/entries.ts";
import type { CodeFunction } from "../analysis/graph.ts";
import { Instruction, type Loop, loopsOf } from "../analysis/instruction.ts";
import { scalarLiveness } from "../analysis/liveness.ts";
import { registersNamed } from "../analysis/operands.ts";
import { outstandingUses, waitsFor } from "../analysis/outstanding.ts";
import type { Program } from "../analysis/program.ts";
import { addRegisters, addSet, emptySet } from "../analysis/scalar_set.ts";
import { mayFollowTranscendental } from "../analysis/transcendentals.ts";
import { addNamedVgprs, vectorLiveness, VGPR_SET_WORDS, writesExec } from "../analysis/vector_liveness.ts";
import { assemble } from "../isa/assemble.ts";
import { encode } from "../isa/encode.ts";
import { BANK_SIZE, BankSlot, scalarName } from "../isa/registers.ts";
import { Role } from "../isa/roles.ts";
import { integerOperand } from "../isa/scalar_operands.ts";
import { type Code, ScalarEffect, Trait } from "../isa/types.ts";
import type { SgprPolicy } from "../layout/choices.ts";
import type { LentSgprs } from "../layout/sgpr_policy.ts";
import { STACK_POINTER } from "../layout/stack_frames.ts";
import { blocksCovering, EXPOSED, indexLimit, type LentVgprs, OWN_CALLERS_ADVICE } from "../layout/vgpr_policy.ts";
import type { Kernel } from "../object/types.ts";
import type { Additions, BufferShape, PassBuffer, Probe, Reserved } from "../passes/data.ts";
import type { Register } from "../passes/instruction.ts";
import {
  type Edit,
  type Loan,
  type Objection,
  type PassContext,
  type PassObject,
  refuseAs,
  type VgprOptions,
} from "../passes/pass.ts";
import { requireKnownBanks, vgprName } from "../passes/vgprs.ts";
import { cached } from "../support/cached.ts";
import { InputError } from "../support/errors.ts";
import { counted } from "../support/text.ts";
import { type Target, Wait } from "../target/target.ts";
import { accessesBuffer } from "./buffers.ts";
import { editFor, modeOfBank, pastOpening, probeFor } from "./probes.ts";
import type { ReservationRequest } from "./reservations.ts";
import type { Resources } from "./resources.ts";
import { instructionsMatching } from "./sites.ts";

/** Making typed arrays costs more than the rest of a loan, so these serve all requests. */
const spokenForSgprs = emptySet();
const liveSgprs = emptySet();
const ALL_VGPRS = new Int32Array(VGPR_SET_WORDS).fill(-1);

/** Whether the site gives up the wave's VGPRs, or is among the scalar instructions between that and the wave's end. */
function followsDeallocation(site: Instruction): boolean {
  for (let at: Instruction | undefined = site; at !== undefined && at.opcode.traits & Trait.Salu; at = at.previous) {
    if (site.program.target.releasesVgprs(at.role, at.word(0))) return true;
  }
  return false;
}

/** Whether some request for VGPRs may ask for none. Only the low nine bits count. */
const mayFreeAllVgprs = cached(({ ids, isa, at, space: { words } }: Program) =>
  ids.some((id, index) =>
    isa.roles[id] === Role.AllocateVgprs && !((integerOperand(words[at[index]] & 0xff, words, at[index]) ?? 0) & 0x1ff)
  )
);

/** When an edit holds its VGPRs: all through, or as a probe does, in their own bank and on one side of the site at a time. */
type Tenure = "across" | "before" | "each-side";

function spillObstacle({ role, program, index }: Instruction, tenure: Tenure, isOnStack: boolean): string | undefined {
  if (tenure === "across" && program.target.modes?.areSetBy(role, program.wordOf(index))) {
    return "nothing can be spilled across a change of banks";
  }
  if (!isOnStack) return undefined;
  const movesStack = program.hasScalar(index, ScalarEffect.Writes, STACK_POINTER);
  return movesStack ? "nothing can be spilled across a move of the stack pointer" : undefined;
}

function vgprLoan(
  site: Instruction,
  lent: Exclude<LentVgprs, { source: "none" }>,
  count: number,
  allLanes: boolean,
  helper: Loan | undefined,
  mode: number,
): Loan {
  const { first, source } = lent;
  const spill = source === "spill"
    ? { base: lent.isOnStack ? STACK_POINTER : undefined, offset: lent.offset, allLanes }
    : undefined;
  const parkedIn = source === "parked" ? lent.agpr : undefined;
  const { setup, cleanup } = site.program.target.emit.vgprLoan({
    first,
    count,
    isNamed: source !== "unnamed" && source !== "growth",
    mayFollowTranscendental: mayFollowTranscendental(site),
    spill,
    parkedIn,
    pair: helper?.first,
    mode,
  });
  return {
    kind: "loan",
    file: "vgpr",
    first,
    count,
    name: vgprName(first, count),
    source,
    setup: helper === undefined ? setup : [helper.setup, setup],
    cleanup,
    spillEnd: spill && spill.offset + 4 * count,
    parkedIn,
    helper,
  };
}

function sgprLoan({ first, count, source }: LentSgprs, setup: Code): Loan {
  return { kind: "loan", file: "sgpr", first, count, name: scalarName(first, count), source, setup, cleanup: [] };
}

function orElse({ errata }: Target): string {
  return errata === undefined ? "" : `, or for ${errata.stepping}`;
}

const objectOf = cached((program: Program): PassObject => ({
  processor: program.target.processor,
  waveSize: program.isa.waveSize,
  kernels: program.object.kernels,
  hasImports: program.object.relocations.some(({ target }) => target === undefined),
  accessesBuffer,
  find: (matches) => instructionsMatching(program, matches),
}));

const blockStartsOf = cached((program: Program) =>
  cached((functions: readonly CodeFunction[]) =>
    functions.flatMap(({ index }) =>
      program.graph.functions[index].blocks.map((block) => new Instruction(program, program.blockStarts[block], block))
    )
  )
);

/** The pass that a context serves, as the plan has it. */
export interface PassSetting {
  readonly name: string;
  policyAt(site: Instruction): SgprPolicy;
  runsAt(site: Instruction): boolean;
}

export class FunctionContext implements PassContext {
  readonly #program: Program;
  /** As the source has it. */
  readonly #code: CodeFunction;
  readonly #resources: Resources;
  readonly #pass: PassSetting;

  constructor(program: Program, code: CodeFunction, resources: Resources, pass: PassSetting) {
    this.#program = program;
    this.#code = program.source.graph.functions[code.index];
    this.#resources = resources;
    this.#pass = pass;
  }

  get object(): PassObject {
    return objectOf(this.#program);
  }

  kernelEntries(): { kernel: Kernel; entry: Instruction }[] {
    return this.#code.kernels.flatMap((kernel) =>
      prologueBlocks(this.#program, kernel).map((block) => ({ kernel, entry: this.#firstOf(block) }))
    );
  }

  blockStarts(): Instruction[] {
    return this.#program.graph.functions[this.#code.index].blocks.map((block) => this.#firstOf(block));
  }

  loops(): Loop[] {
    return loopsOf(this.#program, this.#program.graph.functions[this.#code.index]);
  }

  borrowSgprs(site: Instruction, count: number, held: readonly Loan[] = []): Loan | Objection {
    const program = this.#program;
    const policy = this.#pass.policyAt(site);
    const lent = this.#resources.sgprs.lend({
      owner: this.#code,
      origin: program.originOf(site.index),
      count,
      policy,
      held: this.#spokenFor(site, held),
      live: () => this.#lendsDead(site) ? scalarLiveness(program).before(site.index, liveSgprs) : liveSgprs.fill(-1),
      outstanding: () => outstandingUses(program).before(site.index),
    });
    if (lent !== undefined) {
      const setup = program.target.emit.wait(lent.waits);
      return this.#noted(sgprLoan(lent, setup));
    }
    const needs = `its replacement needs ${counted(count, "scratch SGPR")}`;
    if (this.isExposed(site) && policy !== "watermark-only") {
      const reason = `${needs}; too few are dead here, and ${EXPOSED} and need or lack the others`;
      return refuseAs(site, "no-scratch-sgpr", reason, OWN_CALLERS_ADVICE);
    }
    return policy === "watermark-only"
      ? refuseAs(
        site,
        "no-scratch-sgpr",
        `${needs}, and there is no room above the watermark`,
        "Use --sgpr-policy dead-pair.",
      )
      : refuseAs(
        site,
        "no-scratch-sgpr",
        `${needs}, and too few are dead here`,
        `Rebuild the kernel with fewer SGPRs${orElse(program.target)}.`,
      );
  }

  borrowVgprs(site: Instruction, count: number, options: VgprOptions = {}): Loan | Objection {
    this.#checkVgprRequest(count, options.bank);
    return requireKnownBanks(site) ?? this.#lendVgprs(site, count, options, "across");
  }

  buffer(name: string, shape: BufferShape): PassBuffer {
    return this.#resources.buffers.declare(name, shape ?? {});
  }

  probe(site: Instruction, probe: Probe): Edit | Objection {
    return editFor(site, probe, {
      borrowSgprs: (site, count, held) => this.borrowSgprs(site, count, held),
      seizeSgprs: (site, count, held) => this.#seizeSgprs(site, count, held),
      borrowVgprsInBank: (site, count, options, isBefore) => {
        this.#checkVgprRequest(count, options.bank);
        return this.#lendVgprs(site, count, options, isBefore ? "before" : "each-side");
      },
    }, this.#resources.buffers);
  }

  count(site: Instruction, additions: Additions): Edit | Objection {
    return this.probe(site, probeFor(site, additions));
  }

  pastOpening(blockStart: Instruction): Instruction {
    return pastOpening(blockStart);
  }

  runsAt(site: Instruction): boolean {
    return this.#pass.runsAt(site);
  }

  reserveSgprs(site: Instruction, name: string, count: number): Reserved | Objection {
    if (!Number.isInteger(count) || count < 1) throw new InputError(`A pass cannot reserve ${count} SGPRs`);
    return this.#reserve(site, { pass: this.#pass.name, name, file: "sgpr", count, bank: 0 });
  }

  reserveVgprs(site: Instruction, name: string, count: number, bank: number = 0): Reserved | Objection {
    this.#checkVgprRequest(count, bank);
    return this.#reserve(site, { pass: this.#pass.name, name, file: "vgpr", count, bank });
  }

  #reserve(site: Instruction, request: ReservationRequest): Reserved | Objection {
    const reserved = this.isExposed(site) ? EXPOSED : this.#resources.reservations.reserve(this.#code, request);
    if (typeof reserved === "string") {
      const reason = `the pass reserves registers, and ${reserved}`;
      return refuseAs(site, `no-scratch-${request.file}`, reason, "Keep the data in a buffer instead.");
    }
    if (request.file === "sgpr") this.#resources.coverSgprs(this.#code, reserved);
    else this.#resources.coverVgprs(this.#code, reserved);
    return reserved;
  }

  #noted(loan: Loan): Loan {
    this.#resources.reservations.noteLoan(this.#code, loan);
    return loan;
  }

  #seizeSgprs(site: Instruction, count: number, held: readonly Loan[]): Loan | undefined {
    const policy = this.#pass.policyAt(site);
    const origin = this.#program.originOf(site.index);
    const request = { owner: this.#code, origin, count, policy, held: this.#spokenFor(site, held) };
    const lent = this.#resources.sgprs.lend({ ...request, live: emptySet, outstanding: emptySet });
    return lent && this.#noted({ ...sgprLoan(lent, []), source: "parked" });
  }

  get #banks(): number[] {
    return Array.from({ length: this.#program.isa.registers.vgprCount / BANK_SIZE }, (_, bank) => bank);
  }

  #checkVgprRequest(count: number, bank: number | undefined): void {
    const banks = this.#banks;
    if (!Number.isInteger(count) || count < 1 || count > BANK_SIZE || !banks.includes(bank ?? 0)) {
      throw new InputError(
        `A pass may borrow 1 to ${BANK_SIZE} VGPRs in bank 0 to ${banks.length - 1}, not ${count} in ${bank ?? "any"}`,
      );
    }
  }

  #lendVgprs(
    site: Instruction,
    count: number,
    options: VgprOptions,
    tenure: Tenure,
  ): Loan | Objection {
    const { held = [], bank } = options;
    const banks = this.#banks;
    const last = tenure === "before" ? site.previous : site;
    if (last !== undefined && followsDeallocation(last)) {
      const reason = "its replacement needs scratch VGPRs, and the wave has given up all that it had";
      return refuseAs(site, "no-scratch-vgpr", reason, "Keep the pass from this instruction.");
    }
    const program = this.#program;
    const allLanes = options.allLanes === true || writesExec(program, site.index);
    const spokenFor = new Int32Array(VGPR_SET_WORDS);
    const group = this.#groupOf(site);
    for (const index of group) addNamedVgprs(program, index, site.block, spokenFor, indexLimit(program));
    const namedBySite = blocksCovering(spokenFor, program.target);
    this.#resources.reservations.reservedVgprs(this.#code).forEach((bits, word) => spokenFor[word] |= bits);
    for (const { file, first, count, parkedIn } of held) {
      if (file === "vgpr") addRegisters(spokenFor, first, count);
      if (parkedIn !== undefined) addRegisters(spokenFor, agprBase(program, site.block) + parkedIn, count);
    }

    const { vgprs } = this.#resources;
    const start = vgprs.spillStart(this.#code);
    const enclosing = group.length > 1 ? this.#resources.spillEnd(this.#code) : 0;
    const nearest = bankOf(site.bankMode, BankSlot.Dst) ?? 0;
    const lent = vgprs.lend({
      owner: this.#code,
      exposed: this.#resources.sgprs.exposedPart(this.#code, program.originOf(site.index)),
      count,
      banks: bank === undefined ? [nearest, ...banks.filter((other) => other !== nearest)] : [bank],
      held: spokenFor,
      spilledBytes: Math.max(start, enclosing, ...held.map(({ spillEnd }) => spillEnd ?? 0)) - start,
      spillObstacle: spillObstacle(site, tenure, this.owners().length === 0),
      // A matrix instruction runs with every lane on.
      touchesInactiveLanes: allLanes && !(site.opcode.traits & Trait.Matrix),
      owned: () =>
        site.role === Role.AllocateVgprs
          ? 0
          : namedBySite || (mayFreeAllVgprs(program) ? 0 : program.target.vgprGranule),
      live: () => this.#lendsDead(site) ? vectorLiveness(program).before(site.index, allLanes) : ALL_VGPRS,
    });
    if (lent.source !== "none") {
      const isSaved = lent.source === "parked" || lent.source === "spill";
      const needsPair = isSaved && allLanes && program.target.emit.needsPairForAllLanes;
      const helper = needsPair ? this.borrowSgprs(site, 2, held) : undefined;
      if (helper?.kind === "refusal") return helper;
      const mode = tenure === "across" ? site.bankMode : modeOfBank(Math.floor(lent.first / BANK_SIZE));
      return this.#noted(vgprLoan(site, lent, count, allLanes, helper, mode));
    }
    return refuseAs(
      site,
      "no-scratch-vgpr",
      `its replacement needs ${counted(count, "scratch VGPR")}; too few are dead here, ${lent.reason}`,
      this.isExposed(site) ? OWN_CALLERS_ADVICE : `Rebuild the kernel with fewer VGPRs${orElse(program.target)}.`,
    );
  }

  owners(): readonly Kernel[] {
    return this.#resources.vgprs.ownersOf(this.#code);
  }

  isExposed({ index }: Instruction): boolean {
    return this.#resources.sgprs.exposedPart(this.#code, this.#program.originOf(index)) !== undefined;
  }

  companionBlockStarts(): readonly Instruction[] {
    return blockStartsOf(this.#program)(this.#resources.companionsOf(this.#code));
  }

  mayBeLoading(site: Instruction, register: Register): boolean {
    const { isVector, first, count } = registersNamed(register);
    if (isVector) throw new InputError(`mayBeLoading() takes a scalar register, not ${register}`);
    return (waitsFor(outstandingUses(this.#program).before(site.index), first, count) & Wait.ScalarMemory) !== 0;
  }

  mayFollowTranscendental(site: Instruction): boolean {
    return mayFollowTranscendental(site);
  }

  assemble(text: string): Uint32Array {
    return assemble(this.#program.isa, text);
  }

  encode(mnemonic: string, fields?: Readonly<Record<string, number>>): number[] {
    return encode(this.#program.isa, mnemonic, fields);
  }

  #lendsDead({ index }: Instruction): boolean {
    return !this.#resources.sitesWithoutDead.has(this.#program.originOf(index));
  }

  /** The site, and the rest of any replacement that it is part of, which may have a loan running. */
  #groupOf({ index }: Instruction): number[] {
    const program = this.#program;
    const origin = program.originOf(index);
    const group: number[] = [];
    while (index > 0 && program.originOf(index - 1) === origin) index--;
    for (; index < program.length && program.originOf(index) === origin; index++) group.push(index);
    return group;
  }

  #firstOf(block: number): Instruction {
    return new Instruction(this.#program, this.#program.blockStarts[block], block);
  }

  #spokenFor(site: Instruction, held: readonly Loan[]): Int32Array {
    const program = this.#program;
    const set = spokenForSgprs.fill(0);
    for (const index of this.#groupOf(site)) {
      addSet(set, 0, program.table.scalarSets, program.scalarsOf(index) + ScalarEffect.Reads);
      addSet(set, 0, program.table.scalarSets, program.scalarsOf(index) + ScalarEffect.Writes);
    }
    for (const loan of held) {
      const { file, first, count } = loan.helper ?? loan;
      if (file === "sgpr") addRegisters(set, first, count);
    }
    return set;
  }
}
