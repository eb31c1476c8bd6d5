/**
 * `wmma-hazard`
 *
 * Trigger: a WMMA that is too close to an instruction that depends on it. The hardware does not interlock them, and A0
 * runs the low-precision forms more slowly than B0. Also, a dense 8-, 6- or 4-bit float WMMA with no completion wait.
 * Rewrite: `v_nop`s after the WMMA for the worst path, and `s_wait_alu depctr_va_vdst(0)`. One wait closes a straight
 * run of independent WMMAs.
 * Source: the slots are those that LLVM leaves for A0; the wait is rocjitsu's.
 * Doubt: whether the wait alone would do. We do both.
 *
 * @module
 */

import { bankModes } from "../../analysis/banks.ts";
import { Instruction } from "../../analysis/instruction.ts";
import type { Program } from "../../analysis/program.ts";
import { AluWait, drains } from "../../isa/gfx12/wave_control.ts";
import { type Isa, type Opcode, Trait } from "../../isa/types.ts";
import { cached } from "../../support/cached.ts";
import { Operands, SlotCounter } from "./_coexecution.ts";
import { F4_32X16, F8F6F4, FIRST_K128_F32, formatsOf, isMatrix, MatrixFormat } from "./_wmma.ts";
import { type Code, type Outcome, type Pass, REBUILD, refuse } from "../pass.ts";

const COMPLETION_WAIT = "s_wait_alu depctr_va_vdst(0)";
const MOST_SLOTS = 8;

/** Every choice of what follows a WMMA: by whether there is a wait, then by the number of `v_nop`s. */
const FOLLOWERS: readonly (readonly Code[])[] = [[], [COMPLETION_WAIT]].map((wait) =>
  Array.from({ length: MOST_SLOTS + 2 }, (_, nops) => [...wait, ...Array(nops).fill("v_nop")].join("\n"))
);

interface Kind {
  /** Slots before a dependent VALU on A0. For f8f6f4, with an 8-bit input. */
  readonly slots: number;
  readonly needsWait: boolean;
  readonly isSparse: boolean;
  /** False for the 4-bit integer forms, which LLVM assembles and the ISA lacks. */
  readonly exists: boolean;
}

function kindOf({ name, code }: Opcode): Kind {
  const isSparse = name.startsWith("v_swmmac");
  const isK128 = code === F8F6F4 || (code >= FIRST_K128_F32 && code < F4_32X16);
  const slots = name.includes("_iu") || isK128 ? MOST_SLOTS : isSparse ? 2 : name.endsWith("x4_f32") ? 0 : 4;
  return {
    slots,
    needsWait: !isSparse && /_(fp8|bf8|f8f6f4|f4)$/.test(name),
    isSparse,
    exists: !name.endsWith("_iu4"),
  };
}

/** What the pass asks about opcodes, by id. */
class Opcodes {
  readonly #kinds: (Kind | undefined)[];
  readonly #setBanks: number;
  readonly #replayWait: number;
  readonly #aluWait: number;

  constructor(readonly isa: Isa) {
    this.#kinds = Array(isa.opcodeCount).fill(undefined);
    this.#setBanks = isa.id("s_set_vgpr_msb");
    this.#replayWait = isa.id("s_wait_xcnt");
    this.#aluWait = isa.id("s_wait_alu");
  }

  kind(id: number): Kind {
    return this.#kinds[id] ??= kindOf(this.isa.opcode(id));
  }

  needsWait(id: number): boolean {
    return (this.isa.traits[id] & Trait.Matrix) !== 0 && this.kind(id).needsWait;
  }

  /** Whether the instruction may stand inside a run. */
  isTransparent(id: number): boolean {
    return id === this.#setBanks || id === this.#replayWait;
  }

  isCompletionWait(program: Program, index: number): boolean {
    return program.ids[index] === this.#aluWait && drains(program.wordOf(index), AluWait.VectorResults);
  }

  /** The next instruction of the block that is not transparent, or -1. */
  following({ program: { ids, blockStarts }, index, block }: Instruction): number {
    for (let next = index + 1; next < blockStarts[block + 1]; next++) if (!this.isTransparent(ids[next])) return next;
    return -1;
  }
}

