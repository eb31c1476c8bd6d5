/**
 * The matrix instructions still running on A0, which does not interlock them against later vector instructions.
 *
 * @module
 */

import { Trait } from "../../isa/types.ts";
import { hex } from "../../support/text.ts";
import type { Instruction } from "../instruction.ts";
import type { Wave } from "../wave.ts";
import { fail } from "./errata.ts";

const EXPERT_SCHEDULING = 2;

interface Running {
  readonly address: number;
  readonly result: ReadonlySet<number>;
  /** The VGPRs of A, B and the sparse index. */
  readonly inputs: ReadonlySet<number>;
  /** How many vector instructions must pass before one that depends on it. */
  readonly slots: number;
  passed: number;
}

function slotsOf(instruction: Instruction): number {
  const { name } = instruction.opcode;
  if (name.startsWith("v_swmmac")) return name.endsWith("iu8") ? 4 : 2;
  if (name.endsWith("f8f6f4")) {
    return instruction.field("matrix_a_fmt") < 2 || instruction.field("matrix_b_fmt") < 2 ? 8 : 4;
  }
  return name.endsWith("iu8") ? 8 : name.endsWith("x4_f32") ? 0 : 4;
}

export class MatrixPipeline {
  #running: Running[] = [];
  /** Under expert scheduling: the VGPRs that no `s_wait_alu` has yet covered, and the address of their WMMA. */
  readonly #unfinished = new Map<number, number>();
  #isPlainVector = false;
  #fillsSlot = false;

  begin(wave: Wave, { opcode, words }: Instruction): void {
    const isVector = (opcode.traits & Trait.Valu) !== 0, isMatrix = (opcode.traits & Trait.Matrix) !== 0;
    this.#isPlainVector = isVector && !isMatrix;
    // With no lane enabled, the hardware may skip an instruction altogether.
    this.#fillsSlot = isVector && (isMatrix || opcode.name === "v_nop" || wave.activeLanes().length > 0);
    if (this.#unfinished.size === 0) return;
    if (opcode.name === "s_wait_idle" || opcode.name === "s_wait_alu" && (words[0] & 0xf000) === 0) {
      this.#unfinished.clear();
    }
  }

  end(): void {
    if (!this.#fillsSlot || this.#running.length === 0) return;
    this.#running = this.#running.filter((matrix) => ++matrix.passed <= matrix.slots);
  }

  reads(vgpr: number): void {
    if (this.#unfinished.size > 0 && this.#unfinished.has(vgpr)) {
      fail("wmma-hazard", `v${vgpr} is read with no s_wait_alu for the WMMA at ${hex(this.#unfinished.get(vgpr)!)}`);
    }
    if (!this.#isPlainVector) return;
    for (const matrix of this.#running) if (matrix.result.has(vgpr)) this.#require(matrix, matrix.slots, vgpr, "read");
  }

  writes(vgpr: number): void {
    if (!this.#isPlainVector) return;
    this.#unfinished.delete(vgpr);
    for (const matrix of this.#running) {
      if (matrix.result.has(vgpr) || matrix.inputs.has(vgpr)) this.#require(matrix, matrix.slots, vgpr, "written");
    }
  }

  /** Called by a matrix instruction, once it has read its operands. */
  issue(wave: Wave, instruction: Instruction, result: readonly number[], inputs: readonly number[]): void {
    for (const matrix of this.#running) {
      for (const vgpr of inputs) if (matrix.result.has(vgpr)) this.#require(matrix, matrix.slots + 1, vgpr, "read");
    }
    const { address, opcode } = instruction, slots = slotsOf(instruction);
    // `end` counts this instruction too.
    if (slots > 0) this.#running.push({ address, result: new Set(result), inputs: new Set(inputs), slots, passed: -1 });
    if ((wave.schedulingMode & 3) === EXPERT_SCHEDULING && /^v_wmma.*(fp8|bf8|f4)$/.test(opcode.name)) {
      for (const vgpr of result) this.#unfinished.set(vgpr, address);
    }
  }

  #require({ passed, address }: Running, needed: number, vgpr: number, verb: string): void {
    if (passed >= needed) return;
    fail(
      "wmma-hazard",
      `v${vgpr} is ${verb} after ${passed} of the ${needed} slots that the WMMA at ${hex(address)} needs`,
    );
  }
}
