/**
 * Compiles a selector's data to a test on kernels.
 *
 * @module
 */

// @ts-types="@types/picomatch"
import picomatch from "picomatch";
import type { DecodedObject } from "../analysis/decode.ts";
import { Instruction } from "../analysis/instruction.ts";
import { sizeOf } from "../analysis/instruction_count.ts";
import type { Program } from "../analysis/program.ts";
import { cached } from "../support/cached.ts";
import { demangledForms } from "../support/demangle.ts";
import { InputError } from "../support/errors.ts";
import { expandRange, fitsGlob } from "../support/glob.ts";
import { printable } from "../support/text.ts";
import type { Target } from "../target/target.ts";
import { readComparison } from "./comparison.ts";
import type { Mistakes, Path } from "./document.ts";
import { type NameFilter, nameOf, type ObjectOrigin, type Selector, type Subject, subjectName } from "./model.ts";
import { otherSize, Pattern } from "./pattern.ts";
import { readPerTarget } from "./per_target.ts";
import { covers, loopRanges, type LoopTest, type Ranges, siteRanges, stretchesOf } from "./places.ts";
import type { LoopData, SelectorData } from "./schema.ts";

type Test<T> = (value: T) => boolean;

const REGULAR_EXPRESSION = /^\/(.+)\/([imsu]*)$/s;

