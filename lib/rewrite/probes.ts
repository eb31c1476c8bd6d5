/**
 * Turns a probe into an edit, and additions to counters into a probe.
 *
 * A probe's code stands within nested brackets, from the outside in: the banks, the scratch VGPRs, SGPRs that are parked
 * in one of those for lack of free ones, SCC, and EXEC. Each side of the instruction has its own brackets, so the
 * instruction itself finds the wave as it would have.
 *
 * SGPRs cannot be parked where the banks are not known either, on CDNA where no VGPR is free either, or under
 * `watermark-only`. The site is then refused as `no-scratch-sgpr`.
 *
 * @module
 */

import { isKnown } from "../analysis/banks.ts";
import type { Instruction } from "../analysis/instruction.ts";
import { scalarLiveness } from "../analysis/liveness.ts";
import { emptySet, hasRegister } from "../analysis/scalar_set.ts";
import { writesExec } from "../analysis/vector_liveness.ts";
import { BANK_SIZE, SCC } from "../isa/registers.ts";
import { Role } from "../isa/roles.ts";
import { type Code, Flow, Trait } from "../isa/types.ts";
import type { Addition, Additions, Probe, RegisterRange, Scratch } from "../passes/data.ts";
import { type Edit, type Loan, type Objection, refuseAs, type VgprOptions } from "../passes/pass.ts";
import { vgprName } from "../passes/vgprs.ts";
import { InputError } from "../support/errors.ts";
import type { Bracket } from "../target/probing.ts";
import { Wait } from "../target/target.ts";
import type { Buffers } from "./buffers.ts";

/** Every processor's memory instructions take an offset below this. */
const SMALL_OFFSET = 2048;
const UNKNOWN_BANKS = 0xff00;
const NAMED_AMOUNTS: readonly unknown[] = ["active-lanes", "clock", "minus-clock"];

export interface Lender {
  borrowSgprs(site: Instruction, count: number, held: readonly Loan[]): Loan | Objection;
  /** SGPRs that are live, and that the site does not name. Undefined if the policy is against that. */
  seizeSgprs(site: Instruction, count: number, held: readonly Loan[]): Loan | undefined;
  /** The loan's code runs with every operand in its bank, whatever the banks at the site are. `isBefore`: it
   * ends before the site runs. */
  borrowVgprsInBank(site: Instruction, count: number, options: VgprOptions, isBefore: boolean): Loan | Objection;
}

/** The mode that has every operand in one bank. */
export function modeOfBank(bank: number): number {
  return bank * 0x55;
}

function checkProbe({ program }: Instruction, { sgprs = [], vgprs = 0, bank = 0, lanes = "active" }: Probe): void {
  const banks = program.isa.registers.vgprCount / BANK_SIZE;
  if (!Array.isArray(sgprs) || !sgprs.every((count) => Number.isInteger(count) && count > 0)) {
    throw new InputError(`A probe's sgprs is a list of sizes, such as [2, 1], not ${sgprs}`);
  }
  if (!Number.isInteger(vgprs) || vgprs < 0) throw new InputError(`A probe's vgprs is a count, not ${vgprs}`);
  if (!Number.isInteger(bank) || bank < 0 || bank >= banks) {
    throw new InputError(`A probe's bank is 0 to ${banks - 1}, not ${bank}`);
  }
  if (!["active", "first", "all"].includes(lanes)) {
    throw new InputError(`A probe's lanes are "active", "first" or "all", not ${lanes}`);
  }
}

function modeAfter(site: Instruction): number | undefined {
  const { modes } = site.program.target;
  if (!modes?.areSetBy(site.role, site.word(0))) return isKnown(site.bankMode) ? site.bankMode : undefined;
  const { program, index } = site;
  const [role, word] = index > 0 ? [program.roleOf(index - 1), program.wordOf(index - 1)] : [Role.None, 0];
  return modes.after(site.role, site.words(), 0, role, word);
}

