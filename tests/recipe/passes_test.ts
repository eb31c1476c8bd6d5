import assert from "node:assert/strict";
import { runKernel } from "../../lib/emulate/run.ts";
import { gfx1250 } from "../../lib/isa/gfx12/gfx1250.ts";
import { readCodeObject } from "../../lib/object/read.ts";
import { NAMES_VECTOR, samplesOf } from "../../lib/recipe/operands.ts";
import { buildProgram } from "../support/program.ts";
import { checkRecipe } from "../../mod.ts";
import { edited, onePass, plansOf, rewriteWith } from "./support.ts";

const isMatched = async (match, line, others = {}) =>
  (await edited({ match, before: "s_nop 7", ...others }, [line].flat())).includes("s_nop 7");

Deno.test("patterns match by operation, operand and modifier", async () => {
  for (
    const [pattern, line, expected] of [
      ["v_add_f32", "v_add_f32_e64 v1, v2, s3", true],
      ["v_add_f32_e32", "v_add_f32_e64 v1, v2, s3", false],
      ["V_*_F32 _, v2, ...", "v_add_f32 v1, v2, v3", true],
      ["v_add_f32 $a, $a, _", "v_add_f32 v1, v2, v3", false],
      ["v_add_f32 $a, $a, _", "v_add_f32 v2, v2, v3", true],
      ["v_add_f32 $a, $a, _", ["s_set_vgpr_msb 1", "v_add_f32 v2, v2, v3"], false],
      ["s_add_u32 _, _, 0x10", "s_add_co_u32 s1, s2, 16", true],
      ["s_mov_b32 _, 0xffffffff", "s_mov_b32 s1, -1", true],
      ["s_wait_alu 0xff9e", "s_wait_alu depctr_sa_sdst(0)", true],
      ["s_wait_alu depctr_sa_sdst(0) depctr_va_vdst(0)", "s_wait_alu 0x0f9e", true],
      ["s_getreg_b32 $d, hwreg(1, 0, 2)", "s_getreg_b32 s2, hwreg(HW_REG_WAVE_MODE, 0, 2)", true],
      ["ds_load_b32 _, _ offset:8", "ds_load_b32 v1, v0 offset:8", true],
      ["ds_load_b32 _, _ offset:8", "ds_load_b32 v1, v0 offset:4", false],
      ["ds_load_b32 _, _ offset:0", "ds_load_b32 v1, v0", true],
      ["v_add_f32 _, _, _ clamp", "v_add_f32_e64 v1, v2, v3", false],
      ["global_load_b32 _, _, off", "global_load_b32 v1, v[2:3], off", true],
      ["global_load_b32 _, _, off", "global_load_b32 v1, v2, s[2:3]", false],
      ["v_dual_add_f32", "v_dual_mul_f32 v0, v1, v2 :: v_dual_add_f32 v3, v4, v5", true],
      [["s_sleep", "s_nop 3"], "s_nop 3", true],
    ]
  ) assert.equal(await isMatched(pattern, line), expected, `${pattern} on ${line}`);
});

Deno.test("conditions narrow a match", async () => {
  const holds = (where, line) => isMatched("v_add_nc_u32 $d, $a, $b", `v_add_nc_u32 ${line}`, { where });
  for (
    const [where, yes, no] of [
      [{ a: ">=4" }, "v1, 4, v2", "v1, 3, v2"],
      [{ a: "!=4" }, "v1, 0x1234, v2", "v1, s4, v2"],
      [{ a: "-2..2" }, "v1, -2, v2", "v1, -3, v2"],
      [{ a: "sgpr" }, "v1, s4, v2", "v1, v4, v2"],
      [{ a: "!=vgpr" }, "v1, 1, v2", "v1, v4, v2"],
      [{ $a: ["m0", "constant"] }, "v1, m0, v2", "v1, s1, v2"],
      [{ d: "!=$b", a: "vgpr" }, "v1, v1, v2", "v2, v1, v2"],
    ]
  ) assert.deepEqual([await holds(where, yes), await holds(where, no)], [true, false], JSON.stringify(where));
});

