/** Edits a listing at random, in ways that keep what its code computes. No edit minds waits or wait states. */

import { insideAddressSequences } from "../../lib/analysis/address_sequences.ts";
import { decodeObject } from "../../lib/analysis/decode.ts";
import { Instruction } from "../../lib/analysis/instruction.ts";
import { registerUses } from "../../lib/explain/registers.ts";
import { readCodeObject } from "../../lib/object/read.ts";

/** The most lines that one edit touches. Edits do not overlap. */
const WINDOW = 6;
const OPPOSITE = { scc0: "scc1", scc1: "scc0", vccz: "vccnz", vccnz: "vccz", execz: "execnz", execnz: "execz" };
const IDLE = /^s_(nop|delay_alu|clause)$/;
const PLAIN_LOAD = /^(global_load|s_load|ds_load|ds_read)/;
const HAS_HIDDEN_STATE = /movrel|reg|pc_|_idx|nop|prefetch/;

const isAlu = (it) =>
  it.flow === "next" && it.name.startsWith("v_") || /^s_(mov|add|sub|mul|and|x?or|ls|cmp|csel)/.test(it.name);
const isLoad = (it) => PLAIN_LOAD.test(it.name) && !/lds|async/.test(it.name) && !/scope|sc[01]|glc/.test(it.text());

function conflict(a, b) {
  const [x, y] = [a, b].map(({ program, index }) => registerUses(program.table, program.encodings[index], 0));
  const meet = (writes, { reads, writes: others }) => writes.some((each) => [...reads, ...others].includes(each));
  return meet(x.writes, y) || meet(y.writes, x);
}

/** Each gets a window's instructions and their lines, and gives the new lines, or nothing if it does not apply. */
const EDITS = {
  "a value goes through a new VGPR"({ code: [it], lines, spare }) {
    const source = Object.values(it.operands).find(({ kind, first }) => kind === "vgpr" && it.reads(`v${first}`));
    if (source === undefined || spare.vgpr === undefined) return;
    const [old, kept] = [`v${source.first}`, `v${spare.vgpr}`];
    return [`v_mov_b32 ${kept}, ${old}`, `v_mov_b32 ${old}, 0x1234`, `v_mov_b32 ${old}, ${kept}`, ...lines];
  },
  "a value goes through a new SGPR"({ code: [it], lines, spare }) {
    const old = /\bs\d+\b/.exec(it.text())?.[0];
    if (old === undefined || spare.sgpr === undefined) return;
    return [`s_mov_b32 s${spare.sgpr}, ${old}`, `s_mov_b32 ${old}, -1`, `s_mov_b32 ${old}, s${spare.sgpr}`, ...lines];
  },
  "a line is removed"({ code, lines }) {
    const n = code.findIndex(({ name }) => IDLE.test(name));
    return n < 0 ? undefined : lines.toSpliced(n, 1);
  },
  "a line is encoded another way"({ code, lines }) {
    const n = code.findIndex((it) => /^v_(mov|lshlrev|x?or|and)_b32_e32( [vs]?\d+,?)+$/.test(it.text()));
    return n < 0 ? undefined : lines.with(n, lines[n].replace("_e32", "_e64"));
  },
  "two loads are swapped"({ code, lines }) {
    const n = code.findIndex((it, m) => m > 0 && isLoad(it) && isLoad(code[m - 1]) && !conflict(it, code[m - 1]));
    return n < 0 ? undefined : lines.toSpliced(n - 1, 2, lines[n], lines[n - 1]);
  },
  "a line moves down": (window) => moved(window.code, window.lines, window.isMovable),
  "a line moves up": (window) =>
    moved(window.code.toReversed(), window.lines.toReversed(), window.isMovable)?.reverse(),
  "a branch skips new code": ({ lines, label, junk }) => [
    `s_cbranch_execz ${label}`,
    `s_cbranch_execnz ${label}`,
    `s_mov_b32 exec_lo, ${junk}`,
    `${label}:`,
    ...lines,
  ],
  "a line is in both arms of a branch"({ code: [it], lines: [line, ...rest], label, isMovable }) {
    if (!isMovable(it)) return;
    return [`s_cbranch_scc1 ${label}`, line, `s_branch ${label}_end`, `${label}: ${line}`, `${label}_end:`, ...rest];
  },
  "a branch is turned round"({ code, lines, label }) {
    const [, condition, target] = /s_cbranch_(\w+) (\S+)/.exec(lines.at(-1)) ?? [];
    if (code.at(-1).flow !== "branch" || !(condition in OPPOSITE)) return;
    return [...lines.slice(0, -1), `s_cbranch_${OPPOSITE[condition]} ${label}`, `s_branch ${target}`, `${label}:`];
  },
  "a line runs out of line"({ code: [it], lines: [line, ...rest], label, isMovable, tail }) {
    if (!isMovable(it) || tail?.length !== 0) return;
    tail.push(`${label}:`, line, `s_branch ${label}_back`);
    return [`s_branch ${label}`, `${label}_back:`, ...rest];
  },
};

