/**
 * The expressions and literals of mangled names, which are in template arguments and in `decltype`.
 *
 * @module
 */

import { expansion, instance, NotReadable, type Part, scoped, spell, word } from "./printer.ts";
import type { Reader } from "./reader.ts";

/** The rules that expressions lead back to. */
export interface Grammar {
  readonly reader: Reader;
  type(): Part;
  /** A whole name with its signature. */
  entity(): Part;
  /** A template parameter, a `decltype` or a substitution, without any template arguments after it. */
  dependentType(): Part;
  templateParameter(): Part;
  templateArguments(): Part[];
  operatorName(): Part;
}

const [POSTFIX, UNARY, CAST, CONDITIONAL, ASSIGNMENT] = [1, 2, 3, 15, 16];

const entries = (text: string): [string, string][] => text.split(" ").map((each) => [each.slice(0, 2), each.slice(2)]);

const PREFIX = new Map(entries("ps+ ng- ad& de* co~ nt!"));
/** A row for each precedence, from the one after casts. */
const INFIX = new Map(
  [
    "ds.* pm->*",
    "ml* dv/ rm%",
    "pl+ mi-",
    "ls<< rs>>",
    "ss<=>",
    "lt< gt> le<= ge>=",
    "eq== ne!=",
    "an&",
    "eo^",
    "or|",
    "aa&&",
    "oo||",
    "aS= pL+= mI-= mL*= dV/= rM%= aN&= oR|= eO^= lS<<= rS>>=",
    "cm,",
  ].flatMap((row, n) => entries(row).map(([code, sign]) => [code, { sign, precedence: CAST + 1 + n }] as const)),
);
const CASTS = new Map(entries("scstatic_cast rcreinterpret_cast ccconst_cast dcdynamic_cast"));
const MEMBERS = new Map(entries("dt. pt->"));
const OF_TYPE = new Map(entries("stsizeof atalignof"));
const OF_VALUE = new Map(entries("szsizeof azalignof nxnoexcept"));

/** What follows `operator` in a function's name. */
export const OPERATORS: ReadonlyMap<string, string> = new Map([
  ...PREFIX,
  ...[...INFIX].map(([code, { sign }]) => [code, sign] as const),
  ...entries("cl() ix[] pp++ mm-- pt->"),
  ...entries("nwnew nanew[] dldelete dadelete[]").map(([code, name]) => [code, ` ${name}`] as const),
]);

const INTEGER_SUFFIXES = new Map(Object.entries({ i: "", j: "u", l: "l", m: "ul", x: "ll", y: "ull" }));
const INTEGER = /(n?)(\d+)E/y;
const FLOAT = /f([0-9a-f]{8})E|d([0-9a-f]{16})E/y;
const FUNCTION_PARAMETER = /f(?:L\d+)?p[rVK]*(\d*)_/y;

function binding(precedence: number, part: Part): Part {
  return (printer) => ({ left: printer.whole(part), precedence });
}

/** In parentheses, if it binds more loosely than `limit`. */
function operand(part: Part, limit: number): Part {
  return (printer) => {
    const { left, right = "", precedence = 0 } = printer.print(part);
    return { left: precedence > limit ? `(${left}${right})` : left + right };
  };
}

/** As C's `%a` prints the double with these bits. */
function hexFloat(digits: string): string {
  const view = new DataView(new ArrayBuffer(8));
  view.setBigUint64(0, BigInt(`0x${digits.padEnd(16, "0")}`));
  if (digits.length === 8) view.setFloat64(0, view.getFloat32(0));
  const value = view.getFloat64(0);
  const sign = view.getInt8(0) < 0 ? "-" : "";
  if (!Number.isFinite(value)) return sign + (Number.isNaN(value) ? "nan" : "inf");
  const biased = view.getUint16(0) >> 4 & 0x7ff;
  const fraction = BigInt.asUintN(52, view.getBigUint64(0)).toString(16).padStart(13, "0").replace(/0+$/, "");
  const exponent = value === 0 ? 0 : Math.max(biased, 1) - 1023;
  return `${sign}0x${Math.min(biased, 1)}${fraction && `.${fraction}`}p${exponent < 0 ? "" : "+"}${exponent}`;
}

