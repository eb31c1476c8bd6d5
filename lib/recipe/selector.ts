/**
 * Compiles a selector's data to a test on kernels.
 *
 * @module
 */

// @ts-types="@types/picomatch"
import picomatch from "picomatch";
import type { DecodedObject } from "../analysis/decode.ts";
import type { CodeFunction } from "../analysis/graph.ts";
import { Instruction } from "../analysis/instruction.ts";
import { ownerName } from "../analysis/names.ts";
import type { Program } from "../analysis/program.ts";
import { sizeOf } from "../rewrite/pipeline.ts";
import { InputError } from "../support/errors.ts";
import { printable } from "../support/text.ts";
import type { Target } from "../target/target.ts";
import { readComparison } from "./comparison.ts";
import type { Mistakes, Path } from "./document.ts";
import type { ObjectOrigin, Selector, Subject } from "./model.ts";
import { otherSize, Pattern } from "./pattern.ts";
import { readPerTarget } from "./per_target.ts";
import type { SelectorData, SiteData } from "./schema.ts";

type Test<T> = (value: T) => boolean;

/** A glob, or a `/regular expression/`, which may match anywhere in the text. */
function textTest(pattern: string, isPath: boolean): Test<string> {
  const [, source, flags] = /^\/(.+)\/([imsu]*)$/s.exec(pattern) ?? [];
  if (/\p{Cc}/u.test(pattern)) {
    throw new InputError(
      "this holds a line break or a control character; write a list, and single quotes around a backslash",
    );
  }
  if (source === undefined && !isPath && /[\s;,]/.test(pattern.replace(/\{\S*\}|\[.*?\]|\\./g, ""))) {
    throw new InputError("this is more than one name, or a demangled one; write a list of symbols, such as [a_*, b_*]");
  }
  try {
    if (source !== undefined) {
      const expression = new RegExp(source, flags);
      return (text) => expression.test(text);
    }
    const isMatch = picomatch(pattern, { dot: true, nonegate: true, bash: !isPath });
    if (!isPath) return (text) => isMatch(text);
    return (path) => path.split("/").some((_, n, parts) => isMatch(parts.slice(n).join("/")));
  } catch (error) {
    throw new InputError((error as Error).message);
  }
}

function numberTest(text: string | number): Test<number> {
  const comparison = readComparison(text);
  if (comparison !== undefined) return comparison.holds;
  throw new InputError(`"${text}" is no comparison; write one such as 64, ">=104" or "32..64"`);
}

export function nameOf(program: Program, { blocks }: CodeFunction): string {
  return ownerName(program, program.graph.firstWords[blocks[0]]);
}

function contains({ decoded: { program }, code }: Subject, pattern: Pattern, eitherSize: boolean): boolean {
  const { blockStarts, ids } = program;
  return code.blocks.some((block) => {
    for (let index = blockStarts[block]; index < blockStarts[block + 1]; index++) {
      if (
        pattern.ids.has(ids[index]) && pattern.matchAt(new Instruction(program, index, block), undefined, eitherSize)
      ) {
        return true;
      }
    }
    return false;
  });
}

/** The test throws `InputError` where its answer hangs on a spelling that is for the other wave size. */
function hasTest(texts: readonly string[], path: Path, targets: readonly Target[], mistakes: Mistakes): Test<Subject> {
  const readings = readPerTarget(
    targets,
    mistakes,
    (target, own) => texts.flatMap((text, n) => own.attempt([...path, n], () => new Pattern(text, target)) ?? []),
  );
  return (subject) => {
    const { program } = subject.decoded;
    const { target, value: patterns } = readings.find(({ target }) => target.isa === program.isa)!;
    if (patterns.some((pattern) => contains(subject, pattern, false))) return true;
    const other = otherSize(target);
    if (other === undefined || !patterns.some((pattern) => contains(subject, pattern, true))) return false;
    throw new InputError(printable(
      `${mistakes.document.locate(path)}: this spells an operand as wave${other.isa.waveSize} code has it, and ` +
        `${nameOf(program, subject.code)} is wave${program.isa.waveSize}; list both spellings, or add wave-size`,
    ));
  };
}

