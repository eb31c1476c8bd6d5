/**
 * Builds a code object from assembly with labels, without LLVM.
 *
 * | Line                         | Meaning                                                                          |
 * | ---------------------------- | -------------------------------------------------------------------------------- |
 * | `.kernel NAME KEY=VALUE...`  | a kernel; keys: `sgprs`, `vgprs`, `accum`, `preload`, `workgroup`, `lds`, `scratch`, `revision`, `size` |
 * | `.function NAME [global]`    | a device function's symbol                                                       |
 * | `.object NAME SIZE`          | a data symbol in the code                                                        |
 * | `NAME:`                      | a label, for branches, calls and expressions                                     |
 * | `.repeat N, INSTRUCTION`     | N copies                                                                         |
 * | `.words A B...`              | code, as numbers                                                                 |
 * | `.section NAME`              | another code section                                                             |
 * | `.rodata N`, `.data N`, `.bss N` | N bytes, whose address is the label `rodata`, `data` or `bss`                |
 * | `.pointer OFFSET, LABEL`     | a relocated pointer to code, in `.data`                                          |
 * | `.stripped`                  | no `.symtab`                                                                     |
 *
 * `{a - b + 4}` is a 64-bit value made of labels and numbers, and `{lo a - b}` and `{hi a - b}` are its halves. Put them in
 * `lit()` or `lit64()`, so that their size does not depend on their value. Code before any `.kernel` or `.function` is
 * the kernel `k`. Each section ends with padding, as LLVM's do.
 *
 * @module
 */

import { assemble } from "../../lib/isa/assemble.ts";
import { isaFor } from "../../lib/isa/processors.ts";
import { buildObject, layoutObject } from "../../lib/object/build.ts";
import { cached, entryOf } from "../../lib/support/cached.ts";

/** By generation, how LLVM ends a section: with which word, aligned to how many bytes, and how many words more. */
const PADDING = {
  9: { word: 0xbf800000, alignment: 64, count: 256 },
  12: { word: 0xbf9f0000, alignment: 128, count: 96 },
};
const KERNEL_KEYS = {
  sgprs: "sgprCount",
  vgprs: "vgprCount",
  accum: "accumOffset",
  preload: "preloadCount",
  workgroup: "maxWorkgroupSize",
  lds: "ldsBytes",
  scratch: "scratchBytes",
  revision: "revision",
  size: "size",
};
const BRANCH = /^(s_branch|s_cbranch_\w+|s_call_[ib]64\s+\S+,)\s+([A-Za-z_.][\w.]*)$/;

/** Generated programs repeat most of their lines. */
const assembled = cached(() => new Map());

export const GFX1250 = { processor: "gfx1250", waveSize: 32 };

/** Each processor, and both wave sizes of RDNA 4. */
export const MACHINES = [
  { processor: "gfx1250", waveSize: 32 },
  { processor: "gfx1201", waveSize: 32 },
  { processor: "gfx1200", waveSize: 64 },
  { processor: "gfx90a", waveSize: 64 },
  { processor: "gfx942", waveSize: 64 },
  { processor: "gfx950", waveSize: 64 },
];

/** Gives the object, and the address of each label. `kernelDefaults` are `KernelSpec` keys for every kernel, and `machine` has `ObjectSpec` keys. */
export function assembleProgram(text, kernelDefaults = {}, machine = GFX1250) {
  const lines = text.split("\n").map((line) => line.replace(/;.*/, "").trim()).filter((line) => line !== "");
  const firstCode = lines.findIndex((line) => !/^\.(rodata|data|bss|pointer|stripped)\b/.test(line));
  if (firstCode >= 0 && !/^\.(kernel|function)\b/.test(lines[firstCode])) lines.splice(firstCode, 0, ".kernel k");

  const draft = emit(lines, kernelDefaults, machine, undefined);
  const layout = layoutObject(draft.spec);
  const labels = { rodata: layout.rodata, data: layout.data, bss: layout.bss };
  for (const [name, place] of draft.places) labels[name] = layout.addressOf(place);
  const { spec } = emit(lines, kernelDefaults, machine, { labels, layout, places: draft.places });
  return { bytes: buildObject(spec), labels };
}

