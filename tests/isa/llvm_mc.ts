/**
 * Sends many instructions through `llvm-mc` at once, and matches its answers to them.
 *
 * @module
 */

import type { Isa } from "../../lib/isa/types.ts";
import { llvm } from "../support/llvm.ts";
import { testWith } from "../support/tools.ts";

export const mcTest = testWith("llvm-22");

const MARKER = "s_nop 0x7abc";
const MARKER_BYTES = "[0xbc,0x7a,0x80,0xbf]";

interface Answer {
  readonly answer: string;
  readonly complaint: string | undefined;
}

/** `lines` alternates between a question and the marker. */
function run(isa: Isa, args: string[], lines: string[]): Answer[] {
  const features = `-mattr=${isa.generation === 12 ? "+real-true16," : ""}+wavefrontsize${isa.waveSize}`;
  const result = llvm(
    "llvm-mc",
    ["-triple=amdgcn-amd-amdhsa", `-mcpu=${isa.processor}`, features, ...args],
    lines.join("\n"),
  );
  const answers = result.stdout.replace(/^.*\.amdgcn_target.*$/m, "").split(new RegExp(`^\t${MARKER}.*$`, "m"));
  if (result.stderr.includes("Stack dump")) {
    // The disassembler crashes on a few inputs. Halving the batch finds them.
    if (lines.length === 2) return [{ answer: "", complaint: "crashed" }];
    const middle = lines.length >> 2 << 1;
    return [...run(isa, args, lines.slice(0, middle)), ...run(isa, args, lines.slice(middle))];
  }
  if (answers.length !== lines.length / 2 + 1) throw new Error(`llvm-mc lost step: ${result.stderr.slice(-2000)}`);
  const complaints = new Map<number, string>();
  for (const [, line, message] of result.stderr.matchAll(/^<stdin>:(\d+):\d+: (?:error|warning): (.*)$/gm)) {
    complaints.set((Number(line) - 1) / 2, message);
  }
  return answers.slice(0, -1).map((answer, index) => ({ answer: answer.trim(), complaint: complaints.get(index) }));
}

/** For each, the text; or undefined unless LLVM sees exactly one instruction, of that size. */
export function llvmDisassemble(isa: Isa, instructions: readonly Uint32Array[]): (string | undefined)[] {
  const lines = instructions.flatMap((words) => {
    const bytes = new Uint8Array(words.buffer, words.byteOffset, words.byteLength);
    return [`[${Array.from(bytes, (byte) => `0x${byte.toString(16)}`)}]`, MARKER_BYTES];
  });
  return run(isa, ["-disassemble"], lines).map(({ answer, complaint }) =>
    complaint !== undefined || answer.includes("\n") ? undefined : answer
  );
}

/** For each line, the words, or LLVM's complaint. */
export function llvmAssemble(isa: Isa, texts: readonly string[]): (Uint32Array | string)[] {
  return run(isa, ["-show-encoding"], texts.flatMap((text) => [text, MARKER])).map(({ answer, complaint }) =>
    complaint ?? new Uint32Array(Uint8Array.from(/encoding: \[(.*)\]/.exec(answer)![1].split(","), Number).buffer)
  );
}

export function wordsText(words: ArrayLike<number>): string {
  return Array.from(words, (word) => word.toString(16).padStart(8, "0")).join(" ");
}
