/**
 * The names and types of the Itanium C++ ABI's mangling, as far as functions use them. It reads each letter once.
 *
 * @module
 */

import { expression, type Grammar, OPERATORS } from "./expressions.ts";
import {
  array,
  callable,
  expansion,
  instance,
  memberPointer,
  NotReadable,
  type Part,
  pointer,
  qualified,
  reference,
  scoped,
  spell,
  word,
} from "./printer.ts";
import { Reader } from "./reader.ts";

const BUILT_IN_TYPES = new Map(Object.entries({
  v: "void",
  w: "wchar_t",
  b: "bool",
  c: "char",
  a: "signed char",
  h: "unsigned char",
  s: "short",
  t: "unsigned short",
  i: "int",
  j: "unsigned int",
  l: "long",
  m: "unsigned long",
  x: "long long",
  y: "unsigned long long",
  n: "__int128",
  o: "unsigned __int128",
  f: "float",
  d: "double",
  e: "long double",
  g: "__float128",
  z: "...",
  Dh: "half",
  Di: "char32_t",
  Ds: "char16_t",
  Du: "char8_t",
  Da: "auto",
  Dc: "decltype(auto)",
  Dn: "std::nullptr_t",
}));

const STANDARD_NAMES = new Map(
  Object.entries({ Sa: "allocator", Sb: "basic_string", Ss: "string", Si: "istream", So: "ostream", Sd: "iostream" }),
);
const REFERENCES = new Map([["R", "&"], ["O", "&&"]]);

const QUALIFIERS = /(r?)(V?)(K?)/y;
const SUBSTITUTION = /S([0-9A-Z]*)_/y;
const TEMPLATE_PARAMETER = /T(?:L(\d+)_)?(\d*)_/y;
const STRUCTOR = /C[1-5]|D[0-5]/y;
const DISCRIMINATOR = /_\d|__\d+_/y;
const SIZED_FLOAT = /DF(\d+)_/y;
const SIZED_INTEGER = /D([BU])(\d+)_/y;
const FUNCTION_END = /([RO]?)E/y;

/** What the name of a function says about its signature. */
interface Declaration {
  isTemplate: boolean;
  /** As a constructor has not. */
  hasResult: boolean;
  qualifiers: string;
}

/** Numbers are left out for the first, and count from 0 for the second. */
const ordinal = (digits: string | undefined, radix: number): number => digits ? parseInt(digits, radix) + 1 : 0;

export class Parser implements Grammar {
  readonly reader: Reader;
  readonly #substitutions: Part[] = [];
  /** By level, what template parameters stand for. */
  #parameters: Part[][] = [];
  readonly #packs = new Map<Part, Part[]>();
  /** In a lambda's signature, a parameter that is not known is `auto`. In a constraint, none is known. */
  #within: "lambda" | "constraint" | undefined;

  /** `text` is what follows `_Z`. */
  constructor(text: string) {
    this.reader = new Reader(text);
  }

  symbol(): { name: Part; signature: Part } {
    const symbol = this.#encoding();
    if (!this.reader.isAtEnd) throw new NotReadable();
    return symbol;
  }

  entity(): Part {
    const outer = this.#parameters;
    this.#parameters = [];
    const { signature } = this.#encoding();
    this.#parameters = outer;
    return signature;
  }

  type(): Part {
    return this.reader.nested(() => {
      const { reader } = this;
      const builtIn = this.#builtInType();
      if (builtIn !== undefined) return word(builtIn);
      if (reader.peek() !== "S" || reader.peek(2) === "St") return this.#remember(this.#compoundType());
      const known = this.#substitution();
      return reader.peek() === "I" ? this.#remember(instance(known, this.templateArguments())) : known;
    });
  }

  dependentType(): Part {
    if (this.reader.peek() === "S") return this.#substitution();
    return this.#remember(this.reader.peek() === "T" ? this.templateParameter() : this.#decltype());
  }

