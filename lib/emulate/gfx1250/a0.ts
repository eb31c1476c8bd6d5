/**
 * What gfx1250's A0 stepping gets wrong. Where the silicon would hang, stall or compute something else, the wave
 * faults. These rules judge the rewriter, so they share nothing with it.
 *
 * @module
 */

import { M0 } from "../../isa/registers.ts";
import { hex } from "../../support/text.ts";
import type { Instruction } from "../instruction.ts";
import { rowReader } from "../operands.ts";
import type { SteppingChecks, Wave } from "../wave.ts";
import { type Erratum, fail } from "./errata.ts";
import { MatrixPipeline } from "./matrix_pipeline.ts";

/** Throws if the instruction is about to meet an erratum. `nops` is how many `v_nop` ran directly before it. */
type Check = (wave: Wave, nops: number) => void;

const MODE_REGISTER = 1;
const CLUSTER_BARRIER_OPERAND = 0xc3;
const V0_OPERAND = 0x100;

function always(erratum: Erratum, reason: string): Check {
  return () => fail(erratum, reason);
}

function matrixCheck({ opcode, words }: Instruction): Check | undefined {
  const hasPrefix = opcode.format === "VOP3PX2";
  const body = words[hasPrefix ? 2 : 0] >>> 16 & 0xff;
  if (body >= 0x80) return always(body === 0x88 ? "wmma-m-split" : "wmma-k128", `A0 has no matrix opcode ${hex(body)}`);
  if (body === 0x33 && !hasPrefix) return always("wmma-prefix", "A0 cannot resume this WMMA without a scale prefix");
  if (hasPrefix && (words[1] >>> 18 & 0x1ff) !== V0_OPERAND) {
    return always("scale-src2", "the prefix's unused source is not v0, so it stalls the scalar unit");
  }
}

function pairCheck(instruction: Instruction): Check {
  const read = rowReader(instruction, instruction.operand("addr"));
  const size = instruction.opcode.name.endsWith("_b64") ? 8 : 4;
  return (wave) => {
    const addresses = read(wave, 0);
    for (const lane of wave.activeLanes()) {
      const address = addresses[lane] >>> 0;
      if (address % size !== 0) fail("ds-2addr", `LDS address ${hex(address)} is not a multiple of ${size}`);
    }
  };
}

function checkOf(instruction: Instruction): Check | undefined {
  const { opcode: { name }, words } = instruction;
  if (name.startsWith("v_wmma")) return matrixCheck(instruction);
  if (/^ds_.*_2addr/.test(name)) return pairCheck(instruction);
  if (name === "s_clause") return always("clause", "a clause can fault A0");
  if (name === "s_add_pc_i64") return always("add-pc", "this jump can fault A0");
  if (name === "s_barrier_signal_isfirst" && (words[0] & 0xff) === CLUSTER_BARRIER_OPERAND) {
    return always("barrier-isfirst", "A0's result for the cluster barrier is unreliable");
  }
  if (/^v_cvt_(pk_fp8_f32|sr_fp8_f32|f32_fp8)$/.test(name) && instruction.field("clamp")) {
    return always("fp8-e5m3", "A0 would convert E4M3, not E5M3");
  }
  if (name.startsWith("v_cvt_scale_pk") && instruction.field("scale_sel") >= (name.endsWith("8") ? 8 : 4)) {
    return always("cvt-scale16", "A0 has no scales for blocks of 16");
  }
  if (name.startsWith("s_setreg") && (words[0] & 0x3f) === MODE_REGISTER) {
    return (_, nops) => nops >= 2 || fail("mode-write", "A0 needs two v_nop directly before a write to MODE");
  }
  if (name.startsWith("cluster_load")) {
    return (wave) => (wave.sgprs[M0] & 0xffff) === 0 || fail("cluster-load", "A0 misroutes a load with a mask in M0");
  }
  if (/^ds_.*_addtid/.test(name)) {
    return (wave) => (wave.sgprs[M0] & 0xf0000) === 0 || fail("ds-addtid", "A0 ignores bits 19:16 of M0");
  }
}

const checks = new WeakMap<Instruction, Check | null>();

/** One wave's view of the stepping. Some instructions report what only they can see. */
export class A0 implements SteppingChecks {
  readonly matrices: MatrixPipeline = new MatrixPipeline();
  #nops = 0;

  before(wave: Wave, instruction: Instruction): void {
    let check = checks.get(instruction);
    if (check === undefined) checks.set(instruction, check = checkOf(instruction) ?? null);
    this.matrices.begin(wave, instruction);
    check?.(wave, this.#nops);
  }

  after(instruction: Instruction): void {
    this.#nops = instruction.opcode.name === "v_nop" ? this.#nops + 1 : 0;
    this.matrices.end();
  }

  readsVector(number: number): void {
    this.matrices.reads(number);
  }

  writesVector(number: number): void {
    this.matrices.writes(number);
  }

  readsWideScratchBase(): void {
    fail("flat-scratch-base", "A0 gives the whole base only to a scalar instruction that names its low half");
  }

  loadsTensor(mask: number): void {
    if (mask !== 0) fail("tensor-multicast", `the multicast mask ${hex(mask)} hangs A0`);
  }
}

/** Undefined on B0. */
export function a0Of({ checks }: Wave): A0 | undefined {
  return checks instanceof A0 ? checks : undefined;
}
