/**
 * The contract of comgr's `amd_comgr_hotswap_rewrite_with_options`, on this engine. Where comgr would hand back an
 * unpatched object as a success, this gives `ERROR`.
 *
 * @module
 */

import { machineNumberOf } from "../object/processor.ts";
import { readCodeObject, sniffProcessor } from "../object/read.ts";
import { isSymbolTable, STT_FUNC } from "../object/symbols.ts";
import type { Section } from "../object/types.ts";
import { DEFAULT_RECIPE } from "../recipe/built_in.ts";
import { Plans } from "../recipe/plans.ts";
import { rewriteObject } from "../rewrite/rewrite.ts";
import { InputError } from "../support/errors.ts";
import { counted, hex, printable } from "../support/text.ts";
import { COMGR_OPTIONS_SIZE, ComgrFlag, type ComgrRequest, type ComgrResult } from "./contract.ts";
import * as elf from "../object/elf.ts";

/** comgr takes none of the short names that `--from` and `--to` do. */
const FULL_NAME = /^amdgcn-amd-amdhsa--(gfx[0-9a-f]+(?:-strict)?|gfx12-5-generic)((?::[a-z0-9-]+[+-])*)$/;
const GENERIC = "gfx12-5-generic";
const STT_GNU_IFUNC = 10;
const SYMBOL_INFO = 4;
const SYMBOL_SECTION = 6;

/** Never changes the input. Throws only for a bug of ours. */
export async function comgrRewrite(request: ComgrRequest): Promise<ComgrResult> {
  let failure: "INVALID_ARGUMENT" | "ERROR" = "INVALID_ARGUMENT";
  try {
    const { input } = request;
    if (input === undefined || input.length === 0) throw new InputError("The input is missing or empty");
    const plans = plansFor(request);
    if (plans.passes.length === 0 && !plans.conversion.targetsA0) {
      return { status: "SUCCESS", output: input, log: ["nothing is selected, so the input is copied"] };
    }
    if (isDataOnly(input)) {
      return { status: "SUCCESS", output: input, log: ["the object has no code, so it is copied"] };
    }
    const needsStandIn = checkProcessor(input, request.source!);
    failure = "ERROR";
    return await rewrite(input, plans, needsStandIn);
  } catch (error) {
    if (error instanceof InputError) return { status: failure, log: [printable(error.message)] };
    if (!(error instanceof RangeError && /allocation failed/i.test(error.message))) throw error;
    return { status: "OUT_OF_RESOURCES", log: ["There is not enough memory"] };
  }
}

function plansFor({ source, target, options }: ComgrRequest): Plans {
  if (options === undefined || options.size < COMGR_OPTIONS_SIZE) {
    throw new InputError("The options are missing or too short");
  }
  const { flags } = options;
  if (flags !== (flags & (ComgrFlag.EntryTrampolines | ComgrFlag.StrictMode))) {
    throw new InputError(`The flags ${hex(flags)} have an unknown bit`);
  }
  const [from, to] = [source, target].map((name = "") => {
    if (!FULL_NAME.test(name)) throw new InputError(`"${name}" is no ISA name such as amdgcn-amd-amdhsa--gfx1250`);
    return name;
  });
  if (from.includes(GENERIC) !== to.includes(GENERIC)) {
    throw new InputError("The source and target processors must match");
  }
  // The generic processor has no steppings, which is all that its row shares with any gfx125x but gfx1250.
  const concrete = (name: string): string => name.replace(GENERIC, "gfx1251");
  return new Plans({
    ...DEFAULT_RECIPE,
    from: concrete(from),
    to: concrete(to),
    entryTrampolines: (flags & ComgrFlag.EntryTrampolines) !== 0,
    strictMode: (flags & ComgrFlag.StrictMode) !== 0,
  });
}

/** @throws {InputError} If the input has no `.text`, or an empty one though something promises code. */
function isDataOnly(input: Uint8Array): boolean {
  if (input.length < elf.HEADER_SIZE || !elf.isElf64LittleEndian(input)) throw new InputError("The input is not ELF64");
  const { sections } = elf.readElfTables(input);
  const text = sections.find(({ name }) => name === ".text");
  if (text === undefined) throw new InputError("The input has no .text section");
  if (text.size > 0) return false;
  const hasCode = sections.some(({ flags, size }) => flags & elf.SHF_EXECINSTR && size > 0) ||
    sections.some((section) => isSymbolTable(section) && definesFunction(input, section)) ||
    readCodeObject(input).kernels.length > 0;
  if (hasCode) throw new InputError("The .text section is empty, but the object has functions or other code");
  return true;
}

function definesFunction(input: Uint8Array, table: Section): boolean {
  const view = elf.viewOf(elf.contentsOf(input, table));
  for (let at = 0; at + elf.SYMBOL_SIZE <= view.byteLength; at += elf.SYMBOL_SIZE) {
    const type = view.getUint8(at + SYMBOL_INFO) & 0xf;
    if ((type === STT_FUNC || type === STT_GNU_IFUNC) && view.getUint16(at + SYMBOL_SECTION, true) !== 0) return true;
  }
  return false;
}

/** Says whether the object is for another gfx125x, as the request says it is. */
function checkProcessor(input: Uint8Array, source: string): boolean {
  const actual = sniffProcessor(input) ?? "another machine";
  const named = FULL_NAME.exec(source)![1];
  if (actual.startsWith("gfx1250")) return false;
  const hasNoNumber = machineNumberOf(named) === undefined && actual.startsWith("unknown");
  if (actual === named || hasNoNumber) return true;
  throw new InputError(`The input is for ${actual}, not ${named}`);
}

/**
 * Another gfx125x gets only the entry prologue, which is the same for all. It is decoded as gfx1250, whose encodings
 * it shares; an instruction that gfx1250 lacks refuses it.
 */
async function rewrite(input: Uint8Array, plans: Plans, needsStandIn: boolean): Promise<ComgrResult> {
  const withMachine = (bytes: Uint8Array, machine: number): Uint8Array =>
    needsStandIn ? bytes.with(elf.Header.flags, machine) : bytes;
  const { bytes, refusals, siteCounts, warnings, notices } = await rewriteObject(
    withMachine(input, machineNumberOf("gfx1250")!),
    plans.planFor({ path: "" }),
    { listsSites: false },
  );
  if (bytes === undefined) {
    const log = refusals.map(({ kernel, address, instruction, reason, advice }) =>
      printable(`${kernel} ${hex(address)}: ${instruction}: ${reason}. ${advice}`)
    );
    return { status: "ERROR", log };
  }
  const log = [
    ...Object.entries(siteCounts).map(([pass, count]) => `${pass}: ${counted(count, "site")}`),
    ...warnings.map(({ kernel, address, message }) => `warning: ${kernel} ${hex(address)}: ${message}`),
    ...notices,
  ];
  return { status: "SUCCESS", output: withMachine(bytes, input[elf.Header.flags]), log: log.map(printable) };
}