  templateParameter(): Part {
    const found = this.reader.match(TEMPLATE_PARAMETER);
    if (found === undefined) throw new NotReadable();
    if (this.#within === "constraint") return word(found[0].slice(0, -1));
    const argument = this.#parameters[ordinal(found[1], 10)]?.[ordinal(found[2], 10)];
    if (argument === undefined && this.#within !== "lambda") throw new NotReadable();
    const pack = this.#packs.get(argument);
    return pack === undefined ? argument ?? word("auto") : (printer) => printer.elementOf(pack);
  }

  /** Those of a declaration are what template parameters stand for from then on. */
  templateArguments(declaration?: Declaration): Part[] {
    const args: Part[] = [];
    this.reader.expect("I");
    if (declaration !== undefined) this.#parameters = [args];
    while (!this.reader.accept("E")) {
      if (this.reader.accept("Q")) this.#inside("constraint", () => expression(this));
      else args.push(this.#templateArgument());
    }
    return args;
  }

  operatorName(declaration?: Declaration): Part {
    const sign = this.reader.lookUp(OPERATORS);
    if (sign !== undefined) return word(`operator${sign}`);
    this.reader.expect("cv");
    if (declaration !== undefined) declaration.hasResult = false;
    return spell`operator ${this.type()}`;
  }

  #encoding(): { name: Part; signature: Part } {
    const { reader } = this;
    const isOver = (): boolean => reader.isAtEnd || "EQ".includes(reader.peek());
    const declaration = { isTemplate: false, hasResult: true, qualifiers: "" };
    const name = this.#name(declaration);
    if (isOver()) return { name, signature: name };
    const result = declaration.isTemplate && declaration.hasResult ? this.type() : undefined;
    const parameters = this.#parameterTypes(isOver);
    const constraint = reader.accept("Q") ? spell` requires ${this.#inside("constraint", () => expression(this))}` : "";
    return { name, signature: callable(result, name, parameters, spell`${declaration.qualifiers}${constraint}`) };
  }

  #parameterTypes(isOver: () => boolean): Part {
    const types: Part[] = [];
    if (!this.reader.accept("v")) {
      do types.push(this.type()); while (!isOver());
    }
    return spell`${types}`;
  }

  #name(declaration?: Declaration): Part {
    const { reader } = this;
    if (reader.accept("N")) return this.#nestedName(declaration);
    if (reader.accept("Z")) return reader.nested(() => this.#localName(declaration));
    const scope = reader.accept("St") ? word("std") : undefined;
    const isKnown = reader.peek() === "S";
    const name = isKnown ? this.#substitution() : this.#unqualifiedName(scope, declaration);
    if (reader.peek() !== "I") return name;
    if (declaration !== undefined) declaration.isTemplate = true;
    return instance(isKnown ? name : this.#remember(name), this.templateArguments(declaration));
  }

  #nestedName(declaration?: Declaration): Part {
    const { reader } = this;
    const qualifiers = this.#qualifiers();
    const sign = reader.lookUp(REFERENCES);
    let name = reader.accept("St") ? word("std") : reader.peek() === "S" ? this.#substitution() : undefined;
    for (;;) {
      const isTemplate = reader.peek() === "I" && name !== undefined;
      if (isTemplate) name = instance(name!, this.templateArguments(declaration));
      else if (reader.peek() === "T") name = this.templateParameter();
      else if (/D[tT]/.test(reader.peek(2))) name = this.#decltype();
      else name = this.#unqualifiedName(name, declaration);
      if (reader.accept("E")) {
        Object.assign(declaration ?? {}, { isTemplate, qualifiers: qualifiers + (sign ? ` ${sign}` : "") });
        return name;
      }
      this.#remember(name);
      reader.accept("M");
    }
  }

  #localName(declaration?: Declaration): Part {
    const owner = this.entity();
    this.reader.expect("E");
    const outer = this.#parameters;
    this.#parameters = [];
    const name = scoped(owner, this.#name(declaration));
    if (declaration === undefined) this.#parameters = outer;
    this.reader.match(DISCRIMINATOR);
    return name;
  }

  #unqualifiedName(scope: Part | undefined, declaration?: Declaration): Part {
    const { reader } = this;
    reader.accept("L");
    let name: Part;
    const structor = scope && reader.match(STRUCTOR)?.[0];
    if (structor !== undefined) {
      if (declaration !== undefined) declaration.hasResult = false;
      name = (printer) => ({ left: (structor[0] === "D" ? "~" : "") + (printer.print(scope!).base ?? "") });
    } else if (reader.isAtDigit) {
      const identifier = reader.identifier();
      name = word(identifier.startsWith("_GLOBAL__N") ? "(anonymous namespace)" : identifier);
    } else if (reader.accept("Ut")) {
      name = word(`'unnamed${reader.digits()}'`);
      reader.expect("_");
    } else {
      name = reader.accept("Ul") ? this.#lambda(declaration) : this.operatorName(declaration);
    }
    let tags = "";
    while (reader.accept("B")) tags += `[abi:${reader.identifier()}]`;
    return scoped(
      scope,
      tags === "" ? name : (printer) => ({ ...printer.print(name), left: printer.whole(name) + tags }),
    );
  }

