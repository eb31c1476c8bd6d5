/**
 * Whether `disasm` lists each instruction as `llvm-objdump-22` does.
 *
 * @module
 */

import { disasm } from "../../../mod.ts";
import { type Bench, printTable } from "./measure.ts";

/** By address. */
function linesOfObjdump(path: string): Map<number, string> {
  const { stdout } = new Deno.Command("llvm-objdump-22", { args: ["-d", path] }).outputSync();
  const lines = new TextDecoder().decode(stdout).matchAll(/^\t([^/\n]*(?:\/\*.*?\*\/[^/\n]*)*)\/\/ (\w+):/gm);
  return new Map(Array.from(lines, ([, text, address]) => [parseInt(address, 16), text.trimEnd()]));
}

/** Only LLVM lists padding and code that nothing reaches. A branch's label is compared as the place that it names. */
export async function objdump({ files }: Bench): Promise<void> {
  let [same, unlisted] = [0, 0];
  const differences: (string | number)[][] = [];
  for (const path of files) {
    const expected = linesOfObjdump(path);
    for (const line of (await disasm(path)).code) {
      if (line.kind !== "instruction") continue;
      const { address, target, text } = line;
      const theirs = expected.get(address) ?? "";
      const operation = (text: string): string => target === undefined ? text : text.replace(/\S+$/, "");
      const offset = target === undefined ? undefined : / (\d+)$/.exec(theirs)?.[1];
      const isSameTarget = offset === undefined || Number(offset) === ((target! - address - 4) / 4 & 0xffff);
      if (operation(text) === operation(theirs) && isSameTarget) same++;
      else differences.push([path, address, text, theirs]);
      expected.delete(address);
    }
    unlisted += expected.size;
  }
  printTable(
    `Listings of ${files.length} objects`,
    ["The same", "Different", "Only in LLVM's"],
    [[same, differences.length, unlisted]],
  );
  if (differences.length === 0) return;
  printTable("FAILED", ["Object", "Address", "hotswap", "LLVM"], differences.slice(0, 20));
  Deno.exitCode = 1;
}
