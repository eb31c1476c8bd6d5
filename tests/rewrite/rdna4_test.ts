import assert from "node:assert/strict";
import { printInstruction } from "../../lib/isa/print.ts";
import { decodedWords } from "../../lib/isa/types.ts";
import { findTarget } from "../../lib/target/targets.ts";
import { rewrite, verify } from "../../mod.ts";
import { buildKernels } from "../../scripts/dev/build_fixtures.ts";
import { casesWithout, runCase } from "../../scripts/dev/kernel_cases/catalogue.ts";
import { listing } from "../support/cases.ts";
import { llvm } from "../support/llvm.ts";
import { buildProgram } from "../support/program.ts";
import { testWith } from "../support/tools.ts";

/** It has sites in every kernel, in clauses and in sequences that make addresses, and borrows both kinds of register. */
const recipe = {
  version: 1,
  processor: ["gfx1200", "gfx1201"],
  passes: ["through-vgpr", "through-sgpr", "pad"],
  define: {
    "through-vgpr": {
      match: "v_lshlrev_b32_e32 $to, $shift, $value",
      scratch: { copy: "vgpr" },
      replace: "v_mov_b32 $copy, $value\nv_lshlrev_b32 $to, $shift, $copy",
    },
    "through-sgpr": {
      match: "s_mov_b32 $to, 0",
      scratch: { zero: "sgpr" },
      replace: "s_mov_b32 $zero, 0\ns_wait_alu depctr_sa_sdst(0)\ns_mov_b32 $to, $zero",
    },
    pad: { match: ["global_*", "s_load_*", "ds_*", "s_add_co_ci_u32"], after: "s_nop 0" },
  },
};

const CHOICES = ["auto", "relocate"].map((placement) => ({ placement })).concat(
  ["auto", "islands", "set-pc"].map((farJump) => ({ placement: "trampoline", farJump })),
).flatMap((choices) => ["dead-pair", "watermark-only"].map((sgprPolicy) => ({ ...choices, sgprPolicy })));

async function compile(source, machine) {
  const path = await Deno.makeTempFile();
  try {
    await buildKernels(source, "O2", machine, path);
    return await Deno.readFile(path);
  } finally {
    await Deno.remove(path);
  }
}

for (const [processor, waveSize] of [["gfx1200", 32], ["gfx1200", 64], ["gfx1201", 32], ["gfx1201", 64]]) {
  testWith("clang-22", "lld-22", "libclc-22")(
    `the catalogue for ${processor} in waves of ${waveSize} gives its results under every placement and policy`,
    async () => {
      const placements = new Set();
      for (const [name, cases] of Map.groupBy(casesWithout("gfx1250-only", "large"), ({ source }) => source)) {
        const source = await compile(name, { processor, waveSize });
        // Most choices give the same code for a small object.
        const layouts = new Map();
        for (const choices of CHOICES) {
          const { status, bytes, sites, refusals } = await rewrite(source, { recipe, ...choices });
          // Only this policy may lack a register, as some kernels use them all.
          if (choices.sgprPolicy === "watermark-only" && refusals[0]?.code === "no-scratch-sgpr") continue;
          assert.deepEqual([status, refusals], ["rewritten", []], `${name} under ${JSON.stringify(choices)}`);
          layouts.set(JSON.stringify(sites), bytes);
          for (const { placement } of sites) placements.add(placement);
        }
        for (const bytes of layouts.values()) {
          for (const testCase of cases) assert.equal(runCase(bytes, testCase).failure, undefined);
        }
        assert.ok((await verify(source, [...layouts.values()].at(-1))).isSound, name);
      }
      assert.ok(["relocated", "near-pool"].every((placement) => placements.has(placement)));
    },
  );
}

async function listingAfter(text, pass, choices = {}) {
  const source = buildProgram(text, {}, { processor: "gfx1201", waveSize: 32 });
  const onePass = { version: 1, processor: "gfx1201", passes: "p", define: { p: pass } };
  const { bytes, refusals } = await rewrite(source, { recipe: onePass, ...choices });
  assert.deepEqual(refusals, []);
  return listing(bytes);
}

