/**
 * What LLVM's opcodes do not say about the GFX12 processors: where each format keeps its opcode, and the register files.
 *
 * @module
 */

import {
  EXEC_HI,
  EXEC_LO,
  M0,
  NO_REGISTER,
  NULL_OPERAND,
  type RegisterFiles,
  SCC,
  VCC_HI,
  VCC_LO,
} from "../../../../lib/isa/registers.ts";
import type { Encoding } from "../../../../lib/isa/schema.ts";
import { encoding } from "../family.ts";

export const ENCODINGS: readonly Encoding[] = [
  encoding("VOP2", 0x000, 0x0f7, 25, 6),
  encoding("VOPC", 0x0f8, 0x0fb, 17, 8),
  encoding("VOP1", 0x0fc, 0x0ff, 9, 8),
  encoding("SOP2", 0x100, 0x15f, 23, 7),
  encoding("SOPK", 0x160, 0x17c, 23, 5),
  encoding("SOP1", 0x17d, 0x17d, 8, 8),
  encoding("SOPC", 0x17e, 0x17e, 16, 7),
  encoding("SOPP", 0x17f, 0x17f, 16, 7),
  encoding("VBUFFER", 0x188, 0x18f, 14, 8),
  encoding("VOPD", 0x190, 0x197, 17, 9),
  encoding("VOP3P", 0x198, 0x199, 16, 8),
  encoding("VOPD3", 0x19e, 0x19f, 12, 12),
  encoding("VIMAGE", 0x1a0, 0x1a7, 14, 8),
  encoding("VOP3", 0x1a8, 0x1af, 16, 10),
  encoding("DS", 0x1b0, 0x1b7, 18, 8),
  encoding("VFLAT", 0x1d8, 0x1d9, 14, 8),
  encoding("VSCRATCH", 0x1da, 0x1db, 14, 8),
  encoding("VGLOBAL", 0x1dc, 0x1dd, 14, 8),
  encoding("SMEM", 0x1e8, 0x1ef, 13, 6),
  // It starts as a VOP3P, so no top bits lead here; the opcode is in the third word.
  encoding("VOP3PX2", 1, 0, 80, 8),
];

/** The opcode that tells the block-16 scale prefix from the plain one. */
export const SCALE16_PREFIX = 0x3a;

const STATUS = 2;
const STATE_PRIV = 4;

export function registersOf(processor: string, waveSize: number): RegisterFiles {
  const laneMasks = waveSize === 64 ? [VCC_LO, VCC_HI, EXEC_LO, EXEC_HI] : [VCC_LO, EXEC_LO];
  return {
    sgprCount: 106,
    vgprCount: processor === "gfx1250" ? 1024 : 256,
    agprCount: 0,
    // Up to the last trap temporary, a register's code is its number.
    scalarsByCode: [...Array(124).keys(), NO_REGISTER, M0, EXEC_LO, EXEC_HI],
    nullCode: NULL_OPERAND,
    // STATUS holds VCCZ and EXECZ, and STATE_PRIV holds SCC.
    mirrors: { [STATUS]: laneMasks, [STATE_PRIV]: [SCC] },
  };
}
