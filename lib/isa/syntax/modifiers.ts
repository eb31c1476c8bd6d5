/**
 * Prints and parses what follows the operands: `offset:16`, `th:TH_LOAD_NT`, `op_sel:[0,1]`, `row_shl:1`.
 *
 * @module
 */

import { hex } from "../../support/text.ts";
import { fieldOf, fieldWidth, readBit, readField, writeField } from "../fields.ts";
import { DPP8, DPP8_FI } from "../registers.ts";
import { readSignedField } from "../scalar_operands.ts";
import type { Isa, Modifier, Opcode } from "../types.ts";
import type { Dialect, RowControl } from "./dialect.ts";
import { DIALECTS } from "./dialects.ts";
import { parseSwizzle, printSwizzle } from "./swizzle.ts";
import { integerIn, namedValue, reject, type Token } from "./tokens.ts";

const OUTPUT_MODIFIERS = ["mul:1", "mul:2", "mul:4", "div:2"];
const SCOPE_DEV = 2;
const SCOPE_SYS = 3;

function prefixed(prefix: string, names: string): string[] {
  return names.split(" ").map((name) => name === "-" ? "" : prefix + name);
}

/** The names of a modifier's values, where an empty one has no name. Those of `th` change with the scope. */
function valueNames({ name, policy }: Modifier, scope: number): readonly string[] | undefined {
  if (name === "scope") return prefixed("SCOPE_", "CU SE DEV SYS");
  if (policy === "load") {
    return prefixed("TH_LOAD_", `RT NT HT ${scope === SCOPE_SYS ? "BYPASS" : "LU"} NT_RT RT_NT NT_HT`);
  }
  if (policy === "store") {
    return prefixed("TH_STORE_", `RT NT HT ${scope === SCOPE_SYS ? "BYPASS" : "WB"} NT_RT RT_NT NT_HT NT_WB`);
  }
  if (policy === "atomic") {
    return prefixed("TH_ATOMIC_", `RT RETURN NT NT_RETURN${scope >= SCOPE_DEV ? " CASCADE_RT - CASCADE_NT" : ""}`);
  }
  if (!name.startsWith("matrix_")) return undefined;
  if (name.endsWith("scale_fmt")) return prefixed("MATRIX_SCALE_FMT_", "E8 E5M3 E4M3");
  return name.endsWith("fmt") ? prefixed("MATRIX_FMT_", "FP8 BF8 FP6 BF6 FP4") : prefixed("MATRIX_SCALE_", "ROW0 ROW1");
}

function printLanes(value: number, count: number, width: number): string {
  return `[${Array.from({ length: count }, (_, lane) => value >> lane * width & (1 << width) - 1)}]`;
}

function printDppControl({ rowControls }: Dialect, value: number): string {
  if (value < 0x100) return `quad_perm:${printLanes(value, 4, 2)}`;
  for (const [name, [base, allowed]] of rowControls) {
    if (allowed === undefined && value === base) return name;
    if (allowed?.[value - base] !== undefined) return `${name}:${allowed[value - base]}`;
  }
  return `/* invalid dpp_ctrl ${hex(value)} */`;
}

function hasSignedOffset({ format }: Opcode): boolean {
  return format !== "DS" && format !== "FLAT" && format !== "MUBUF" && format !== "MTBUF";
}

function scopeOf(opcode: Opcode, modifier: Modifier, words: Uint32Array, at: number): number {
  return modifier.policy === undefined ? 0 : readField(fieldOf(opcode, "scope"), words, at);
}

/** Undefined if the modifier is at its default, and so not written. */
export function printModifier(
  isa: Isa,
  opcode: Opcode,
  modifier: Modifier,
  words: Uint32Array,
  at: number,
): string | undefined {
  const { name, elements, preset = 0 } = modifier;
  const dialect = DIALECTS[isa.generation];
  if (modifier.bits.length === 0) return name;
  if (elements !== undefined) {
    const values = elements.map((bit) => readBit(bit, words, at));
    return values.every((value) => value === preset) && !modifier.isAlwaysWritten ? undefined : `${name}:[${values}]`;
  }
  const value = readField(modifier, words, at);
  if (name in dialect.modifiers) {
    const text = dialect.modifiers[name].print(value);
    return text === undefined ? undefined : `${name}:${text}`;
  }
  if (name === "dpp_ctrl") return printDppControl(dialect, value);
  if (name === "dpp8") return `dpp8:${printLanes(value, 8, 3)}`;
  if (name.endsWith("_mask")) return `${name}:${hex(value)}`;
  if (value === preset) return undefined;
  if (dialect.flags.has(name)) return name;
  if (name === "omod") return OUTPUT_MODIFIERS[value];
  if (name === "bitop3") return `bitop3:${value <= 10 ? value : hex(value)}`;
  if (name === "offset" && opcode.name === "ds_swizzle_b32") return `offset:${printSwizzle(value)}`;
  if (name === "offset" && hasSignedOffset(opcode)) return `offset:${readSignedField(modifier, words, at)}`;
  const names = valueNames(modifier, scopeOf(opcode, modifier, words, at));
  return `${name}:${names?.[value] || (name === "th" ? hex(value) : value)}`;
}