Deno.test("captures, their parts and arithmetic fill the new code", async () => {
  const split = {
    match: "ds_load_b64 $dst, $address offset:$n",
    replace:
      "ds_load_b32 $dst[0], $address offset:$n # the low half\nds_load_b32 $dst[1], $address offset:$n+4 ; the high half",
  };
  assert.deepEqual(await edited(split, ["ds_load_b64 v[2:3], v0", "ds_load_b64 v[4:5], v0 offset:16"]), [
    "ds_load_b32 v2, v0",
    "ds_load_b32 v3, v0 offset:4",
    "ds_load_b32 v4, v0 offset:16",
    "ds_load_b32 v5, v0 offset:20",
  ]);
  const swap = { match: "s_m??_i32 $d, $a, $b", replace: ["$mnemonic $d, $b, $a"] };
  assert.deepEqual(await edited(swap, ["s_min_i32 s1, s2, 5"]), ["s_min_i32 s1, 5, s2"]);
  assert.deepEqual(await edited({ match: "s_sleep", replace: ["s_nop 1", "$instruction"] }, ["s_sleep 3"]), [
    "s_nop 1",
    "s_sleep 3",
  ]);
});

Deno.test("a replacement never loses a modifier in silence", async () => {
  const load = ["global_load_b32 v1, v0, s[2:3] offset:8 scope:SCOPE_SYS"];
  const pass = (match, rest) => ({
    match: `global_load_b32 $d, $a, $s ${match}`,
    replace: `global_load_u8 $d, $a, $s ${rest}`,
  });
  assert.match(await edited(pass("offset:$n", "offset:$n"), load), /^unsupported-edit: .* lose scope:SCOPE_SYS/);
  assert.deepEqual(await edited(pass("$rest...", "$rest"), load), [
    "global_load_u8 v1, v0, s[2:3] offset:8 scope:SCOPE_SYS",
  ]);
  assert.deepEqual(await edited(pass("...", ""), load), ["global_load_u8 v1, v0, s[2:3]"]);
});

Deno.test("a line that assembles only at some sites refuses the others", async () => {
  const pass = { match: "v_mov_b32 $d, $a", scratch: { t: "sgpr" }, before: "s_mov_b32 $t, $a" };
  assert.match(
    await edited(pass, ["v_mov_b32 v1, v2"]),
    /^unsupported-edit: "s_mov_b32 \$t, \$a" does not assemble here/,
  );
  assert.equal(await edited({ match: "s_sleep", refuse: "it is slow" }, ["s_sleep 1"]), "pass-refused: it is slow");
});

Deno.test("the verifier holds a pass to the changes that it declares", async () => {
  const program = ["s_cmp_eq_u32 s0, 0", "s_sleep 1", "s_cselect_b32 m0, 1, 0", "s_sendmsg 1"];
  const pass = { match: "s_sleep", after: "s_cmp_eq_u32 0, 0" };
  assert.match(await edited(pass, program), /^failed-verification: clobber.*scc/);
  assert.ok((await edited({ ...pass, changes: "SCC" }, program)).includes("s_cmp_eq_u32 0, 0"));
  const store = { match: "s_sleep", after: "ds_store_b32 v0, v0" };
  assert.match(await edited(store, program), /^failed-verification: .*undeclared/);
  assert.ok((await edited({ ...store, changes: "memory" }, program)).includes("ds_store_b32 v0, v0"));
});

Deno.test("what a user's pass adds is fixed by the built-in passes", async () => {
  const recipe = onePass({ match: "ds_load_b64 $d, $a", replace: "ds_load_2addr_b32 $d, $a offset1:1" }, {
    extends: "gfx1250-b0-to-a0",
  });
  const { status, siteCounts } = await rewriteWith(recipe, "ds_load_b64 v[2:3], v0\ns_wait_dscnt 0\ns_endpgm");
  assert.deepEqual([status, siteCounts], ["rewritten", { "p": 1, "ds-2addr": 1 }]);
});