const opcodesOf = cached((isa: Isa) => new Opcodes(isa));
const slotCounter = cached((program: Program) => {
  const opcodes = opcodesOf(program.isa);
  const counter = new SlotCounter(program, (id) => opcodes.kind(id).isSparse);
  program.attachments.push(counter.padding);
  return counter;
});

function slotsNeeded(site: Instruction, kind: Kind): number {
  if (site.opcode.code !== F8F6F4) return kind.slots;
  return Math.min(...formatsOf(site)) <= MatrixFormat.Bf8 ? kind.slots : 4;
}

/** The results of the WMMAs that one wait will cover. */
class Run {
  readonly #operands = new Operands();
  readonly #results: number[] = [];

  add(program: Program, index: number): void {
    this.#operands.load(program, index, bankModes(program)[index]);
    this.#results.push(this.#operands.first(0), this.#operands.size(0));
  }

  isReadBy(program: Program, index: number): boolean {
    const operands = this.#operands;
    operands.load(program, index, bankModes(program)[index]);
    for (let n = 1; n < operands.count; n++) {
      for (let r = 0; r < this.#results.length; r += 2) {
        if (operands.mayOverlap(n, this.#results[r], this.#results[r + 1])) return true;
      }
    }
    return false;
  }

  /** Long enough that checking each newcomer against it would be slow, or that no island could get past it. */
  get isFull(): boolean {
    return this.#results.length >= 2 * 256;
  }

  clear(): void {
    this.#results.length = 0;
  }
}

function plan(sites: readonly Instruction[]): Outcome[] {
  const { program } = sites[0];
  const opcodes = opcodesOf(program.isa);
  const counter = slotCounter(program);
  // Backwards, so that a WMMA is credited with the padding of those after it.
  for (let n = sites.length - 1; n >= 0; n--) {
    const site = sites[n];
    const needed = slotsNeeded(site, opcodes.kind(program.ids[site.index]));
    counter.padding[site.index] = counter.deficit(site.index, site.block, needed);
  }

  const outcomes: Outcome[] = [];
  const run = new Run();
  for (const site of sites) {
    const kind = opcodes.kind(program.ids[site.index]);
    const nops = counter.padding[site.index];
    // The counter outlives this call, and must not credit the next one with padding that it may never add.
    counter.padding[site.index] = 0;
    if (!kind.exists) {
      outcomes.push(refuse(site, "no-lowering", "gfx1250 has no 4-bit integer WMMA", REBUILD));
      continue;
    }
    let anchor = site;
    let lacksWait = false;
    if (kind.needsWait) {
      const next = opcodes.following(site);
      if (nops === 0 && next >= 0 && opcodes.needsWait(program.ids[next])) {
        run.add(program, site.index);
        if (!run.isFull && !run.isReadBy(program, next)) continue;
      }
      run.clear();
      lacksWait = next < 0 || !opcodes.isCompletionWait(program, next);
      if (!lacksWait && nops > 0) anchor = new Instruction(program, next, site.block);
    }
    if (lacksWait || nops > 0) outcomes.push({ kind: "edit", site: anchor, after: FOLLOWERS[Number(lacksWait)][nops] });
  }
  return outcomes;
}

export const wmmaHazard: Pass = {
  name: "wmma-hazard",
  summary: "pads and waits after WMMAs, which take longer on A0",
  role: "erratum",
  matches: isMatrix,
  mustTouch: (_, instruction) => continuesWmmaRun(instruction),
  plan,
};

/** A wait covers a WMMA only while no jump comes between them. */
function continuesWmmaRun({ program, index, block }: Instruction): boolean {
  const opcodes = opcodesOf(program.isa);
  const { ids } = program;
  if (
    !opcodes.isTransparent(ids[index]) && !opcodes.needsWait(ids[index]) && !opcodes.isCompletionWait(program, index)
  ) {
    return false;
  }
  let before = index - 1;
  while (before > program.blockStarts[block] && opcodes.isTransparent(ids[before])) before--;
  return opcodes.needsWait(ids[before]);
}