/** The state on one side of the site. */
interface Side {
  readonly code: (scratch: Scratch) => Code;
  readonly isSccLive: boolean;
  /** Undefined if the banks are not known. */
  readonly mode: number | undefined;
}

function sidesOf(site: Instruction, probe: Probe): [before: Side | undefined, after: Side | undefined] {
  const liveness = scalarLiveness(site.program);
  return [
    probe.before && {
      code: (scratch) => probe.before!(scratch),
      isSccLive: hasRegister(liveness.before(site.index, emptySet()), SCC),
      mode: isKnown(site.bankMode) ? site.bankMode : undefined,
    },
    probe.after && {
      code: (scratch) => probe.after!(scratch),
      isSccLive: liveness.isLiveAfter(site.index, SCC),
      mode: modeAfter(site),
    },
  ];
}

/** The loans of one probe. */
class Loans {
  readonly all: Loan[] = [];
  readonly parked: number[] = [];
  /** Why the first SGPRs that had to be parked were not free. */
  shortage: Objection | undefined;
  objection: Objection | undefined;

  constructor(private readonly site: Instruction, private readonly lender: Lender) {}

  sgprs(count: number, mayPark: boolean = true): Loan | undefined {
    const free = this.lender.borrowSgprs(this.site, count, this.all);
    if (free.kind === "loan") return this.add(free);
    this.shortage ??= free;
    const live = mayPark ? this.lender.seizeSgprs(this.site, count, this.all) : undefined;
    for (let n = 0; live !== undefined && n < count; n++) this.parked.push(live.first + n);
    return this.add(live ?? free);
  }

  add(loan: Loan | Objection): Loan | undefined {
    if (loan.kind === "refusal") return void (this.objection ??= loan);
    this.all.push(loan);
    return loan;
  }
}

export function editFor(site: Instruction, probe: Probe, lender: Lender, buffers: Buffers): Edit | Objection {
  checkProbe(site, probe);
  const { isa, target: { probing, modes, emit } } = site.program;
  const { sgprs: sizes = [], vgprs: vgprCount = 0, lanes = "active" } = probe;
  if (probe.after !== undefined && site.opcode.flow !== Flow.Next) {
    return refuseAs(site, "unsupported-edit", `nothing can come after ${site.name}`, "Put the code before it.");
  }
  const sides = sidesOf(site, probe);
  const mayNeedBanks = modes !== undefined && sides.some((side) => side !== undefined && side.mode === undefined);
  const namesVgprs = vgprCount > 0 || probe.bank !== undefined;

  const loans = new Loans(site, lender);
  let savedBanks = mayNeedBanks && namesVgprs ? loans.sgprs(1, false) : undefined;
  const sgprs = sizes.map((count) => loans.sgprs(count)!);
  const savedExec = lanes === "active" ? undefined : loans.sgprs(isa.waveSize / 32);
  const savedScc = sides.some((side) => side?.isSccLive) ? loans.sgprs(1) : undefined;
  const parks = loans.parked.length > 0;
  if (parks && mayNeedBanks) savedBanks ??= loans.sgprs(1, false);
  if (loans.objection !== undefined) return loans.objection;
  if (loans.parked.length > isa.waveSize) return loans.shortage!;

  const sgprWaits = loans.all.map(({ setup }) => setup);
  const options = { held: [...loans.all], bank: probe.bank, allLanes: lanes !== "active" || parks };
  const total = vgprCount + Number(parks);
  const vector = total > 0 ? lender.borrowVgprsInBank(site, total, options, probe.after === undefined) : undefined;
  if (vector?.kind === "refusal") return vgprCount > 0 ? vector : loans.shortage!;
  if (vector !== undefined) loans.add(vector);
  const bank = vector === undefined ? probe.bank : Math.floor(vector.first / BANK_SIZE);

  const bracketsFor = ({ mode, isSccLive }: Side): Bracket[] => {
    const brackets: Bracket[] = [{ setup: sgprWaits, cleanup: [] }];
    if (modes !== undefined && bank !== undefined) {
      const own = modeOfBank(bank);
      brackets.push(
        mode === undefined
          ? probing.keepBanks!(savedBanks!.first, own)
          : { setup: modes.switch(mode, own), cleanup: modes.switch(own, mode) },
      );
    }
    if (vector !== undefined) brackets.push(vector);
    if (parks) {
      const idle = emit.wait(Wait.All);
      const parking = probing.parkSgprs(loans.parked, (vector!.first + vgprCount) % BANK_SIZE);
      brackets.push({ setup: idle, cleanup: idle }, parking, { setup: [], cleanup: idle });
    }
    if (isSccLive) brackets.push(probing.keepScc(savedScc!.first));
    if (lanes !== "active") brackets.push(probing.setLanes(lanes, savedExec!.first));
    return brackets;
  };
  const vgprs: RegisterRange | undefined = vgprCount === 0
    ? undefined
    : { first: vector!.first, count: vgprCount, name: vgprName(vector!.first, vgprCount) };
  const addressOf: Scratch["addressOf"] = (buffer, offset = 0, pair = sgprs[0]?.count >= 2 ? sgprs[0].first : NaN) => {
    if (pair % 2 !== 0) throw new InputError("An address needs an aligned pair of SGPRs; ask for sgprs: [2]");
    return probing.address(pair, buffers.tokenFor(buffer, offset));
  };
  const [before, after] = sides.map((side): Code | undefined => {
    if (side === undefined) return undefined;
    const bankMode = bank === undefined ? side.mode ?? UNKNOWN_BANKS : modeOfBank(bank);
    const brackets = bracketsFor(side);
    return [
      brackets.map(({ setup }) => setup),
      side.code({ sgprs, vgprs, savedExec, bankMode, addressOf }),
      brackets.toReversed().map(({ cleanup }) => cleanup),
    ];
  });
  const borrowed = loans.all.map((loan) => ({ ...loan, setup: [], cleanup: [] }));
  return { kind: "edit", site, before, after, borrowed };
}

