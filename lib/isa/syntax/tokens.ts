/**
 * Splits assembly text into statements and tokens, and reads numbers and registers.
 *
 * @module
 */

import {
  EXEC_HI,
  EXEC_LO,
  FIRST_VGPR_OPERAND,
  M0,
  NULL_OPERAND,
  SGPR_LIMIT,
  TTMP0,
  UPPER_PAIRS,
  VCC_HI,
  VCC_LO,
} from "../registers.ts";
import type { Isa } from "../types.ts";

export interface Token {
  readonly text: string;
  /** From 1. */
  readonly column: number;
}

/**
 * Why text does not fit an encoding. It is no `Error`, as the assembler tries several encodings and a stack trace for
 * each would be slow. Of several, the one with the most `progress` explains best.
 */
export class Rejection {
  constructor(readonly reason: string, readonly column: number, public progress: number = 0) {}
}

export function reject(token: Token, reason: string): never {
  throw new Rejection(reason, token.column);
}

/** Blanks out comments, keeping every other character in its line and column. */
export function withoutComments(text: string): string {
  return text.replace(/\/\*[^]*?\*\/|(;|\/\/).*/g, (comment) => comment.replace(/[^\n]/g, " "));
}

/** Splits at commas and spaces, except inside brackets or `|x|`, after a colon, and around an arithmetic operator. */
export function tokenize(line: string): Token[] {
  const tokens: Token[] = [];
  let text = "";
  let column = 0;
  let depth = 0;
  let afterComma = false;
  const finish = () => {
    if (text !== "") tokens.push({ text, column });
    text = "";
  };
  for (let i = 0; i < line.length; i++) {
    const character = line[i];
    if (character <= " ") {
      if (depth > 0 || text === "" || /^-?\|[^|]*$/.test(text)) continue;
      const joins = tokens.length > 0 && (/[-+*/<>:]$/.test(text) || /^\s*([+*/<>]|-\s|:(?!:))/.test(line.slice(i)));
      if (!joins) finish();
    } else if (depth === 0 && character === ",") {
      if (afterComma || (text === "" ? tokens.length < 2 : tokens.length < 1)) {
        reject({ text, column: i + 1 }, "expected an operand before the comma");
      }
      finish();
      afterComma = true;
    } else if (depth === 0 && line.startsWith("::", i)) {
      finish();
      tokens.push({ text: "::", column: ++i });
    } else {
      if (text === "") column = i + 1;
      if (character === "(" || character === "[") depth++;
      if (character === ")" || character === "]") depth--;
      if (depth < 0) reject({ text, column: i + 1 }, `unexpected ${character}`);
      text += character;
      afterComma = false;
    }
  }
  if (depth > 0) reject({ text, column }, `a bracket in ${text} is not closed`);
  if (afterComma) reject({ text, column: line.trimEnd().length }, "expected an operand after the comma");
  finish();
  return tokens;
}

/** As in LLVM, `|`, `&` and `^` bind tighter than `+` and `-`. */
const PRECEDENCE: readonly (readonly string[])[] = [["+", "-"], ["|", "&", "^"], ["*", "/", "%", "<<", ">>"]];

function applyOperator(operator: string, left: bigint, right: bigint): bigint | undefined {
  if (operator === "+") return left + right;
  if (operator === "-") return left - right;
  if (operator === "*") return left * right;
  if (operator === "|") return left | right;
  if (operator === "&") return left & right;
  if (operator === "^") return left ^ right;
  if (operator === "/" || operator === "%") {
    return right === 0n ? undefined : operator === "/" ? left / right : left % right;
  }
  if (right < 0n || right > 63n) return undefined;
  return operator === "<<" ? left << right : BigInt.asUintN(64, left) >> right;
}

/** The value of an integer expression. A leading 0 means octal, as in LLVM. */
export function evaluate(text: string, names: ReadonlyMap<string, number> = new Map()): bigint | undefined {
  if (/^(0|[1-9]\d*|0x[\da-f]+)$/i.test(text)) return BigInt(text);
  const parts = text.match(/\w+|<<|>>|./g) ?? [];
  if (parts.length > 200) return undefined;
  let next = 0;
  const primary = (): bigint | undefined => {
    const part = parts[next++] ?? "";
    if (part === "-" || part === "~" || part === "+") {
      const value = primary();
      return value === undefined ? undefined : part === "-" ? -value : part === "~" ? ~value : value;
    }
    if (part === "(") {
      const value = level(0);
      return parts[next++] === ")" ? value : undefined;
    }
    if (/^0[0-7]+$/.test(part)) return BigInt(`0o${part}`);
    if (/^(0|[1-9]\d*|0x[\da-f]+|0b[01]+)$/i.test(part)) return BigInt(part);
    return names.has(part) ? BigInt(names.get(part)!) : undefined;
  };
  const level = (depth: number): bigint | undefined => {
    if (depth === PRECEDENCE.length) return primary();
    let value = level(depth + 1);
    while (value !== undefined && PRECEDENCE[depth].includes(parts[next])) {
      const operator = parts[next++];
      const right = level(depth + 1);
      value = right === undefined ? undefined : applyOperator(operator, value, right);
    }
    return value;
  };
  const value = level(0);
  return next === parts.length ? value : undefined;
}

