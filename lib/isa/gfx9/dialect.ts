/**
 * The assembly syntax of the CDNA processors.
 *
 * @module
 */

import { COMMON_ROW_CONTROLS, type Dialect, lanesFrom, type ModifierSyntax, part } from "../syntax/dialect.ts";
import { integerIn, namedValue, reject, type Token } from "../syntax/tokens.ts";
import { parseMessage, printMessage } from "./messages.ts";
import { checkRestrictions } from "./restrictions.ts";

// deno-fmt-ignore
const HARDWARE_REGISTERS: Readonly<Record<number, string>> = {
  1: "MODE", 2: "STATUS", 3: "TRAPSTS", 4: "HW_ID", 5: "GPR_ALLOC", 6: "LDS_ALLOC", 7: "IB_STS", 15: "SH_MEM_BASES",
  16: "TBA_LO", 17: "TBA_HI", 18: "TMA_LO", 19: "TMA_HI", 20: "XCC_ID", 21: "SQ_PERF_SNAPSHOT_DATA",
  22: "SQ_PERF_SNAPSHOT_DATA1", 23: "SQ_PERF_SNAPSHOT_PC_LO", 24: "SQ_PERF_SNAPSHOT_PC_HI",
};
const LAST_OF_GFX90A = 19;

function hardwareRegisterName(id: number, processor: string): string | undefined {
  const isKnown = id in HARDWARE_REGISTERS && (id <= LAST_OF_GFX90A || processor !== "gfx90a");
  return isKnown ? `HW_REG_${HARDWARE_REGISTERS[id]}` : undefined;
}

/** A modifier that is always written, by name. A reserved value is printed as a number, which does not assemble. */
function named(what: string, names: readonly string[]): ModifierSyntax {
  return {
    print: (value) => names[value] ?? String(value),
    parse: (token, text) => namedValue(token, text, what, names),
  };
}

const SELECTORS = ["BYTE_0", "BYTE_1", "BYTE_2", "BYTE_3", "WORD_0", "WORD_1", "DWORD"];

// deno-fmt-ignore
const DATA_FORMATS = [
  "INVALID", "8", "16", "8_8", "32", "16_16", "10_11_11", "11_11_10", "10_10_10_2", "2_10_10_10", "8_8_8_8", "32_32",
  "16_16_16_16", "32_32_32", "32_32_32_32", "RESERVED_15",
].map((name) => `BUF_DATA_FORMAT_${name}`);
const NUMBER_FORMATS = ["UNORM", "SNORM", "USCALED", "SSCALED", "UINT", "SINT", "RESERVED_6", "FLOAT"]
  .map((name) => `BUF_NUM_FORMAT_${name}`);
const DEFAULT_DATA_FORMAT = 1;

function printFormat(value: number): string | undefined {
  const [data, number] = [value & 15, value >> 4];
  const names = [data !== DEFAULT_DATA_FORMAT && DATA_FORMATS[data], number !== 0 && NUMBER_FORMATS[number]].filter(
    Boolean,
  );
  return names.length === 0 ? undefined : `[${names}]`;
}

function parseFormat(token: Token, text: string): number {
  if (!text.startsWith("[") || !text.endsWith("]")) return integerIn(token, text, "format", 0, 127);
  const names = text.slice(1, -1).split(",");
  const [data, number] = [
    names.filter((name) => !name.includes("_NUM_")),
    names.filter((name) => name.includes("_NUM_")),
  ];
  if (data.length > 1 || number.length > 1) reject(token, "format takes one data format and one number format");
  return namedValue(token, data[0] ?? DATA_FORMATS[DEFAULT_DATA_FORMAT], "format", DATA_FORMATS) |
    namedValue(token, number[0] ?? NUMBER_FORMATS[0], "format", NUMBER_FORMATS) << 4;
}

const BOUND_CONTROL: ModifierSyntax = {
  print: (value) => value === 0 ? undefined : "1",
  // As in LLVM, `bound_ctrl:0` sets the bit too: the 0 is what a missing lane reads.
  parse: (token, text) => integerIn(token, text, "bound_ctrl", 0, 1) | 1,
};

export const GFX9_DIALECT: Dialect = {
  flags: new Set("clamp idxen offen glc slc scc sc0 nt sc1 lds gds".split(" ")),
  modifiers: {
    format: { print: printFormat, parse: parseFormat },
    bound_ctrl: BOUND_CONTROL,
    dst_sel: named("dst_sel", SELECTORS),
    src0_sel: named("src0_sel", SELECTORS),
    src1_sel: named("src1_sel", SELECTORS),
    dst_unused: named("dst_unused", ["UNUSED_PAD", "UNUSED_SEXT", "UNUSED_PRESERVE"]),
  },
  rowControls: new Map([
    ...COMMON_ROW_CONTROLS,
    ["wave_shl", [0x130, [1]]],
    ["wave_rol", [0x134, [1]]],
    ["wave_shr", [0x138, [1]]],
    ["wave_ror", [0x13c, [1]]],
    ["row_bcast", [0x142, [15, 31]]],
    ["row_newbcast", [0x150, lanesFrom(0)]],
  ]),
  counters: [
    { name: "vmcnt", bits: [{ shift: 0, width: 4 }, { shift: 14, width: 2 }] },
    part("expcnt", 4, 3),
    part("lgkmcnt", 8, 4),
  ],
  aliases: [
    [/^v_accvgpr_(read|write)$/, "$&_b32"],
    // gfx90a's names, for the matrix instructions that have one block.
    [/^(v_mfma_[fi]\d+_\d+x\d+x\d+)(?:(f16|x?f32|f64|i8)|(bf16)_1k)$/, "$1_$2$3"],
  ],
  hardwareRegisterName,
  printMessage,
  parseMessage,
  checkRestrictions,
};