/** The name of the modifier that a token sets. */
export function modifierName(token: Token, generation: Isa["generation"]): string {
  const [key] = token.text.split(":", 1);
  if (key === "mul" || key === "div") return "omod";
  return key === "quad_perm" || DIALECTS[generation].rowControls.has(key) ? "dpp_ctrl" : key;
}

export function isModifier({ text }: Token, generation: Isa["generation"] = 12): boolean {
  const { flags, rowControls } = DIALECTS[generation];
  return /^[a-z]\w*:/.test(text) || flags.has(text) || rowControls.has(text);
}

function parseList(token: Token, key: string, text: string, max: number): number[] {
  if (!text.startsWith("[") || !text.endsWith("]")) reject(token, `${key} takes a list in square brackets`);
  return text.slice(1, -1).split(",").map((item) => integerIn(token, item, `an element of ${key}`, 0, max));
}

function parseLanes(token: Token, key: string, text: string, count: number, width: number): number {
  const lanes = parseList(token, key, text, count - 1);
  if (lanes.length !== count) reject(token, `${key} takes ${count} lanes, not ${lanes.length}`);
  return lanes.reduce((bits, lane, index) => bits | lane << index * width, 0);
}

export function writeBit(position: number, words: Uint32Array, value: number): void {
  words[position >> 5] = words[position >> 5] & ~(1 << position) | value << position;
}

function writeList(opcode: Opcode, modifier: Modifier, token: Token, text: string, words: Uint32Array): void {
  const { name, elements = [] } = modifier;
  const values = parseList(token, name, text, 1);
  if (values.length > 4) reject(token, `${name} has at most ${elements.length} elements here`);
  for (let index = 0; index < Math.max(values.length, elements.length); index++) {
    const bit = elements[index] ?? -1;
    if (bit >= 0) writeBit(bit, words, values[index] ?? 0);
    else if (values[index] === 1) reject(token, `element ${index} of ${name} must be 0 in ${opcode.name}`);
  }
}

function parseRowControl(token: Token, key: string, text: string, [base, allowed]: RowControl): number {
  if (allowed === undefined) return token.text === key ? base : reject(token, `${key} takes no value`);
  const argument = integerIn(token, text, key, allowed[0], allowed.at(-1)!);
  const index = allowed.indexOf(argument);
  return index < 0 ? reject(token, `${key} takes ${allowed.join(" or ")}, not ${text}`) : base + index;
}

function parseValue(
  dialect: Dialect,
  opcode: Opcode,
  modifier: Modifier,
  token: Token,
  key: string,
  text: string,
  scope: number,
): number {
  const { name } = modifier;
  const max = 2 ** fieldWidth(modifier) - 1;
  if (dialect.flags.has(name)) return token.text === key ? 1 : reject(token, `${key} takes no value`);
  if (name in dialect.modifiers) return dialect.modifiers[name].parse(token, text, opcode);
  if (dialect.rowControls.has(key)) return parseRowControl(token, key, text, dialect.rowControls.get(key)!);
  if (key === "quad_perm") return parseLanes(token, key, text, 4, 2);
  if (key === "dpp8") return parseLanes(token, key, text, 8, 3);
  if (name === "omod") {
    const value = OUTPUT_MODIFIERS.indexOf(token.text === "div:1" ? "mul:1" : token.text);
    return value >= 0 ? value : reject(token, "the output modifiers are mul:2, mul:4 and div:2");
  }
  if (name === "offset" && opcode.name === "ds_swizzle_b32") return parseSwizzle(token, text);
  if (name === "offset" && hasSignedOffset(opcode)) {
    // An offset into a buffer must not be negative.
    return integerIn(token, text, name, opcode.name.includes("buffer") ? 0 : -(max + 1) / 2, (max - 1) / 2);
  }
  const names = valueNames(modifier, scope);
  if (names === undefined || !/^[A-Z[]/.test(text)) return integerIn(token, text, name, 0, max);
  const usual = text === "TH_DEFAULT" ? names[0] : text.replace("ATOMIC_RT_RETURN", "ATOMIC_RETURN");
  return namedValue(token, usual, name, names.slice(0, max + 1));
}

/** Sets the modifier from its token, or without one to its default. `scope` must be set before `th`. */
export function encodeModifier(
  isa: Isa,
  opcode: Opcode,
  modifier: Modifier,
  token: Token | undefined,
  words: Uint32Array,
): void {
  const { name, elements, preset = 0 } = modifier;
  let value = preset;
  if (token !== undefined) {
    const [key] = token.text.split(":", 1);
    const text = token.text.slice(key.length + 1);
    if (elements !== undefined) return writeList(opcode, modifier, token, text, words);
    value = parseValue(
      DIALECTS[isa.generation],
      opcode,
      modifier,
      token,
      key,
      text,
      scopeOf(opcode, modifier, words, 0),
    );
  }
  if (modifier.bits.length === 0) return;
  if (elements !== undefined) {
    for (const bit of elements) if (bit >= 0) writeBit(bit, words, value);
  } else if (name === "fi" && opcode.dpp === "dpp8") {
    // It is one bit of the source code that announces DPP8.
    writeField({ name, bits: [{ shift: modifier.bits[0].shift - 1, width: 9 }] }, words, 0, value ? DPP8_FI : DPP8);
  } else writeField(modifier, words, 0, value);
}
