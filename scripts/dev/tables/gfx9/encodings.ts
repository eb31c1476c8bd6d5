/**
 * What LLVM's opcodes do not say about the CDNA processors: where each format keeps its opcode, and the register files.
 *
 * @module
 */

import {
  EXEC_HI,
  EXEC_LO,
  M0,
  NO_REGISTER,
  type RegisterFiles,
  SCC,
  VCC_HI,
  VCC_LO,
} from "../../../../lib/isa/registers.ts";
import type { Encoding } from "../../../../lib/isa/schema.ts";
import type { Format } from "../../../../lib/isa/types.ts";
import { encoding } from "../family.ts";

export const SOE_BIT = 14;

/** Each of these bits changes which operands an instruction has, and so each setting gets rows of its own. */
const SMEM_IMM = 1 << 17;
const SMEM_SOE = 1 << SOE_BIT;
const DS_GDS = 1 << 16;
const MUBUF_LDS = 1 << 16;
/** On gfx90a. Later processors have opcodes for that, and keep `sve` in this bit. */
const FLAT_LDS = 1 << 13;

const SEGMENT_SHIFT = 14;
const SEGMENTS: readonly Format[] = ["FLAT", "SCRATCH", "GLOBAL"];

export function hasFlatLdsBit(processor: string): boolean {
  return processor === "gfx90a";
}

/** An operation's rows come in this order. The processors share their shapes, so their lists differ only at the end. */
export function encodingsOf(processor: string): Encoding[] {
  const ldsBit = hasFlatLdsBit(processor) ? FLAT_LDS : 0;
  const flat = (format: Format, lds: number): Encoding =>
    encoding(format, 0x1b8, 0x1bf, 18, 7, {
      mask: 3 << SEGMENT_SHIFT | ldsBit,
      value: SEGMENTS.indexOf(format) << SEGMENT_SHIFT | lds,
    });
  return [
    encoding("VOP2", 0x000, 0x0f7, 25, 6),
    encoding("VOPC", 0x0f8, 0x0fb, 17, 8),
    encoding("VOP1", 0x0fc, 0x0ff, 9, 8),
    encoding("SOP2", 0x100, 0x15f, 23, 7),
    encoding("SOPK", 0x160, 0x17c, 23, 5),
    encoding("SOP1", 0x17d, 0x17d, 8, 8),
    encoding("SOPC", 0x17e, 0x17e, 16, 7),
    encoding("SOPP", 0x17f, 0x17f, 16, 7),
    ...[SMEM_IMM, 0, SMEM_IMM | SMEM_SOE, SMEM_SOE].map((value) =>
      encoding("SMEM", 0x180, 0x187, 18, 8, { mask: SMEM_IMM | SMEM_SOE, value })
    ),
    encoding("VOP3", 0x1a0, 0x1a6, 16, 10),
    encoding("VOP3P", 0x1a7, 0x1a7, 16, 7),
    // It starts as a VOP3P, so no top bits lead here; the opcode is in the third word.
    encoding("VOP3PX2", 1, 0, 80, 7),
    ...[0, DS_GDS].map((value) => encoding("DS", 0x1b0, 0x1b7, 17, 8, { mask: DS_GDS, value })),
    ...[0, MUBUF_LDS].map((value) => encoding("MUBUF", 0x1c0, 0x1c7, 18, 7, { mask: MUBUF_LDS, value })),
    encoding("MTBUF", 0x1d0, 0x1d7, 15, 4),
    ...SEGMENTS.map((format) => flat(format, 0)),
    ...ldsBit === 0 ? [] : [flat("SCRATCH", ldsBit), flat("GLOBAL", ldsBit)],
  ];
}

const STATUS = 2;

export const REGISTERS: RegisterFiles = {
  sgprCount: 102,
  vgprCount: 256,
  agprCount: 256,
  // Up to the last trap temporary, a register's code is its number. The code after M0's is reserved.
  scalarsByCode: [...Array(124).keys(), M0, NO_REGISTER, EXEC_LO, EXEC_HI],
  // STATUS holds SCC, VCCZ and EXECZ.
  mirrors: { [STATUS]: [SCC, VCC_LO, VCC_HI, EXEC_LO, EXEC_HI] },
};
