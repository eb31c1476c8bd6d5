/**
 * The immediates of the instructions that wait and that set modes, on GFX12 processors.
 *
 * @module
 */

/** The counters of `s_wait_alu`, as masks. It waits for those that are zero. */
export const AluWait = {
  /** VALU results in VGPRs. */
  VectorResults: 0xf000,
  /** VALU reads and writes of SGPRs and VCC. */
  VectorUseOfScalars: 0x0f02,
  /** Memory instructions' reads of VGPRs. */
  MemorySources: 0x001c,
  /** SALU results. */
  ScalarResults: 0x0001,
  All: 0xffff,
} as const;

/** Whether an `s_wait_alu` drains all of `counters`. */
export function drains(word: number, counters: number): boolean {
  return (word & counters) === 0;
}

const MODE_REGISTER = 1;

/** Whether an `s_setreg*` writes some part of MODE. */
export function namesModeRegister(word: number): boolean {
  return (word & 0x3f) === MODE_REGISTER;
}

/** The banks in a value of MODE, in the order of `s_set_vgpr_msb`: MODE has dst first, the instruction has it last. */
export function banksOfModeValue(value: number): number {
  const banks = value >>> 12 & 0xff;
  return banks >> 2 | (banks & 3) << 6;
}
