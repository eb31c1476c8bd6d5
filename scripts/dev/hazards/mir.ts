/**
 * Turns machine code into LLVM's MIR, without our decoder: `llvm-mc -show-inst` gives each instruction's operands in
 * MIR's order, and `opcodes.cpp` gives its pseudo-opcode and what that uses implicitly.
 *
 * @module
 */

import { execFileSync } from "node:child_process";
import { buildProbe } from "../tables/probe.ts";
import { type Machine, runLlvm } from "./machines.ts";

/** One instruction, as LLVM reads it. */
export interface MirInstruction {
  readonly text: string;
  readonly size: number;
  /** A branch has `TARGET` in place of its block. */
  readonly mir: string;
  /** Of a branch: the distance in bytes from its end to its target. */
  readonly distance: number | undefined;
}

interface Description {
  readonly name: string;
  /** By operand, the result that it repeats, or -1. */
  readonly ties: readonly number[];
  readonly resultCount: number;
  readonly implicit: readonly string[];
}

const MARKER = { text: /^\ts_nop 0x7abc[^]*?>>$/m, bytes: "[0xbc,0x7a,0x80,0xbf]" } as const;

let descriptions: ReadonlyMap<string, Description> | undefined;

/** By the name of an encoded opcode: its pseudo-opcode, or itself if it has none. */
function describeOpcodes(): Map<string, Description> {
  const folder = Deno.makeTempDirSync();
  try {
    const program = buildProbe(folder, new URL("opcodes.cpp", import.meta.url));
    const found = new Map<string, Description>();
    for (const line of execFileSync(program, { encoding: "utf8", maxBuffer: 1 << 30 }).trimEnd().split("\n")) {
      const [[name, ties, results, ...implicit], encodings] = line.split(" :").map((part) => part.split(" "));
      const description = { name, ties: ties.split(",").slice(1).map(Number), resultCount: Number(results), implicit };
      for (const each of [name, ...encodings]) if (!found.has(each)) found.set(each, description);
    }
    // llc crashes on DS's forms for AGPRs, and takes AGPRs in the others.
    for (const [encoding, { name }] of found) {
      if (!name.endsWith("_agpr")) continue;
      found.set(encoding, found.get(name.replace("_agpr", "_gfx9")) ?? found.get(name.replace("_agpr", ""))!);
    }
    return found;
  } finally {
    Deno.removeSync(folder, { recursive: true });
  }
}

function registerText(name: string): string {
  return `$${name.replace(/_(vi|ci|gfx9plus|gfxpre11|gfx11plus)$/, "").toLowerCase()}`;
}

function operandText(kind: string, value: string): string {
  if (kind === "Reg") return registerText(value);
  // An expression is a literal in `lit()`, or the name of a version.
  return kind === "Imm" ? value : String(BigInt.asIntN(64, BigInt(/0x[\da-f]+/.exec(value)?.[0] ?? 0)));
}

function convert(answer: string): MirInstruction | undefined {
  const opcodes = [...answer.matchAll(/<MCInst #\d+ (\w+)/g)];
  if (opcodes.length !== 1) return undefined;
  const { name, ties, resultCount, implicit } = (descriptions ??= describeOpcodes()).get(opcodes[0][1])!;
  const listed = Array.from(answer.matchAll(/<MCOperand (\w+):(.*?)>/g), ([, kind, value]) => operandText(kind, value));
  // The disassembler may leave out, or guess, an operand that has no field.
  const operands = ties.map((tie, n) => listed[tie] ?? listed[n] ?? "0");
  const isBranch = /^S_C?BRANCH(?!_[GIJ])/.test(name);
  const uses = implicit.map((use) => `implicit${use[0] === "=" ? "-def" : ""} ${registerText(use.replace("=", ""))}`);
  const results = operands.slice(0, resultCount).join(", ");
  const sources = [...isBranch ? ["TARGET"] : operands.slice(resultCount), ...uses].join(", ");
  return {
    text: answer.slice(0, answer.indexOf(";")).trim(),
    size: /encoding: \[(.*)\]/.exec(answer)![1].split(",").length,
    mir: `${results && `${results} = `}${name} ${sources}`,
    distance: isBranch ? 4 * (Number(operands[0]) << 16 >> 16) : undefined,
  };
}

/** For each, undefined unless LLVM sees exactly one instruction of that size. */
export function toMir(machine: Machine, instructions: readonly Uint32Array[]): (MirInstruction | undefined)[] {
  const lines = instructions.map(({ buffer, byteOffset, byteLength }) =>
    `[${Array.from(new Uint8Array(buffer, byteOffset, byteLength), (byte) => `0x${byte.toString(16)}`)}]`
  );
  const distinct = [...new Set(lines)];
  const args = ["-triple=amdgcn-amd-amdhsa", "-disassemble", "-show-inst", "-show-encoding"];
  const output = runLlvm("llvm-mc", machine, args, distinct.map((line) => `${line}\n${MARKER.bytes}\n`).join(""));
  const answers = output.replace(/^.*\.amdgcn_target.*$/m, "").split(MARKER.text);
  if (answers.length !== distinct.length + 1) throw new Error("llvm-mc lost step");
  const converted = new Map(distinct.map((line, n) => [line, convert(answers[n])]));
  return lines.map((line, n) =>
    converted.get(line)?.size === instructions[n].byteLength ? converted.get(line) : undefined
  );
}

/** A kernel's body, with a block at each branch target and after each branch. */
function functionText(name: string, code: readonly MirInstruction[]): string {
  let address = 0;
  const ends = code.map(({ size }) => address += size);
  const targets = code.map(({ distance }, n) => distance === undefined ? undefined : ends[n] + distance);
  const leaves = ({ mir, distance }: MirInstruction): boolean => distance !== undefined || mir.startsWith("S_ENDPGM");
  const starts = new Set([0, ...targets, ...ends.filter((_, n) => leaves(code[n]))]);
  const lines = code.flatMap(({ mir, size }, n) => [
    ...starts.has(ends[n] - size) ? [`  bb.${ends[n] - size}:`] : [],
    `    ${mir.replace("TARGET", `%bb.${targets[n]}`)}`,
  ]);
  // `failedISel` keeps the verifier away, which would want the liveness of every register.
  const header = [`name: ${name}`, "failedISel: true", "machineFunctionInfo: { isEntryFunction: true }", "body: |"];
  return ["---", ...header, ...lines, "...", ""].join("\n");
}

/** The kernels are named `kernel0` and so on. */
export function moduleText(kernels: readonly (readonly MirInstruction[])[]): string {
  const declarations = kernels.map((_, n) => `  define amdgpu_kernel void @kernel${n}() { ret void }\n`);
  return ["--- |\n", ...declarations, "...\n", ...kernels.map((code, n) => functionText(`kernel${n}`, code))].join("");
}
