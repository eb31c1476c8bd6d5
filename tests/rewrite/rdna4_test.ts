import assert from "node:assert/strict";
import { rewrite, verify } from "../../mod.ts";
import { casesWithout } from "../../scripts/dev/kernel_cases/catalogue.ts";
import { listing } from "../support/cases.ts";
import { runUnderEveryChoice } from "../support/choices.ts";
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

for (const [processor, waveSize] of [["gfx1200", 32], ["gfx1200", 64], ["gfx1201", 32], ["gfx1201", 64]]) {
  testWith("clang-22", "lld-22", "libclc-22")(
    `the catalogue for ${processor} in waves of ${waveSize} gives its results under every placement and policy`,
    () =>
      runUnderEveryChoice(
        casesWithout("gfx1250-only", "large"),
        { processor, waveSize },
        recipe,
        async (source, bytes, name) => assert.ok((await verify(source, bytes)).isSound, name),
      ),
  );
}

async function listingAfter(text, pass, choices = {}) {
  const source = buildProgram(text, {}, { processor: "gfx1201", waveSize: 32 });
  const onePass = { version: 1, processor: "gfx1201", passes: "p", define: { p: pass } };
  const { bytes, refusals } = await rewrite(source, { recipe: onePass, ...choices });
  assert.deepEqual(refusals, []);
  return listing(bytes);
}

Deno.test("added code gets the waits that it needs, and no others", async () => {
  const after = (first) =>
    listingAfter(`${first}\ns_sleep 1\ns_endpgm`, {
      match: "s_sleep",
      before: "s_mov_b32 s20, 1\ns_mov_b32 s21, s20",
      changes: "s[20:21]",
    });
  assert.match(await after("v_mov_b32 v1, s21"), /s20, 1\s+s_wait_alu depctr_sa_sdst\(0\)\s+s_mov_b32 s21/);
  assert.doesNotMatch(await after("v_mov_b32 v1, s22"), /s_wait/);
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

Deno.test("a far jump does not go through VCC, whose halves would need a wait between them", async () => {
  const moves = ".repeat 12, v_mov_b32 v2, 1";
  const reads = Array.from({ length: 53 }, (_, n) => `s_cmp_eq_u32 s${2 * n}, s${2 * n + 1}`).join("\n");
  const code = await listingAfter(
    `.bss 100000\nv_cndmask_b32 v1, 0, v0, vcc_lo\n${moves}\ns_sleep 1\n${moves}\n${reads}\n` +
      `.repeat 20000, v_mov_b32 v2, 1\ns_endpgm`,
    { match: "s_sleep", before: "s_nop 0" },
    { placement: "trampoline" },
  );
  assert.doesNotMatch(code, /s_getpc_b64 vcc/);
  assert.match(code, /s_nop 0\s+s_sleep 1/);
});

Deno.test("a wait that counted a deleted instruction is followed by a stronger one", async () => {
  const code = await listingAfter(
    "ds_load_b32 v1, v0\nds_load_b32 v3, v0\ns_wait_dscnt 1\nv_mov_b32 v2, v1\ns_endpgm",
    {
      match: "ds_load_b32 v3, v0",
      replace: [],
    },
  );
  assert.match(code, /s_wait_dscnt 0x0\s+v_mov_b32_e32 v2, v1/);
});
