/**
 * Prints and parses immediate operands. A value that the symbolic form would not keep whole is printed as a number.
 *
 * @module
 */

import { hex } from "../../support/text.ts";
import type { BitRange, ImmediateSyntax } from "../types.ts";
import { argumentsOf, evaluate, integerIn, reject, type Token } from "./tokens.ts";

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

/** A hardware register may be named without its `WAVE_`. */
function valueOf(names: Names, token: Token, text: string, processor: string, what: string, max: number): number {
  if (!/^[A-Z]/.test(text)) return integerIn(token, text, what, 0, max);
  for (let value = 0; value <= max; value++) {
    const name = nameOf(names, value, processor);
    if (name === text || name?.replace("HW_REG_WAVE_", "HW_REG_") === text) return value;
  }
  reject(token, `${text} is not ${what} of ${processor}`);
}

/** One `name(value)` of an operand that is a list of them. */
interface Part extends BitRange {
  readonly name: string;
  readonly values?: readonly string[];
}

// deno-fmt-ignore
const DEPENDENCIES = [
  "NO_DEP", "VALU_DEP_1", "VALU_DEP_2", "VALU_DEP_3", "VALU_DEP_4", "TRANS32_DEP_1", "TRANS32_DEP_2", "TRANS32_DEP_3",
  "FMA_ACCUM_CYCLE_1", "SALU_CYCLE_1", "SALU_CYCLE_2", "SALU_CYCLE_3",
];

/** A part that is left out is 0 in `delay`, and all ones in the others. */
const PARTS: Partial<Record<ImmediateSyntax, readonly Part[]>> = {
  delay: [
    { name: "instid0", shift: 0, width: 4, values: DEPENDENCIES },
    { name: "instskip", shift: 4, width: 3, values: ["SAME", "NEXT", "SKIP_1", "SKIP_2", "SKIP_3", "SKIP_4"] },
    { name: "instid1", shift: 7, width: 4, values: DEPENDENCIES },
  ],
  depctr: [
    { name: "depctr_hold_cnt", shift: 7, width: 1 },
    { name: "depctr_sa_sdst", shift: 0, width: 1 },
    { name: "depctr_va_vdst", shift: 12, width: 4 },
    { name: "depctr_va_sdst", shift: 9, width: 3 },
    { name: "depctr_va_ssrc", shift: 8, width: 1 },
    { name: "depctr_va_vcc", shift: 1, width: 1 },
    { name: "depctr_vm_vsrc", shift: 2, width: 3 },
  ],
  waitcnt: [
    { name: "vmcnt", shift: 10, width: 6 },
    { name: "expcnt", shift: 0, width: 3 },
    { name: "lgkmcnt", shift: 4, width: 6 },
  ],
};

function maskOf({ shift, width }: BitRange): number {
  return (1 << width) - 1 << shift;
}

function printParts(parts: readonly Part[], value: number): string {
  const valueOf = (part: Part) => (value & maskOf(part)) >> part.shift;
  const hasStrayBits = parts.reduce((rest, part) => rest & ~maskOf(part), value) !== 0;
  if (hasStrayBits || parts.some((part) => part.values !== undefined && valueOf(part) >= part.values.length)) {
    return hex(value);
  }
  if (parts[0].values !== undefined) {
    return parts.filter(valueOf).map((part) => `${part.name}(${part.values![valueOf(part)]})`).join(" | ") || "0";
  }
  const waiting = parts.filter((part) => (value & maskOf(part)) !== maskOf(part));
  return (waiting.length > 0 ? waiting : parts).map((part) => `${part.name}(${valueOf(part)})`).join(" ");
}

function parseParts(parts: readonly Part[], token: Token): number {
  let value = parts[0].values === undefined ? parts.reduce((all, part) => all | maskOf(part), 0) : 0;
  let seen = 0;
  for (const text of token.text.split(/(?<=\))[|&]?(?=[a-z])/)) {
    const part = parts.find(({ name }) => argumentsOf(text, name)?.length === 1);
    if (part === undefined) {
      reject(
        token,
        `expected a number or ${parts.map(({ name }) => `${name}()`).join(", ")}, not ${text}`,
      );
    }
    if (seen & maskOf(part)) reject(token, `${part.name} is given twice`);
    seen |= maskOf(part);
    const [argument] = argumentsOf(text, part.name)!;
    const number = part.values?.indexOf(argument) ?? integerIn(token, argument, part.name, 0, (1 << part.width) - 1);
    if (number < 0) reject(token, `${part.name} takes ${part.values!.join(", ")}, not ${argument}`);
    value = value & ~maskOf(part) | number << part.shift;
  }
  return value;
}