  #lambda(declaration?: Declaration): Part {
    const { reader } = this;
    const outer = this.#parameters;
    const own: Part[] = [];
    this.#parameters = [...declaration === undefined ? outer : [], own];
    while (reader.accept("Ty")) own.push(word(own.length === 0 ? "$T" : `$T${own.length - 1}`));
    const parameters = this.#inside("lambda", () => this.#parameterTypes(() => reader.peek() === "E"));
    this.#parameters = outer;
    reader.expect("E");
    const template = own.length === 0 ? "" : spell`<${own.map((name) => spell`typename ${name}`)}>`;
    const name = spell`'lambda${reader.digits()}'${template}(${parameters})`;
    reader.expect("_");
    return name;
  }

  #builtInType(): string | undefined {
    const { reader } = this;
    if (reader.accept("DF16b")) return "std::bfloat16_t";
    const float = reader.match(SIZED_FLOAT);
    return float === undefined ? reader.lookUp(BUILT_IN_TYPES) : `_Float${float[1]}`;
  }

  #compoundType(): Part {
    const { reader } = this;
    const qualifiers = this.#qualifiers();
    const isNoexcept = reader.accept("Do");
    if (reader.accept("F")) return this.#functionType(qualifiers, isNoexcept);
    if (qualifiers !== "") return qualified(this.type(), qualifiers);
    if (reader.accept("U")) {
      // An address space and the usual qualifiers after it are one substitution.
      const [space, others] = [reader.identifier(), this.#qualifiers()];
      return qualified(this.type(), `${others} ${space}`);
    }
    if (reader.accept("u")) {
      const name = word(reader.identifier());
      return reader.peek() === "I" ? spell`${name}(${this.templateArguments()})` : name;
    }
    if (reader.accept("P")) return pointer(this.type());
    const sign = reader.lookUp(REFERENCES);
    if (sign !== undefined) return reference(this.type(), sign);
    if (reader.accept("C")) return qualified(this.type(), " complex");
    if (reader.accept("M")) return memberPointer(this.type(), this.type());
    if (reader.accept("A")) return array(this.#length(), this.type());
    if (reader.accept("Dp")) return expansion(this.type());
    if (reader.accept("Dv")) {
      const length = this.#length();
      return spell`${this.type()} vector[${length}]`;
    }
    const integer = reader.match(SIZED_INTEGER);
    if (integer !== undefined) return word(`${integer[1] === "U" ? "unsigned " : ""}_BitInt(${integer[2]})`);
    if (reader.peek() === "D") return this.#decltype();
    if (reader.peek() !== "T") return this.#name();
    const parameter = this.templateParameter();
    return reader.peek() === "I" ? instance(this.#remember(parameter), this.templateArguments()) : parameter;
  }

  #functionType(qualifiers: string, isNoexcept: boolean): Part {
    const { reader } = this;
    reader.accept("Y");
    const result = this.type();
    const parameters = this.#parameterTypes(() => /^[RO]?E/.test(reader.peek(2)));
    const end = reader.match(FUNCTION_END);
    if (end === undefined) throw new NotReadable();
    const tail = qualifiers + (end[1] && ` ${REFERENCES.get(end[1])}`) + (isNoexcept ? " noexcept" : "");
    return callable(result, undefined, parameters, word(tail));
  }

  #length(): Part {
    const { reader } = this;
    const length = reader.isAtDigit || reader.peek() === "_" ? word(reader.digits()) : expression(this);
    reader.expect("_");
    return length;
  }

  #decltype(): Part {
    if (!this.reader.accept("Dt")) this.reader.expect("DT");
    const type = spell`decltype(${expression(this)})`;
    this.reader.expect("E");
    return type;
  }

  #qualifiers(): string {
    const [, isRestrict, isVolatile, isConst] = this.reader.match(QUALIFIERS)!;
    return (isConst && " const") + (isVolatile && " volatile") + (isRestrict && " restrict");
  }

  #templateArgument(): Part {
    return this.reader.nested(() => {
      const { reader } = this;
      if (/T[yknpt]/.test(reader.peek(2))) this.#skipParameterDeclaration();
      if (reader.peek() === "L") return expression(this);
      if (reader.accept("X")) {
        const value = expression(this);
        reader.expect("E");
        return value;
      }
      if (!reader.accept("J")) return this.type();
      const elements = reader.until("E", () => this.#templateArgument());
      const pack = spell`${elements}`;
      this.#packs.set(pack, elements);
      return pack;
    });
  }

  /** It tells overloads apart and is not printed, but later substitutions count its types. */
  #skipParameterDeclaration(): void {
    const { reader } = this;
    reader.nested(() => {
      if (reader.accept("Tn")) this.type();
      else if (reader.accept("Tk")) this.#inside("constraint", () => this.#name());
      else if (reader.accept("Tp")) this.#skipParameterDeclaration();
      else if (reader.accept("Tt")) {
        this.#inside("constraint", () => reader.until("E", () => this.#skipParameterDeclaration()));
      } else reader.expect("Ty");
    });
  }

  #substitution(): Part {
    const standard = this.reader.lookUp(STANDARD_NAMES);
    if (standard !== undefined) return scoped(word("std"), word(standard));
    const found = this.reader.match(SUBSTITUTION);
    const part = found && this.#substitutions[ordinal(found[1], 36)];
    if (part === undefined) throw new NotReadable();
    return part;
  }

  #remember(part: Part): Part {
    this.#substitutions.push(part);
    return part;
  }

  #inside<Result>(place: "lambda" | "constraint", read: () => Result): Result {
    const outer = this.#within;
    this.#within = place;
    const result = read();
    this.#within = outer;
    return result;
  }
}