export function buildProgram(text, kernelDefaults = {}, machine = GFX1250) {
  return assembleProgram(text, kernelDefaults, machine).bytes;
}

function emit(lines, kernelDefaults, machine, known) {
  const isa = isaFor(machine.processor, machine.waveSize);
  const padding = PADDING[isa.generation];
  const spec = { ...machine, kernels: [], functions: [], variables: [], relocations: [] };
  const sections = { ".text": [] };
  const places = new Map();
  let section = ".text";
  const here = () => ({ section, offset: 4 * sections[section].length });
  const align = (bytes) => {
    while (here().offset % bytes !== 0) sections[section].push(padding.word);
  };
  const addressOf = (name) => {
    if (known !== undefined && !(name in known.labels)) throw new Error(`No label ${name}`);
    return known?.labels[name] ?? 0;
  };
  const encodeLine = (line) => {
    const branch = BRANCH.exec(line);
    if (branch !== null) {
      const distance = known === undefined ? 0 : addressOf(branch[2]) - known.layout.addressOf(here()) - 4;
      if (distance < -0x20000 || distance >= 0x20000) throw new Error(`Out of reach: ${line}`);
      line = `${branch[1]} ${distance / 4}`;
    }
    const text = line.replace(/\{(lo |hi )?([^}]*)\}/g, (_, half, sum) => evaluate(half, sum, addressOf));
    return entryOf(assembled(isa), text, () => assemble(isa, text));
  };

  for (const line of lines) {
    const [directive, first, ...rest] = line.split(/[\s,]+/);
    if (directive === ".kernel") {
      align(256);
      const settings = rest.map((pair) => pair.split("=")).map((
        [key, value],
      ) => [KERNEL_KEYS[key], key === "revision" ? value : Number(value)]);
      spec.kernels.push({ ...kernelDefaults, name: first, ...here(), ...Object.fromEntries(settings) });
    }
    if (directive === ".function") spec.functions.push({ name: first, ...here(), isGlobal: rest[0] === "global" });
    if (directive === ".object") spec.variables.push({ name: first, size: Number(rest[0]), ...here() });
    if ([".kernel", ".function", ".object"].includes(directive)) places.set(first, here());
    else if (line.endsWith(":")) places.set(line.slice(0, -1), here());
    else if (directive === ".section") sections[section = first] ??= [];
    else if ([".rodata", ".data", ".bss"].includes(directive)) spec[directive.slice(1)] = Number(first);
    else if (directive === ".words") sections[section].push(...[first, ...rest].map(Number));
    else if (directive === ".stripped") spec.stripped = true;
    else if (directive === ".pointer") {
      spec.relocations.push({
        at: { section: ".data", offset: Number(first) },
        target: known?.places.get(rest[0]) ?? here(),
      });
    } else {
      const words = encodeLine(directive === ".repeat" ? line.slice(line.indexOf(",") + 1).trim() : line);
      for (let n = directive === ".repeat" ? Number(first) : 1; n > 0; n--) sections[section].push(...words);
    }
  }
  for (section in sections) {
    align(padding.alignment);
    sections[section].push(...Array(padding.count).fill(padding.word));
  }
  const { ".text": code, ...codeSections } = sections;
  return { spec: { ...spec, code, codeSections }, places };
}

function evaluate(half, sum, addressOf) {
  let total = 0;
  for (const [, sign, term] of sum.matchAll(/([+-]?)\s*([\w.]+)/g)) {
    total += (sign === "-" ? -1 : 1) * (/^\d/.test(term) ? Number(term) : addressOf(term));
  }
  const bits = BigInt.asUintN(64, BigInt(total));
  return `0x${(half === "lo " ? bits & 0xffffffffn : half === "hi " ? bits >> 32n : bits).toString(16)}`;
}