/** After its `L`. */
function literal(grammar: Grammar): Part {
  const { reader } = grammar;
  if (reader.accept("_Z")) {
    const entity = grammar.entity();
    reader.expect("E");
    return entity;
  }
  if (reader.accept("b0E")) return word("false");
  if (reader.accept("b1E")) return word("true");
  if (reader.accept("DnE") || reader.accept("Dn0E")) return word("nullptr");
  const float = reader.match(FLOAT);
  if (float !== undefined) return word(float[1] === undefined ? hexFloat(float[2]) : `${hexFloat(float[1])}f`);
  const suffix = reader.lookUp(INTEGER_SUFFIXES);
  const type = suffix === undefined ? grammar.type() : undefined;
  const integer = reader.match(INTEGER);
  if (integer === undefined) throw new NotReadable();
  const value = (integer[1] && "-") + integer[2];
  return type === undefined ? word(value + suffix) : spell`(${type})${value}`;
}

function withArguments(grammar: Grammar, name: Part): Part {
  return grammar.reader.peek() === "I" ? instance(name, grammar.templateArguments()) : name;
}

/** A name that is looked up when the template is used, such as `T::value`. */
function dependentName(grammar: Grammar): Part {
  const { reader } = grammar;
  const step = (scope: Part | undefined): Part =>
    scoped(scope, withArguments(grammar, reader.accept("on") ? grammar.operatorName() : word(reader.identifier())));
  let scope: Part | undefined = reader.accept("gs") ? word("") : undefined;
  if (reader.accept("sr")) {
    const hasLevels = reader.accept("N") || reader.isAtDigit;
    if (!reader.isAtDigit) scope = withArguments(grammar, grammar.dependentType());
    while (hasLevels && !reader.accept("E")) scope = step(scope);
  }
  return step(scope);
}

function operation(grammar: Grammar, next: () => Part): Part | undefined {
  const { reader } = grammar;
  const infix = reader.lookUp(INFIX);
  if (infix !== undefined) {
    const { sign, precedence } = infix;
    const [left, right] = [operand(next(), precedence), operand(next(), precedence - 1)];
    const part = spell`${left}${sign === "," ? "" : " "}${sign} ${right}`;
    // A bare `>` would end the template's arguments.
    return sign === ">" || sign === ">>" ? spell`(${part})` : binding(precedence, part);
  }
  const prefix = reader.lookUp(PREFIX);
  if (prefix !== undefined) return binding(UNARY, spell`${prefix}${operand(next(), POSTFIX)}`);
  const cast = reader.lookUp(CASTS);
  if (cast !== undefined) return spell`${cast}<${grammar.type()}>(${next()})`;
  const member = reader.lookUp(MEMBERS);
  if (member !== undefined) return spell`${operand(next(), POSTFIX)}${member}${next()}`;
  const ofType = reader.lookUp(OF_TYPE);
  const keyword = ofType ?? reader.lookUp(OF_VALUE);
  if (keyword !== undefined) return binding(UNARY, spell`${keyword} (${ofType ? grammar.type() : next()})`);
  if (reader.accept("qu")) {
    return binding(ASSIGNMENT, spell`${operand(next(), CONDITIONAL)} ? ${next()} : ${operand(next(), ASSIGNMENT)}`);
  }
  if (reader.accept("cl")) return spell`${operand(next(), POSTFIX)}(${reader.until("E", next)})`;
  if (reader.accept("ix")) return spell`${operand(next(), POSTFIX)}[${next()}]`;
  if (reader.accept("cv")) {
    return binding(CAST, spell`(${grammar.type()})(${reader.accept("_") ? reader.until("E", next) : next()})`);
  }
  return undefined;
}

export function expression(grammar: Grammar): Part {
  const { reader } = grammar;
  const next = (): Part => expression(grammar);
  return reader.nested(() => {
    if (reader.accept("L")) return literal(grammar);
    if (reader.peek() === "T") return grammar.templateParameter();
    const parameter = reader.match(FUNCTION_PARAMETER);
    if (parameter !== undefined) return word(`fp${parameter[1]}`);
    if (reader.accept("fpT")) return word("this");
    if (reader.accept("tl")) return spell`${grammar.type()}{${reader.until("E", next)}}`;
    if (reader.accept("il")) return spell`{${reader.until("E", next)}}`;
    if (reader.accept("sp")) return expansion(next());
    if (reader.accept("sZ")) return spell`sizeof...(${expansion(next())})`;
    const fold = ["fl", "fr"].find((code) => reader.accept(code));
    if (fold === undefined) return operation(grammar, next) ?? dependentName(grammar);
    const sign = reader.lookUp(INFIX)?.sign;
    if (sign === undefined) throw new NotReadable();
    const pack = expansion(next());
    return fold === "fl" ? spell`(... ${sign} (${pack}))` : spell`((${pack}) ${sign} ...)`;
  });
}
