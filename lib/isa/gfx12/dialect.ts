/**
 * The assembly syntax of the GFX12 processors.
 *
 * @module
 */

import { COMMON_ROW_CONTROLS, type Dialect, lanesFrom, type ModifierSyntax, part } from "../syntax/dialect.ts";
import { integerIn, namedValue, reject, type Token } from "../syntax/tokens.ts";
import { bufferFormatNames } from "./buffer_formats.ts";
import { checkRestrictions } from "./restrictions.ts";

/** Names by value. The last member lists the values that only gfx1250 names. */
type Names = readonly [prefix: string, names: Readonly<Record<number, string>>, onlyGfx1250: readonly number[]];

// deno-fmt-ignore
const HARDWARE_REGISTERS: Names = ["HW_REG_", {
  1: "WAVE_MODE", 2: "WAVE_STATUS", 4: "WAVE_STATE_PRIV", 5: "WAVE_GPR_ALLOC", 6: "WAVE_LDS_ALLOC", 7: "IB_STS",
  10: "PERF_SNAPSHOT_DATA", 11: "PERF_SNAPSHOT_PC_LO", 12: "PERF_SNAPSHOT_PC_HI", 15: "PERF_SNAPSHOT_DATA1",
  16: "PERF_SNAPSHOT_DATA2", 17: "WAVE_EXCP_FLAG_PRIV", 18: "WAVE_EXCP_FLAG_USER", 19: "WAVE_TRAP_CTRL",
  20: "WAVE_SCRATCH_BASE_LO", 21: "WAVE_SCRATCH_BASE_HI", 23: "WAVE_HW_ID1", 24: "WAVE_HW_ID2", 26: "WAVE_SCHED_MODE",
  28: "IB_STS2", 29: "SHADER_CYCLES_LO", 30: "SHADER_CYCLES_HI", 31: "WAVE_DVGPR_ALLOC_LO", 32: "WAVE_DVGPR_ALLOC_HI",
  33: "XNACK_STATE_PRIV", 34: "XNACK_MASK",
}, [28, 33, 34]];

// deno-fmt-ignore
const MESSAGES: Names = ["MSG_", {
  1: "INTERRUPT", 2: "HS_TESSFACTOR", 3: "DEALLOC_VGPRS", 9: "GS_ALLOC_REQ", 10: "SAVEWAVE_HAS_TDM",
  128: "RTN_GET_DOORBELL", 129: "RTN_GET_DDID", 130: "RTN_GET_TMA", 131: "RTN_GET_REALTIME", 132: "RTN_SAVE_WAVE",
  133: "RTN_GET_TBA", 134: "RTN_GET_TBA_TO_PC", 135: "RTN_GET_SE_AID_ID", 136: "RTN_GET_CLUSTER_BARRIER_STATE",
}, [10, 136]];

function nameOf([prefix, names, onlyGfx1250]: Names, value: number, processor: string): string | undefined {
  return value in names && (processor === "gfx1250" || !onlyGfx1250.includes(value))
    ? prefix + names[value]
    : undefined;
}

function parseMessage(token: Token, [text, ...rest]: readonly string[], processor: string): number {
  if (rest.some((argument) => argument !== "0")) reject(token, `a message of ${processor} has no operation or stream`);
  if (!/^[A-Z]/.test(text)) return integerIn(token, text, "a message", 0, 255);
  const value = Object.keys(MESSAGES[1]).map(Number).find((id) => nameOf(MESSAGES, id, processor) === text);
  return value ?? reject(token, `${text} is not a message of ${processor}`);
}

const FORMAT: ModifierSyntax = {
  print: (value) => value === 1 ? undefined : bufferFormatNames()[value] ?? String(value),
  parse: (token, text) =>
    /^[A-Z[]/.test(text)
      ? namedValue(token, text, "format", bufferFormatNames())
      : integerIn(token, text, "format", 0, 127),
};

/** Older spellings that LLVM still takes, and that much hand-written code uses. */
const ALIASES: readonly (readonly [RegExp, string])[] = [
  [/^s_(add|sub|addk)_([iu]32)$/, "s_$1_co_$2"],
  [/^s_(add|sub)[cb]_u32$/, "s_$1_co_ci_u32"],
  [/^s_(add|sub)_u64$/, "s_$1_nc_u64"],
  [/^s_(get|set|swap)pc_b64$/, "s_$1_pc_i64"],
  [/^s_(call|rfe)_b64$/, "s_$1_i64"],
  [/^s_(and|or)n2_/, "s_$1_not1_"],
  [/^s_(and|or)n1_/, "s_$1_not0_"],
  [/^s_waitcnt_depctr$/, "s_wait_alu"],
  [/^v_(add|sub|subrev)_u32$/, "v_$1_nc_u32"],
  [/^([sv]_(?:pk_|dual_)?(?:min|max|min3|max3|med3))_(f16|f32|f64)$/, "$1_num_$2"],
];

export const GFX12_DIALECT: Dialect = {
  flags: new Set("clamp idxen offen scale_offset nv tfe matrix_a_reuse matrix_b_reuse".split(" ")),
  modifiers: { format: FORMAT },
  rowControls: new Map([...COMMON_ROW_CONTROLS, ["row_share", [0x150, lanesFrom(0)]], ["row_xmask", [
    0x160,
    lanesFrom(0),
  ]]]),
  counters: [part("vmcnt", 10, 6), part("expcnt", 0, 3), part("lgkmcnt", 4, 6)],
  aliases: ALIASES,
  hardwareRegisterName: (id, processor) => nameOf(HARDWARE_REGISTERS, id, processor),
  printMessage: (value, processor) => value > 255 ? undefined : nameOf(MESSAGES, value, processor) ?? `${value}, 0, 0`,
  parseMessage,
  checkRestrictions,
};
