import assert from "node:assert/strict";
import { decodeObject } from "../../lib/analysis/decode.ts";
import { SCC } from "../../lib/isa/registers.ts";
import { Mobility } from "../../lib/layout/mobility.ts";
import { readCodeObject } from "../../lib/object/read.ts";
import { Wait } from "../../lib/target/target.ts";
import { findTarget, targetFor, targetsOf } from "../../lib/target/targets.ts";
import { epilogue, filler, KERNEL_DEFAULTS, PROLOGUE, resultOf } from "../support/crowded.ts";
import * as cdna from "../support/crowded_cdna.ts";
import { llvm, llvmTest } from "../support/llvm.ts";
import { assembleProgram, buildProgram } from "../support/program.ts";

const PAIR = 10;
const TARGETS = ["gfx1250", "gfx1201", "gfx90a", "gfx942"].flatMap(targetsOf);
/** By generation, how a kernel in which every register holds something starts and ends. */
const KERNELS = {
  9: { start: cdna.prologue(cdna.ROOMY), end: (unread) => cdna.epilogue(cdna.ROOMY, unread) },
  12: { start: `.kernel k\n${PROLOGUE}`, end: epilogue },
};
const directive = (words) => `.words ${words.map((word) => word >>> 0).join(" ")}`;

/** Builds `text(code)`, where the code depends on the labels but its length does not. */
function resultWith(target, text, bytes, wordsFor) {
  const build = (words) =>
    assembleProgram(
      `${KERNELS[target.isa.generation].start}\n${text(directive(words))}`,
      KERNEL_DEFAULTS,
      machineOf(target),
    );
  const words = wordsFor(build(Array(bytes / 4).fill(target.emit.nop)).labels);
  assert.equal(4 * words.length, bytes, "the size is as declared");
  return resultOf(build(words).bytes);
}

const machineOf = ({ processor, isa }) => ({ processor, waveSize: isa.waveSize });
const setScc = (value) => `s_cmp_eq_u32 1, ${value}`;
const keepScc = (clobbers) => clobbers.includes(SCC) ? "" : "s_cselect_b32 s20, 3, 5";

for (const target of TARGETS) {
  const { emit, processor, isa: { waveSize, generation } } = target;
  const { end } = KERNELS[generation];
  const name = `${processor} in waves of ${waveSize}`;

  Deno.test(`a far jump for ${name} arrives, and changes only its pair and its clobbers`, () => {
    for (const [isForward, waits, scc] of [[true, 0, 0], [true, Wait.All, 1], [false, 0, 0], [false, Wait.All, 1]]) {
      const arrival = `to:\n${keepScc(emit.farJump.clobbers)}\n${end(["s10", "s11"])}`;
      const text = (jump) => {
        const departure = `start:\n${setScc(scc)}\nfrom:\n${jump}\ns_endpgm`;
        return isForward ? `${departure}\n${arrival}` : `s_branch start\n${arrival}\n${departure}`;
      };
      const far = ({ from, to }) => emit.farJump.words(from, to, PAIR, waits);
      assert.deepEqual(
        resultWith(target, text, emit.farJump.bytes(waits, isForward), far),
        resultWith(target, text, 4, ({ from, to }) => [emit.branch(from, to)]),
      );
    }
  });

  Deno.test(`adding to an address for ${name} carries, and changes only its pair and its clobbers`, () => {
    const { bytes, clobbers, words } = emit.addToAddress;
    for (const [amount, scc] of [[0x7ffffff0, 0], [0x1234, 1], [-0x7ffffff0, 0], [-8, 1]]) {
      const start = amount < 0 ? 0x500000004n : 0x5fffffff0n;
      const load = (value) => `s_mov_b32 s10, ${value & 0xffffffffn}\ns_mov_b32 s11, ${value >> 32n}`;
      const text = (value) => (code) => `${load(value)}\n${setScc(scc)}\n${code}\n${keepScc(clobbers)}\n${end()}`;
      assert.deepEqual(
        resultWith(target, text(start), bytes, () => words(PAIR, amount)),
        resultWith(target, text(start + BigInt(amount)), 4, () => [emit.nop]),
      );
    }
  });

  llvmTest(`LLVM decodes what the engine adds for ${name}`, () => {
    const words = [
      // The fill of CDNA is meant not to decode.
      [emit.nop, generation === 9 ? emit.nop : emit.fill, emit.branch(0, 64)],
      emit.farJump.words(0, 1 << 20, PAIR, Wait.All),
      emit.farJump.words(1 << 20, 0, PAIR, 0),
      emit.addToAddress.words(PAIR, -1 << 20),
    ].flat();
    const { stdout, stderr } = llvm(
      "llvm-mc",
      ["--disassemble", "-triple=amdgcn-amd-amdhsa", `-mcpu=${processor}`, `-mattr=+wavefrontsize${waveSize}`],
      new Uint8Array(Uint32Array.from(words).buffer).join(" "),
    );
    assert.equal(stderr, "");
    assert.equal(stdout.match(/s_set_?pc_[ib]64 s\[10:11\]/g).length, 2);
  });
}

Deno.test("code is pinned if correcting its address would destroy a live register", () => {
  const usual = findTarget("gfx1250", 32);
  const addToAddress = { ...usual.emit.addToAddress, clobbers: [SCC] };
  const clobbering = { ...usual, emit: { ...usual.emit, addToAddress } };
  const fixedCount = (target, use) => {
    const decoded = decodeObject(
      readCodeObject(buildProgram(`
        .rodata 16
        s_cmp_eq_u32 s2, 0
        s_get_pc_i64 s[4:5]
        pc:
        s_add_nc_u64 s[4:5], s[4:5], lit64({rodata - pc})
        s_load_b32 s6, s[4:5], 0
        ${use}
        s_endpgm
        ${filler(120)}`)),
      target,
    );
    return new Mobility(decoded, decoded.program).fixedOrigins.size;
  };
  const use = "s_cselect_b32 s7, 1, 2";
  assert.deepEqual([fixedCount(clobbering, use), fixedCount(clobbering, ""), fixedCount(usual, use)], [1, 0, 0]);
});

Deno.test("targetFor() follows the wave size, and names the processors that it knows", () => {
  const objectFor = (machine) => readCodeObject(buildProgram("s_endpgm", {}, machine));
  const wide = objectFor({ processor: "gfx1201", waveSize: 64 });
  assert.equal(targetFor(wide), findTarget("gfx1201", 64));
  assert.throws(() => targetFor({ ...wide, processor: "gfx1250" }), /k: it is wave64, and gfx1250 is wave32 only/);
  assert.throws(() => targetFor({ ...wide, processor: "gfx1100" }), /"gfx1100"; hotswap works on gfx1250, .*gfx1201/);
});

llvmTest("LLVM knows no CDNA instruction that starts with the fill", () => {
  for (const processor of cdna.CDNA_PROCESSORS) {
    const bytes = new Uint8Array(new Uint32Array(4).fill(findTarget(processor, 64).emit.fill).buffer).join(" ");
    const { stderr } = llvm("llvm-mc", ["--disassemble", "-triple=amdgcn-amd-amdhsa", `-mcpu=${processor}`], bytes);
    assert.equal(stderr.match(/invalid instruction encoding/g).length, 4);
  }
});