Deno.test("a replacement that ends with the instruction that leaves has its waits before that", async () => {
  const code = await listingAfter("v_mov_b32 v1, 0\ns_endpgm", {
    match: "s_endpgm",
    replace: "s_mov_b32 s20, 1\n$instruction",
    changes: "s20",
  });
  assert.match(code, /s_mov_b32 s20, 1\s+s_wait_idle\s+s_wait_alu .*\s+s_endpgm$/);
});

Deno.test("a far jump waits for a late write to SCC, which it uses as a carry", async () => {
  const moves = ".repeat 12, v_mov_b32 v2, 1";
  const jumpAfter = (first) =>
    listingAfter(`.bss 1000000\n${first}\n${moves}\ns_sleep 1\n${moves}\ns_endpgm`, {
      match: "s_sleep",
      before: "s_nop 0",
    }, { placement: "trampoline", farJump: "set-pc" });
  assert.match(await jumpAfter("s_barrier_signal_isfirst -1"), /s_wait_kmcnt 0x0\s+s_getpc_b64/);
  assert.doesNotMatch(await jumpAfter("s_barrier_signal -1"), /s_wait_kmcnt/);
});

Deno.test("a guard takes the place of a deleted instruction, which a later wait may have counted", async () => {
  const code = await listingAfter("ds_load_b32 v1, v0\nds_nop\ns_wait_dscnt 1\nv_mov_b32 v2, v1\ns_endpgm", {
    match: "ds_nop",
    replace: [],
  });
  assert.match(code, /ds_load_b32 v1, v0\s+s_wait_idle/);
});

const MIR = {
  "s_wait_idle": "S_WAIT_IDLE",
  "s_wait_alu": "S_WAITCNT_DEPCTR 0",
  "v_mov_b32_e32": "$vgpr0 = V_MOV_B32_e32 $vgpr0, implicit $exec",
  "ds_nop": "DS_NOP implicit $exec, implicit $m0",
};
/** By the pass of LLVM that knows the hazard: the code on each side of a seam. */
const SEAMS = {
  "amdgpu-wait-sgpr-hazards": [
    "$vgpr3 = V_MOV_B32_e32 $sgpr2, implicit $exec",
    "$sgpr2 = S_ADD_I32 $sgpr2, -1, implicit-def $scc\nS_CMP_LG_U32 $sgpr2, 0, implicit-def $scc",
  ],
  "post-RA-hazard-rec": [
    "V_CMPX_LE_F32_nosdst_e32 0, $vgpr0, implicit-def $exec, implicit $mode, implicit $exec",
    "$vgpr1 = V_PERMLANE16_B32_e64 0, $vgpr1, 0, $sgpr1, 0, $sgpr0, $vgpr1, 0, implicit $exec",
  ],
};

for (const waveSize of [32, 64]) {
  testWith("llvm-22")(`in waves of ${waveSize}, LLVM adds nothing after the guard for vector code`, () => {
    const { isa, emit: { guards } } = findTarget("gfx1201", waveSize);
    const linesAdded = (pass, guard) => {
      const words = Uint32Array.from(guard);
      const lines = SEAMS[pass].flatMap((side) => side.split("\n"));
      for (let at = 0, n = 1; at < words.length; at += decodedWords(isa.decode(words, at, words.length))) {
        lines.splice(n++, 0, MIR[printInstruction(isa, words, at).split(" ")[0]]);
      }
      const mir = `---\nname: k\nbody: |\n  bb.0:\n${lines.map((line) => `    ${line}\n`).join("")}...\n`;
      const machine = ["-mtriple=amdgcn", "-mcpu=gfx1201", `-mattr=+wavefrontsize${waveSize}`];
      const { stdout } = llvm("llc", [...machine, `-run-pass=${pass}`, "-x", "mir", "-o", "-"], mir);
      return stdout.split("bb.0:")[1].match(/^ {4}\S/gm).length - lines.length;
    };
    for (const pass in SEAMS) {
      assert.deepEqual([linesAdded(pass, guards.vector), linesAdded(pass, guards.plain)], [0, 1]);
    }
  });
}