const VERSION_NAMES = new Map([
  ["UC_VERSION_GFX7", 0],
  ["UC_VERSION_GFX10", 4],
  ["UC_VERSION_GFX11", 6],
  ["UC_VERSION_GFX12", 9],
  ["UC_VERSION_W64_BIT", 0x2000],
  ["UC_VERSION_W32_BIT", 0x4000],
  ["UC_VERSION_MDP_BIT", 0x8000],
]);

function printVersion(value: number): string {
  if (value & 0x1f00) return hex(value);
  let text = String(value & 0xff);
  for (const [name, bits] of VERSION_NAMES) {
    if (bits === (value & 0xff)) text = name;
    else if (bits > 0xff && value & bits) text = text.includes("|") ? `(${text})|${name}` : `${text}|${name}`;
  }
  return text;
}

export function printImmediate(syntax: ImmediateSyntax, value: number, width: number, processor: string): string {
  switch (syntax) {
    case "small":
      return value <= 64 ? String(value) : hex(value);
    case "hex":
      return hex(value);
    case "signed-hex":
      return hex(value << 32 - width >> 32 - width);
    case "branch":
    case "optional":
      return String(value);
    case "version":
      return printVersion(value);
    case "hwreg": {
      const name = nameOf(HARDWARE_REGISTERS, value & 63, processor) ?? value & 63;
      return value >> 6 === 31 << 5 ? `hwreg(${name})` : `hwreg(${name}, ${value >> 6 & 31}, ${(value >> 11) + 1})`;
    }
    case "sendmsg":
      return value > 255 ? String(value) : `sendmsg(${nameOf(MESSAGES, value, processor) ?? `${value}, 0, 0`})`;
    default:
      return printParts(PARTS[syntax]!, value);
  }
}

/** Whether an operand in this syntax may hold spaces, and so is all the rest of its line. */
export function takesWholeLine(syntax: ImmediateSyntax | undefined): boolean {
  return syntax !== undefined && (syntax === "version" || syntax in PARTS);
}

/** Gives a value that fits `width` bits, signed or not. */
export function parseImmediate(syntax: ImmediateSyntax, token: Token, width: number, processor: string): number {
  const { text } = token;
  const call = argumentsOf(text, syntax);
  if (syntax === "hwreg" && call !== undefined) {
    if (call.length !== 1 && call.length !== 3) {
      reject(token, "hwreg takes a register, or a register, an offset and a size");
    }
    const register = valueOf(HARDWARE_REGISTERS, token, call[0], processor, "a hardware register", 63);
    const offset = integerIn(token, call[1] ?? "0", "the bit offset", 0, 31);
    return register | offset << 6 | integerIn(token, call[2] ?? "32", "the size in bits", 1, 32) - 1 << 11;
  }
  if (syntax === "sendmsg" && call !== undefined) {
    if (call.slice(1).some((argument) => argument !== "0")) {
      reject(token, `a message of ${processor} has no operation or stream`);
    }
    return valueOf(MESSAGES, token, call[0], processor, "a message", 255);
  }
  if (syntax in PARTS && /^[a-z]/.test(text)) return parseParts(PARTS[syntax]!, token);
  if (syntax === "branch" && /^[a-z_.$]/i.test(text)) {
    reject(token, `a branch takes an offset in words, not a label such as ${text}`);
  }
  const number = syntax === "version" ? String(evaluate(text, VERSION_NAMES) ?? text) : text;
  const half = 2 ** (width - 1);
  const mayBeNegative = width >= 16 && ["small", "hex", "signed-hex", "branch"].includes(syntax);
  return integerIn(
    token,
    number,
    "this operand",
    mayBeNegative ? -half : 0,
    syntax === "signed-hex" ? half - 1 : 2 * half - 1,
  );
}