export const EDIT_NAMES = Object.keys(EDITS);

/** The first line goes down past all that it can. */
function moved([it, ...others], [line, ...rest], isMovable) {
  const stop = others.findIndex((other) => !IDLE.test(other.name) && (!isMovable(other) || conflict(it, other)));
  const count = stop < 0 ? others.length : stop;
  return isMovable(it) && count > 0 ? rest.toSpliced(count, 0, line) : undefined;
}

/** Registers above all that any kernel counts. */
function spareRegisters({ kernels }) {
  const above = (key, limit) => {
    const next = Math.max(...kernels.map((kernel) => kernel[key])) + 2;
    return next < limit ? next : undefined;
  };
  return { vgpr: above("vgprCount", 100), sgpr: above("sgprCount", 96) };
}

function windowsIn(program, block, isFree) {
  const windows = [[]];
  for (let it = new Instruction(program, program.blockStarts[block]); it !== undefined; it = it.next) {
    if (!isFree(it) || windows.at(-1).length === WINDOW) windows.push([]);
    if (isFree(it)) windows.at(-1).push(it);
  }
  return windows.filter((window) => window.length > 0);
}

/** `text` is a listing of `bytes`. About one window in `sparseness` is edited. Gives the new text and the edits' names. */
export function editAtRandom(bytes, text, random, { sparseness = 3, names = EDIT_NAMES } = {}) {
  const { program, additions } = decodeObject(readCodeObject(bytes));
  const lines = text.split("\n");
  const lineAt = new Map(lines.map((line, n) => [Number(/^ +\w.*; (0x\w+)/.exec(line)?.[1]), n]));
  const sequences = insideAddressSequences(program, additions);
  const formsAddress = ({ index }) => sequences.has(index);
  const isMovable = (it) => (isAlu(it) || isLoad(it)) && !HAS_HIDDEN_STATE.test(it.name) && !formsAddress(it);
  const spare = spareRegisters(program.object);
  const made = [];
  for (const { blocks, isSelfContained } of program.graph.functions) {
    const last = new Instruction(program, program.blockStarts[blocks.at(-1) + 1] - 1);
    if (!lineAt.has(last.address)) continue;
    // Code after the end takes the place of instructions before it, which calls, addresses and trampolines cannot give.
    const isWhole = blocks.at(-1) - blocks[0] === blocks.length - 1 && last.previous !== undefined;
    const tail = last.flow === "end" && isSelfContained && isWhole && last.previous.name !== "s_sendmsg"
      ? []
      : undefined;
    const isFree = (it) =>
      it.bankMode === 0 && !formsAddress(it) && !/pc_|setreg|msb|vskip/.test(it.name) && it.index !== last.index;
    for (const code of blocks.flatMap((block) => windowsIn(program, block, isFree))) {
      if (random.below(sparseness) > 0) continue;
      const first = lineAt.get(code[0].address);
      const label = `.Lnew_${code[0].index}`;
      const window = {
        code,
        lines: lines.slice(first, first + code.length),
        label,
        isMovable,
        tail,
        junk: random.word(),
      };
      let name, edited;
      // Those that seldom apply get more chances.
      const ranked = names.map((each) => [each, made.filter((other) => other === each).length + random.below(4)]);
      for ([name] of ranked.sort((a, b) => a[1] - b[1])) {
        if ((edited = EDITS[name]({ ...window, spare: isSelfContained ? spare : {} })) !== undefined) break;
      }
      if (edited === undefined) continue;
      made.push(name);
      lines.fill("", first, first + code.length)[first] = edited.join("\n");
    }
    lines[lineAt.get(last.address)] += (tail ?? []).map((line) => `\n${line}`).join("");
  }
  return { text: lines.join("\n"), made };
}