/** Reads `text`, a part of `token`, as an integer from `min` to `max`. `what` names it in a rejection. */
export function integerIn(token: Token, text: string, what: string, min: number, max: number): number {
  const value = evaluate(text);
  if (value === undefined) reject(token, `${what} must be an integer, not ${text === "" ? "nothing" : text}`);
  if (value < min || value > max) reject(token, `${what} must be from ${min} to ${max}, not ${text}`);
  return Number(value);
}

/** Reads `text`, a part of `token`, as one of `names`, which are by value. An empty one stands for no value. */
export function namedValue(token: Token, text: string, what: string, names: readonly string[]): number {
  const value = text === "" ? -1 : names.indexOf(text);
  return value >= 0 ? value : reject(token, `${what} takes ${names.filter(Boolean).join(", ")} here, not ${text}`);
}

/** The arguments of `name(a,b)`. */
export function argumentsOf(text: string, name: string): string[] | undefined {
  return text.startsWith(`${name}(`) && text.endsWith(")") ? text.slice(name.length + 1, -1).split(",") : undefined;
}

/** The sources that are neither registers nor constants, by code. */
export const SPECIAL_SOURCES: ReadonlyMap<number, string> = new Map([
  [230, "src_flat_scratch_base_lo"],
  [231, "src_flat_scratch_base_hi"],
  [235, "src_shared_base"],
  [236, "src_shared_limit"],
  [237, "src_private_base"],
  [238, "src_private_limit"],
  [239, "src_pops_exiting_wave_id"],
  [251, "src_vccz"],
  [252, "src_execz"],
  [253, "src_scc"],
]);

export interface Register {
  /** Its first register's source code on GFX12, which for a scalar register is its number. See `codeOn`. */
  readonly code: number;
  /** 0 if it fits an operand of any width. */
  readonly count: number;
  readonly half?: 0 | 1;
  readonly isAgpr?: boolean;
}

const NAMED_REGISTERS = new Map<string, Register>([
  ["vcc", { code: VCC_LO, count: 2 }],
  ["vcc_lo", { code: VCC_LO, count: 1 }],
  ["vcc_hi", { code: VCC_HI, count: 1 }],
  ["exec", { code: EXEC_LO, count: 2 }],
  ["exec_lo", { code: EXEC_LO, count: 1 }],
  ["exec_hi", { code: EXEC_HI, count: 1 }],
  ["m0", { code: M0, count: 1 }],
  ["null", { code: NULL_OPERAND, count: 0 }],
]);
for (const [code, name] of UPPER_PAIRS) {
  NAMED_REGISTERS.set(name, { code, count: 2 }).set(`${name}_lo`, { code, count: 1 }).set(`${name}_hi`, {
    code: code + 1,
    count: 1,
  });
}
for (const [code, name] of SPECIAL_SOURCES) {
  NAMED_REGISTERS.set(name, { code, count: 0 }).set(name.slice(4), { code, count: 0 });
}

const REGISTER = /^(v|a|s|ttmp)(?:(\d+)|\[([^:\]]+)(?::([^\]]+))?\])(?:\.([lh]))?$/;

export function looksLikeRegister(text: string): boolean {
  return NAMED_REGISTERS.has(text) || REGISTER.test(text);
}

/** Reads `text`, a part of `token`. Undefined if it is no register. */
export function parseRegister(token: Token, text: string): Register | undefined {
  const match = REGISTER.exec(text);
  if (match === null) return NAMED_REGISTERS.get(text);
  const [, file, single, low, high, half] = match;
  const first = single === undefined ? integerIn(token, low, "a register number", 0, 1023) : Number(single);
  const last = high === undefined ? first : integerIn(token, high, "a register number", 0, 1023);
  if (last < first) reject(token, `${text} ends before it starts`);
  const count = last - first + 1;
  if (file === "v") {
    if (first > 255) {
      reject(token, `${text} cannot be encoded: name a register below v256, and set its bank with s_set_vgpr_msb`);
    }
    return { code: FIRST_VGPR_OPERAND + first, count, half: half === undefined ? undefined : half === "h" ? 1 : 0 };
  }
  if (half !== undefined) reject(token, `only a VGPR has halves, and ${text} is not one`);
  if (file === "a") {
    if (last > 255) reject(token, `${text} does not exist: the last register is a255`);
    return { code: FIRST_VGPR_OPERAND + first, count, isAgpr: true };
  }
  const limit = file === "s" ? SGPR_LIMIT : NULL_OPERAND - TTMP0;
  if (last >= limit) reject(token, `${text} does not exist: the last register is ${file}${limit - 1}`);
  return { code: first + (file === "s" ? 0 : TTMP0), count };
}

/** The source code of a register on one processor, which may lack it. `text` is its name, in `token`. */
export function codeOn(
  { registers, processor }: Isa,
  token: Token,
  text: string,
  { code, count, isAgpr }: Register,
): number {
  const isUpperPair = NAMED_REGISTERS.has(text) && code < SGPR_LIMIT;
  const isMissing = isUpperPair
    ? code < registers.sgprCount
    : isAgpr
    ? registers.agprCount === 0
    : code === NULL_OPERAND && registers.nullCode === undefined;
  if (isMissing) reject(token, `${processor} has no register named ${text}`);
  if (!isUpperPair && code < SGPR_LIMIT && code + count > registers.sgprCount) {
    reject(token, `${text} does not exist: the last register is s${registers.sgprCount - 1}`);
  }
  return code === M0 ? registers.codeOf(M0) : code;
}