export function probeFor({ program: { target: { probing } } }: Instruction, { before, after }: Additions): Probe {
  const all = [...before ?? [], ...after ?? []];
  for (const { offset, amount = 1 } of all) {
    if (offset % 8 !== 0) throw new InputError(`A counter's offset is a multiple of 8, not ${offset}`);
    if (NAMED_AMOUNTS.includes(amount) || amount === Number(amount) >>> 0) continue;
    throw new InputError(`A counter's amount is a whole number below 2^32, or one of ${NAMED_AMOUNTS.join(", ")}`);
  }
  const codeFor = (additions: readonly Addition[] = []): Probe["before"] =>
    additions.length === 0 ? undefined : ({ sgprs, vgprs, savedExec, addressOf }) => {
      const registers = { sgprs: sgprs.map(({ first }) => first), vgpr: vgprs?.first, savedExec: savedExec?.first };
      let base: Addition | undefined;
      return additions.map((addition) => {
        const { buffer, offset, amount = 1 } = addition;
        const isNear = base?.buffer === buffer && offset >= base.offset && offset - base.offset < SMALL_OFFSET;
        if (!isNear) base = addition;
        return [
          isNear ? [] : addressOf(buffer, offset),
          probing.addToCounter(amount, offset - base!.offset, registers),
        ];
      });
    };
  const needs = all.length === 0 ? {} : probing.counterNeeds(all.map(({ amount = 1 }) => amount));
  return { ...needs, before: codeFor(before), after: codeFor(after) };
}

/** The first instruction from a block's start on before which vector code may stand. */
export function pastOpening(start: Instruction): Instruction {
  const { program } = start;
  const { opensKernel } = program.target.probing;
  if (opensKernel === undefined || !start.entries.includes("launch")) return start;
  let place = start;
  for (let at = start; at.next !== undefined && !writesExec(program, at.index); at = at.next) {
    if (opensKernel(at)) place = at.next;
    else if (!(at.opcode.traits & (Trait.Salu | Trait.Smem))) break;
  }
  return place;
}
