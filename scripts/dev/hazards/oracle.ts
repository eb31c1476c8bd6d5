/**
 * Asks LLVM's own passes which waits and gaps some code lacks. Nothing here reads our tables.
 *
 * @module
 */

import { type Machine, runLlvm } from "./machines.ts";
import { type MirInstruction, moduleText } from "./mir.ts";

/**
 * What stands before an instruction: by counter the count that is waited for, by `s_nop` the wait states, and by any
 * other mnemonic how often it occurs.
 */
export type Padding = Readonly<Record<string, number>>;

const ALU_COUNTERS = ["hold_cnt", "sa_sdst", "va_vdst", "va_sdst", "va_ssrc", "va_vcc", "vm_vsrc"];

export const mnemonicOf = (text: string): string => text.split(" ", 1)[0];
export const isCounter = (key: string): boolean => key.endsWith("cnt") || ALU_COUNTERS.includes(key);

/** A wait or a gap. */
export const isPadding = (text: string): boolean => /^(s_wait_(?!event)|s_waitcnt|s_nop|v_nop$)/.test(text);

function waitsOf(text: string): [string, number][] {
  const named = [...text.matchAll(/(?:depctr_)?(\w+)\((\d+)\)/g)];
  if (named.length > 0) return named.map(([, counter, count]) => [counter, Number(count)]);
  const [mnemonic, operand] = text.split(" ");
  return mnemonic.split("_").slice(2).reverse().map((counter, n) => [counter, Number(operand) >> 8 * n & 0xff]);
}

export function paddingOf(lines: readonly string[]): Padding {
  const padding: Record<string, number> = {};
  for (const line of lines) {
    const mnemonic = mnemonicOf(line);
    if (mnemonic.startsWith("s_wait") && line !== mnemonic) {
      for (const [counter, count] of waitsOf(line)) padding[counter] = Math.min(count, padding[counter] ?? count);
    } else padding[mnemonic] = (padding[mnemonic] ?? 0) + (mnemonic === "s_nop" ? Number(line.split(" ")[1]) + 1 : 1);
  }
  return padding;
}

/** The parts of `padding` that `other` does not match. */
export function excessOf(padding: Padding, other: Padding): Padding {
  return Object.fromEntries(
    Object.entries(padding).filter(([key, value]) =>
      isCounter(key) ? value < (other[key] ?? Infinity) : value > (other[key] ?? 0)
    ),
  );
}

/** Matches LLVM's listing with the code that it was given, which it may only have padded. */
function additionsIn(code: readonly MirInstruction[], listing: readonly string[]): Map<number, Padding> {
  const additions = new Map<number, Padding>();
  let [had, next]: [string[], number] = [[], 0];
  code.forEach(({ text }, index) => {
    if (isPadding(text)) return void had.push(text);
    const start = next;
    while (next < listing.length && mnemonicOf(listing[next]) !== mnemonicOf(text)) next++;
    if (next === listing.length) {
      throw new Error(`LLVM has lost "${text}" from:\n${listing.slice(start, start + 9).join("\n")}`);
    }
    const added = excessOf(paddingOf(listing.slice(start, next++)), paddingOf(had));
    if (Object.keys(added).length > 0) additions.set(index, added);
    had = [];
  });
  return additions;
}

/** For each kernel, by the index of an instruction, the padding that LLVM makes stronger or longer before it. */
export function llvmAdditions(
  machine: Machine,
  kernels: readonly (readonly MirInstruction[])[],
): Map<number, Padding>[] {
  const args = [
    ...["-mtriple=amdgcn-amd-amdhsa", "-x=mir", "-O0", "-start-before=si-insert-waitcnts", "-asm-verbose=0"],
    ...machine.isExpert ? ["-amdgpu-expert-scheduling-mode"] : [],
  ];
  const output = runLlvm("llc", machine, args, moduleText(kernels));
  const parts = output.split(/^kernel\d+:$/m).slice(1);
  if (parts.length !== kernels.length) throw new Error(`llc gave ${parts.length} of ${kernels.length} kernels`);
  return parts.map((part, n) => {
    const listing = Array.from(part.matchAll(/^\t([a-z].*)$/gm), ([, line]) => line.trim());
    // It starts each kernel by setting the mode.
    return additionsIn(kernels[n], machine.isExpert ? listing.slice(1) : listing);
  });
}