/** A glob, or a `/regular expression/`, which may match anywhere in the text. */
function textTest(pattern: string, isPath: boolean): Test<string> {
  const [, source, flags] = REGULAR_EXPRESSION.exec(pattern) ?? [];
  if (/\p{Cc}/u.test(pattern)) {
    throw new InputError(
      "this holds a line break or a control character; write a list, and single quotes around a backslash",
    );
  }
  if (source === undefined && !isPath && /[\s;,<]|::/.test(pattern.replace(/\{\S*\}|\[.*?\]|\\./g, ""))) {
    throw new InputError(
      "this is more than one name, or a demangled one; write a list of symbols, such as [a_*, b_*], or use the key demangled",
    );
  }
  try {
    if (source !== undefined) {
      const expression = new RegExp(source, flags);
      return (text) => expression.test(text);
    }
    const isMatch = picomatch(pattern, { dot: true, nonegate: true, posix: true, bash: !isPath, expandRange });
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

let lastSpelt = { name: "", forms: [""] };

/** Every rule asks about one name before any asks about the next. */
function spellings(name: string): readonly string[] {
  if (name !== lastSpelt.name) {
    const forms = demangledForms(name);
    lastSpelt = { name, forms: forms.length === 0 ? [name] : forms };
  }
  return lastSpelt.forms;
}

const withoutSpaces = (text: string): string => text.replaceAll(" ", "");
const bareSpellings = (name: string): string[] => spellings(name).map(withoutSpaces);

/** A C++ name has brackets and stars of its own, so only `*` and `?` are special in a glob. Spaces do not count. */
function demangledTest(pattern: string): Test<string> {
  const glob = withoutSpaces(pattern);
  const fits = REGULAR_EXPRESSION.test(pattern)
    ? textTest(pattern, false)
    : (form: string): boolean => fitsGlob(glob, withoutSpaces(form));
  return (name) => spellings(name).some((form) => fits(form));
}

function nameFilter({ name, demangled }: SelectorData): NameFilter | undefined {
  if (name !== undefined) return { prefixes: name.map((pattern) => /^(\w+)[\w.*?]*$/.exec(pattern)?.[1] ?? "") };
  const prefixes = demangled?.map((pattern) => withoutSpaces(pattern).split(/^\/|[*?]/)[0]);
  return prefixes && { prefixes, spell: bareSpellings };
}

function contains(program: Program, blocks: readonly number[], pattern: Pattern, eitherSize: boolean): boolean {
  const { blockStarts, ids } = program;
  return blocks.some((block) => {
    for (let index = blockStarts[block]; index < blockStarts[block + 1]; index++) {
      if (!pattern.ids.has(ids[index])) continue;
      if (pattern.matchAt(new Instruction(program, index, block), undefined, eitherSize) !== undefined) return true;
    }
    return false;
  });
}

/** The test throws `InputError` where its answer hangs on a spelling that is for the other wave size. */
function hasTest(
  texts: readonly string[],
  path: Path,
  targets: readonly Target[],
  mistakes: Mistakes,
): NonNullable<LoopTest["holds"]> {
  const readings = readPerTarget(
    targets,
    mistakes,
    (target, own) => texts.flatMap((text, n) => own.attempt([...path, n], () => new Pattern(text, target)) ?? []),
  );
  return (program, code, blocks) => {
    const { target, value: patterns } = readings.find(({ target }) => target.isa === program.isa)!;
    if (patterns.some((pattern) => contains(program, blocks, pattern, false))) return true;
    const other = otherSize(target);
    if (other === undefined || !patterns.some((pattern) => contains(program, blocks, pattern, true))) return false;
    throw new InputError(printable(
      `${mistakes.document.locate(path)}: this spells an operand as wave${other.isa.waveSize} code has it, and ` +
        `${nameOf(program, code)} is wave${program.isa.waveSize}; list both spellings, or add wave-size`,
    ));
  };
}

/** Whether a selector picks a kernel, or any instruction of it. */
export function picksAnyOf(selector: Selector, subject: Subject): boolean {
  if (selector.matches(subject)) return true;
  if (selector.ranges === undefined) return false;
  const { origin, kernel, decoded, code } = subject;
  return ownStretches(selector)(decoded).get(code)
    ?.some(({ address }) => selector.matches({ origin, kernel, decoded, code, address })) ?? false;
}

const ownStretches = cached(({ ranges }: Selector) =>
  cached((decoded: DecodedObject) => stretchesOf(decoded.program, [ranges!(decoded)]))
);

/** One that holds where all of them do. */
export function allOf(selectors: readonly Selector[]): Selector {
  const placed = selectors.flatMap(({ ranges }) => ranges ?? []);
  return selectors.length === 1 ? selectors[0] : {
    data: { all: selectors.map(({ data }) => data) },
    matches: (subject) => selectors.every((each) => each.matches(subject)),
    pathAnswers: (origin) => selectors.flatMap((each) => each.pathAnswers(origin)),
    ranges: placed.length === 0 ? undefined : (decoded) => placed.flatMap((ranges) => ranges(decoded)),
    keepsToRanges: selectors.some(({ keepsToRanges }) => keepsToRanges),
    names: selectors.find(({ names }) => names !== undefined)?.names,
  };
}

export function compileSelector(
  data: SelectorData,
  path: Path,
  targets: readonly Target[],
  mistakes: Mistakes,
): Selector {
  const originTests: Test<ObjectOrigin>[] = [];
  const placed: Ranges[] = [];

  function placedBy(ranges: Ranges): Test<Subject> {
    placed.push(ranges);
    return (subject) => subject.address !== undefined && covers(ranges(subject.decoded), subject.address);
  }

  function loopTest({ innermost, depth, has }: LoopData, path: Path): LoopTest {
    const depths = depth?.flatMap((text, n) => mistakes.attempt([...path, "depth", n], () => numberTest(text)) ?? []);
    return {
      innermost,
      depth: (value) => depths?.some((test) => test(value)) ?? true,
      holds: has && hasTest(has, [...path, "has"], targets, mistakes),
    };
  }

  function compile(data: SelectorData, path: Path): Test<Subject> {
    const tests: Test<Subject>[] = [];
    /** One of the key's values must hold. An attribute that the kernel lacks satisfies none. */
    function anyOf<Given, Value>(
      key: keyof SelectorData,
      given: readonly Given[] | undefined,
      read: (given: Given, n: number) => Test<Value>,
    ): Test<Value | undefined> {
      const each = (given ?? []).flatMap((one, n) => mistakes.attempt([...path, key, n], () => read(one, n)) ?? []);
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
    const demangled = anyOf("demangled", data.demangled, demangledTest);
    const has = data.has && hasTest(data.has, [...path, "has"], targets, mistakes);
    const sgprs = anyOf("sgpr-count", data["sgpr-count"], numberTest);
    const vgprs = anyOf("vgpr-count", data["vgpr-count"], numberTest);
    const size = anyOf("code-size", data["code-size"], numberTest);
    const waveSize = data["wave-size"];
    tests.push(
      (subject) => name(subjectName(subject)) && demangled(subjectName(subject)),
      ({ kernel }) => sgprs(kernel?.sgprCount) && vgprs(kernel?.vgprCount),
      (subject) =>
        waveSize === undefined || waveSize === (subject.kernel?.descriptor ?? subject.decoded.program.isa).waveSize,
      (subject) => data["code-size"] === undefined || size(sizeOf(subject.decoded.program, subject.code)),
      anyOf("at", data.at, (site) => placedBy(siteRanges(site))),
      anyOf("loop", data.loop, (loop, n) => placedBy(loopRanges(loopTest(loop, [...path, "loop", n])))),
      (subject) => has === undefined || has(subject.decoded.program, subject.code, subject.code.blocks),
      ...(data.all ?? []).map((part, n) => compile(part, [...path, "all", n])),
    );
    const alternatives = data.any?.map((part, n) => compile(part, [...path, "any", n]));
    if (alternatives !== undefined) tests.push((subject) => alternatives.some((test) => test(subject)));
    const excluded = data.not && compile(data.not, [...path, "not"]);
    if (excluded !== undefined) tests.push((subject) => !excluded(subject));
    return (subject) => tests.every((test) => test(subject));
  }

  const matches = compile(data, path);
  return {
    data,
    matches,
    pathAnswers: (origin) => originTests.map((test) => test(origin)),
    ranges: placed.length === 0 ? undefined : (decoded) => placed.flatMap((ranges) => ranges(decoded)),
    keepsToRanges: data.at !== undefined || data.loop !== undefined,
    names: nameFilter(data),
  };
}