function addressesOf({ kernel, offset = 0, address }: SiteData, { program: { object } }: DecodedObject): number[] {
  if (address !== undefined) return [address];
  const entries = object.kernels.filter(({ name }) => name === kernel).map(({ entry }) => entry);
  const functions = object.symbols.filter(({ name, kind }) => name === kernel && kind === "function");
  const [, unnamed] = /^function_(0x[\da-f]+)$/.exec(kernel!) ?? [];
  const starts = [...entries, ...entries.length > 0 ? [] : functions.map((symbol) => symbol.address)];
  return (starts.length === 0 && unnamed !== undefined ? [Number(unnamed)] : starts).map((start) => start + offset);
}

export function compileSelector(
  data: SelectorData,
  path: Path,
  targets: readonly Target[],
  mistakes: Mistakes,
): Selector {
  const originTests: Test<ObjectOrigin>[] = [];
  const sites: SiteData[] = [];

  function compile(data: SelectorData, path: Path): Test<Subject> {
    const tests: Test<Subject>[] = [];
    /** One of the key's values must hold. An attribute that the kernel lacks satisfies none. */
    function anyOf<Given, Value>(
      key: keyof SelectorData,
      given: readonly Given[] | undefined,
      read: (given: Given) => Test<Value>,
    ): Test<Value | undefined> {
      const each = (given ?? []).flatMap((one, n) => mistakes.attempt([...path, key, n], () => read(one)) ?? []);
      return (value) => given === undefined || (value !== undefined && each.some((test) => test(value)));
    }

    const file = anyOf("file", data.file, (pattern) => textTest(pattern, true));
    const member = anyOf("member", data.member, (pattern) => textTest(pattern, true));
    if (data.file !== undefined || data.member !== undefined) {
      const fitsOrigin = (origin: ObjectOrigin): boolean => file(origin.path) && member(origin.member);
      originTests.push(fitsOrigin);
      tests.push(({ origin }) => fitsOrigin(origin));
    }
    const name = anyOf("name", data.name, (pattern) => textTest(pattern, false));
    const sgprs = anyOf("sgpr-count", data["sgpr-count"], numberTest);
    const vgprs = anyOf("vgpr-count", data["vgpr-count"], numberTest);
    const size = anyOf("code-size", data["code-size"], numberTest);
    const waveSize = data["wave-size"];
    tests.push(
      (subject) => name(subject.kernel?.name ?? nameOf(subject.decoded.program, subject.code)),
      ({ kernel }) => sgprs(kernel?.sgprCount) && vgprs(kernel?.vgprCount),
      (subject) =>
        waveSize === undefined || waveSize === (subject.kernel?.descriptor ?? subject.decoded.program.isa).waveSize,
      (subject) => data["code-size"] === undefined || size(sizeOf(subject.decoded.program, subject.code)),
      anyOf("at", data.at, (site) => {
        if ((site.kernel === undefined) === (site.address === undefined) || (site.address && site.offset)) {
          throw new InputError("a site is KERNEL+OFFSET, such as gemm+0x40, or an address alone");
        }
        sites.push(site);
        return ({ address, decoded }: Subject) => address !== undefined && addressesOf(site, decoded).includes(address);
      }),
      ...data.has === undefined ? [] : [hasTest(data.has, [...path, "has"], targets, mistakes)],
      ...(data.all ?? []).map((part, n) => compile(part, [...path, "all", n])),
    );
    const alternatives = data.any?.map((part, n) => compile(part, [...path, "any", n]));
    if (alternatives !== undefined) tests.push((subject) => alternatives.some((test) => test(subject)));
    const excluded = data.not && compile(data.not, [...path, "not"]);
    if (excluded !== undefined) tests.push((subject) => !excluded(subject));
    return (subject) => tests.every((test) => test(subject));
  }

  return {
    data,
    matches: compile(data, path),
    pathAnswers: (origin) => originTests.map((test) => test(origin)),
    addresses: (decoded) => sites.flatMap((site) => addressesOf(site, decoded)),
  };
}