Deno.test("a pass can insert at a kernel's entry and at block starts", async () => {
  const loop = ["top:", "s_sub_co_u32 s2, s2, 1", "s_cbranch_scc0 top"];
  const at = (match, lines) => edited({ match, before: "s_nop 7" }, lines);
  assert.deepEqual((await at("kernel-entry", ["s_version 4", "s_sleep 1", ...loop])).slice(1, 4), [
    "s_nop 7",
    "s_sleep 1",
    loop[1],
  ]);
  assert.equal((await at("Block_Start", ["s_sleep 1", ...loop])).filter((line) => line === "s_nop 7").length, 3);
  assert.match(await at("kernel-entry", loop), /^unsupported-edit: code jumps back to the kernel's entry/);
});

Deno.test("a pass that matches its own output runs once, and recipe check warns only of a line that it adds", async () => {
  const warns = async (definition) => {
    const plans = await plansOf(onePass(definition));
    assert.deepEqual(plans.warnings(), []);
    return (await checkRecipe(plans)).warnings.some((text) => text.includes("adds an instruction that it matches"));
  };
  const settle = { match: "s_sleep $n", replace: ["s_sleep $n", "s_nop 0"] };
  assert.deepEqual(await edited(settle, ["s_sleep 1"]), ["s_sleep 1", "s_nop 0"]);
  assert.equal(await warns(settle), true);
  assert.equal(await warns({ match: "s_sleep", before: "s_nop 0" }), false);
  assert.equal(await warns({ match: "s_sleep", replace: ["s_nop 0", "$instruction"] }), false);
  assert.equal(await warns({ match: "s_nop", before: "s_nop 0" }), true);
  assert.equal(await warns({ ...settle, "unless-followed-by": "s_nop" }), false);
  assert.equal(await warns({ match: "s_sleep $n", where: { n: ">4" }, replace: "s_sleep 4" }), false);
  assert.equal(await warns({ match: "s_sleep $n", where: { n: ">4" }, replace: "s_sleep $n-1" }), true);
});

/** Puts 50, 7 and 1000 in v1 of banks 1, 2 and 0, subtracts into bank 3, and stores that and the 1000. */
const ACROSS_BANKS = `
.kernel k vgprs=1024
  s_load_b64 s[2:3], s[0:1], 0
  s_wait_kmcnt 0
  v_mov_b32 v1, 1000
  s_set_vgpr_msb 0x40
  v_mov_b32 v1, 50
  s_set_vgpr_msb 0x4080
  v_mov_b32 v1, 7
  s_set_vgpr_msb 0x80c9
  v_sub_nc_u32 v1, v1, v1
  s_set_vgpr_msb 0xc90c
  global_store_b32 v0, v1, s[2:3]
  s_wait_xcnt 0
  s_set_vgpr_msb 0x0c00
  global_store_b32 v0, v1, s[2:3] offset:4
  s_endpgm`;

function execute(bytes) {
  const out = new Int32Array(2);
  assert.equal(runKernel(readCodeObject(bytes), { groups: 1, groupSize: 1, args: [out] }).fault, undefined);
  return [...out];
}

Deno.test("a VGPR keeps its bank when it moves to another position, as execution shows", async () => {
  const source = buildProgram(ACROSS_BANKS, { arguments: [{}] });
  assert.deepEqual(execute(source), [43, 1000]);
  for (
    const [keys, expected] of [
      [{ replace: "v_subrev_nc_u32 $d, $b, $a" }, 43],
      [{ replace: "v_sub_nc_u32_e64 $d, $b, $a" }, -43],
      [{ after: "v_add_nc_u32 $d, v1, $d", changes: "v769" }, 1043],
      [{ after: "v_add_nc_u32 $d, v513, $d", changes: "v769" }, 50],
      [{
        scratch: { t: "2 vgprs" },
        replace: ["v_mov_b32 $t[1], $b", "v_mov_b32 $t[0], $a", "v_sub_nc_u32 $d, $t[0], $t[1]"],
      }, 43],
      [{
        scratch: { s: "sgpr", t: "vgpr" },
        replace: ["v_readfirstlane_b32 $s, $b", "v_mov_b32 $t, $s", "v_sub_nc_u32 $d, $a, $t"],
      }, 43],
    ]
  ) {
    const { bytes, refusals } = await rewriteWith(onePass({ match: "v_sub_nc_u32 $d, $a, $b", ...keys }), source);
    assert.deepEqual(refusals, []);
    assert.deepEqual(execute(bytes), [expected, 1000], JSON.stringify(keys));
  }
});

Deno.test("where the banks are unknown, a VGPR may only stay in its position", async () => {
  const program = ["s_cbranch_scc0 join", "s_set_vgpr_msb 1", "join:", "v_sub_nc_u32 v1, v2, v3"];
  const pass = (replace) => ({ match: "v_sub_nc_u32 $d, $a, $b", replace });
  assert.equal((await edited(pass("v_add_nc_u32 $d, $a, $b"), program)).at(-1), "v_add_nc_u32_e32 v1, v2, v3");
  assert.match(await edited(pass("v_add_nc_u32 $d, $b, $a"), program), /^unknown-bank-mode/);
  const afterSwitch = { match: "s_set_vgpr_msb", scratch: { t: "vgpr" }, after: "v_mov_b32 $t, 0" };
  assert.match(await edited(afterSwitch, ["s_set_vgpr_msb 0x40"]), /^unknown-bank-mode/);
});

Deno.test("every opcode's printed VGPRs line up with their bank positions", () => {
  const isa = gfx1250();
  for (let id = 1; id < isa.opcodeCount; id++) {
    const opcode = isa.opcode(id);
    const [{ operands }] = samplesOf(isa, opcode);
    const printed = operands.filter(({ text }) => NAMES_VECTOR.test(text)).map(({ slot }) => slot);
    assert.ok(!printed.includes(undefined), opcode.mnemonic);
    if (operands.length !== opcode.operands.length) continue;
    assert.deepEqual(
      printed,
      opcode.operands.filter((_, n) => NAMES_VECTOR.test(operands[n].text)).map(({ slot }) => slot),
      opcode.mnemonic,
    );
  }
});

Deno.test("a pass in TypeScript borrows registers, and its mistakes are its own", async () => {
  const recipe = (plan) => ({
    "r.ts": `import { defineRecipe, eachSite, refuse, type Instruction } from "hotswap";
export default defineRecipe({ version: 1, passes: "p", define: { p: {
  matches: ({ name }) => name === "s_sleep",
  plan: ${plan},
} } });`,
  });
  const run = (plan) => rewriteWith(recipe(plan), "s_sleep 1\ns_endpgm");
  const { sites } = await run(`eachSite((site: Instruction, context) => {
    const loan = context.borrowSgprs(site, 2);
    return { kind: "edit", site, before: \`s_mov_b32 s\${loan.first}, \${site.field("simm16")}\`, borrowed: [loan] };
  })`);
  assert.deepEqual(sites[0].borrowed, [{ registers: "s[32:33]", source: "watermark", use: "scratch" }]);
  const reasonOf = async (plan) => (await run(plan)).refusals[0].reason;
  assert.equal(await reasonOf(`eachSite((site) => refuse(site, "no"))`), "no");
  assert.match(
    await reasonOf(`eachSite((site) => ({ kind: "edit", site, after: "s_nopp 0" }))`),
    /did you mean s_nop\?/,
  );
  await assert.rejects(run("(sites) => sites[9].name"), {
    name: "InputError",
    message: /pass p failed: .*r\.ts:4: TypeError/,
  });
  await assert.rejects(run("(sites) => [{ before: 's_nop 0' }]"), { name: "InputError", message: /a site and a kind/ });
});
