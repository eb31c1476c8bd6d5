/**
 * Sends probes through LLVM's passes and through our analysis, and lists where they ask for different things.
 *
 * @module
 */

import { decodeObject } from "../../lib/analysis/decode.ts";
import { requestedShortfalls } from "../../lib/hazard/mend.ts";
import { assemble } from "../../lib/isa/assemble.ts";
import { printInstruction } from "../../lib/isa/print.ts";
import { isaFor } from "../../lib/isa/processors.ts";
import { buildObject } from "../../lib/object/build.ts";
import { readCodeObject } from "../../lib/object/read.ts";
import { toMir } from "../../scripts/dev/hazards/mir.ts";
import { excessOf, llvmAdditions, paddingOf } from "../../scripts/dev/hazards/oracle.ts";
import { testWith } from "../support/tools.ts";

export const oracleTest = testWith("llvm-22", "llvm-22-dev", "clang-22", "lld-22");

const KERNEL_WORDS = 64;

/** The modes that LLVM takes for granted. */
function prologueOf({ processor, isExpert }) {
  return [
    ...processor === "gfx1250" ? ["s_setreg_imm32_b32 hwreg(HW_REG_WAVE_MODE, 25, 1), 1"] : [],
    ...isExpert ? ["s_setreg_imm32_b32 hwreg(HW_REG_WAVE_SCHED_MODE, 0, 2), 2"] : [],
  ];
}

/** Gives a function from a `RuleChoice` to, for each probe and instruction, the mends and the rules that ask for them. */
export function ourMends(machine, probes) {
  const isa = isaFor(machine.processor, machine.waveSize);
  const prologue = prologueOf(machine).flatMap((line) => [...assemble(isa, line)]);
  const [code, kernels, places] = [[], [], new Map()];
  probes.forEach((probe, n) => {
    kernels.push({ name: `k${n}`, offset: 4 * code.length, vgprCount: isa.generation === 9 ? 512 : 256 });
    code.push(...prologue);
    probe.code.forEach(({ words }, index) => {
      places.set(4 * code.length, [n, index]);
      code.push(...words);
    });
    kernels[n].size = 4 * code.length - kernels[n].offset;
    while (code.length % KERNEL_WORDS !== 0) code.push(code.at(-1));
  });
  const object = readCodeObject(buildObject({ ...machine, code, kernels }));
  const start = object.sections.find(({ name }) => name === ".text").address;
  const decoded = decodeObject(object);
  const canonical = (line) => printInstruction(isa, assemble(isa, line), 0);
  return (choice) => {
    const found = probes.map(({ code }) => code.map(() => ({ lines: [], rules: [] })));
    for (const { index, mend, check } of requestedShortfalls(decoded, decoded.program, choice)) {
      const place = places.get(decoded.program.addressOf(index) - start);
      found[place?.[0]]?.[place[1]].lines.push(...mend?.split("\n").map(canonical) ?? []);
      found[place?.[0]]?.[place[1]].rules.push(check.rule.name);
    }
    return found;
  };
}

/** Leaves out the probes that LLVM cannot read, and gives each other `llvm`: its padding, by instruction. */
export function judged(machine, probes) {
  const converted = toMir(machine, probes.flatMap(({ code }) => code.map(({ words }) => words))).reverse();
  const readable = probes.map((probe) => ({ ...probe, mir: probe.code.map(() => converted.pop()) }))
    .filter(({ mir }) => !mir.includes(undefined));
  const additions = llvmAdditions(machine, readable.map(({ mir }) => mir));
  return readable.map((probe, n) => ({ ...probe, llvm: additions[n] }));
}

/**
 * The first instruction of a probe at which the two differ; what follows may differ only because of that. `more` and
 * `less` are the parts of the padding for which we ask more, and less, than LLVM.
 */
export function disagreement(machine, probe, mends) {
  for (const [index, { lines, rules }] of mends.entries()) {
    const [ours, llvm] = [paddingOf(lines), probe.llvm.get(index) ?? {}];
    const [more, less] = [Object.keys(excessOf(ours, llvm)), Object.keys(excessOf(llvm, ours))];
    const [at, earlier] = [probe.code[index], probe.code.slice(0, index)];
    if (more.length + less.length > 0) {
      return { machine, first: probe.first, at, earlier, ours, llvm, more, less, rules };
    }
  }
}

export function describe({ earlier, at, ours, llvm, rules }) {
  const verdict = `we ask for ${JSON.stringify(ours)} (${rules.join(", ")}), LLVM for ${JSON.stringify(llvm)}`;
  return [...earlier.map(({ text }) => text), `${at.text}  ; ${verdict}`].join("\n");
}
