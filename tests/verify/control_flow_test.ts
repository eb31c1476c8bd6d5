import assert from "node:assert/strict";
import { InputError } from "../../lib/support/errors.ts";
import { describeViolation, verifyRewrite } from "../../lib/verify/verify.ts";
import { buildProgram } from "../support/program.ts";
import { accepts, pair, rejects, violationsOf } from "./pairs.ts";

Deno.test("verifyRewrite() accepts moved code, and counts what it saw", () => {
  const { source, rewritten } = pair(
    "top:\n+user s_nop 1\ns_cmp_eq_u32 s0, 0\n> far s[8:9]\ns_cbranch_scc0 top\ns_endpgm",
  );
  assert.deepEqual(verifyRewrite(source, rewritten), {
    violations: [],
    instructions: 7,
    sites: 1,
    farJumps: 1,
    clobbers: 2,
  });
});

Deno.test("verifyRewrite() wants identical code where there is no provenance", () => {
  const source = buildProgram("s_mov_b32 s0, 1\ns_endpgm");
  assert.deepEqual(verifyRewrite(source, source.slice()).violations, []);
  const [{ kind }] = verifyRewrite(source, buildProgram("s_mov_b32 s0, 2\ns_endpgm")).violations;
  assert.equal(kind, "changed-code");
});

Deno.test("verifyRewrite() reads bytes that are not word-aligned in memory", () => {
  const shifted = (bytes) => Uint8Array.of(0, ...bytes).subarray(1);
  const { source, rewritten } = pair("> far s[6:7]\ns_mov_b32 s0, s6\ns_endpgm");
  assert.deepEqual(verifyRewrite(shifted(source), shifted(rewritten)), verifyRewrite(source, rewritten));
});

Deno.test("verifyRewrite() rejects a changed copy, a lost instruction and an undecodable word", () => {
  rejects("s_mov_b32 s0, 1 => s_mov_b32 s0, 2\ns_endpgm", /^changed-code/);
  rejects("s_mov_b32 s0, 0x100 => s_mov_b32 s0, 0x101\ns_endpgm", /^changed-code/);
  rejects("s_cbranch_scc0 0 => s_cbranch_scc1 0\ns_endpgm", /^changed-code/);
  rejects("s_nop 0\n- s_mov_b32 s0, 1\ns_endpgm", /^(wrong-target|changed-data)/);
  rejects(".long 0xffffffff\ns_endpgm", /^undecodable/);
});

Deno.test("verifyRewrite() rejects a branch to another instruction, into one, or past a site's start", () => {
  const program = (offset) =>
    `s_cbranch_scc0 there => s_cbranch_scc0 ${offset}
    s_mov_b32 s0, 0x100
    there:
    +user s_nop 1
    s_nop 2
    s_endpgm`;
  accepts(program(2));
  for (const offset of [0, 1, 4, 1000]) rejects(program(offset), /^wrong-target/);
  rejects(program(3), /^wrong-target .*into a replacement/);
});

Deno.test("verifyRewrite() rejects a source whose branch lands inside an instruction", () => {
  rejects("s_cbranch_scc0 1\ns_mov_b32 s0, 0xbf800001\ns_endpgm", /^wrong-target .*inside an instruction/);
});

Deno.test("verifyRewrite() follows islands, and rejects a route that does work or never ends", () => {
  accepts("s_nop 1\n> s_branch 1\n> s_branch 1\n> s_branch -2\ns_endpgm");
  rejects("s_nop 1\n> s_branch 0\n> s_branch -2\ns_endpgm", /^bad-route .*goes round/);
  rejects("> s_mov_b32 s0, 0\ns_endpgm", /^bad-route .*s_mov_b32/);
  rejects("> s_get_pc_i64 s[8:9]\n> s_add_nc_u64 s[8:9], s[8:9], 8\n> s_set_pc_i64 s[6:7]\ns_endpgm", /^bad-route/);
  const jump = (bytes) =>
    `> s_get_pc_i64 s[8:9]\n> s_add_nc_u64 s[8:9], s[8:9], ${bytes}\n> s_set_pc_i64 s[8:9]\ns_nop 0\ns_endpgm`;
  accepts(jump(8));
  rejects(jump(12), /^wrong-target/);
  rejects(jump(4), /^bad-route/);
});

Deno.test("verifyRewrite() wants s_add_pc_i64 replaced by a jump to the same place", () => {
  const program = (target) =>
    `s_cbranch_scc0 other\n- s_add_pc_i64 4\n+add-pc s_branch ${target}\nother:\ns_nop 0\nthere:\ns_endpgm`;
  accepts(program("there"));
  rejects(program("other"), /^wrong-target/);
  rejects("- s_branch 0\n+user s_nop 0\ns_endpgm", /^bad-replacement .*replaces s_branch/);
  rejects("+user s_cbranch_scc0 0\ns_nop 0\ns_endpgm", /^bad-replacement/);
});

const LOAD = "s_load_b32 s4, s[0:1], 0\ns_endpgm";

Deno.test("verifyRewrite() wants an address made by get-pc to reach the same data", () => {
  const add = (delta) => `s_add_nc_u64 s[0:1], s[0:1], lit64({${delta}})`;
  accepts(`s_get_pc_i64 s[0:1]\n${add("data - .")}\n${LOAD}`);
  rejects(`s_get_pc_i64 s[0:1]\n${add("data - .")} => ${add("data - . + 4")}\n${LOAD}`, /^stale-address/);
  rejects(`s_get_pc_i64 s[0:1]\ns_add_nc_u64 s[0:1], s[0:1], 0x1000\n${LOAD}`, /^stale-address/);
  rejects(`s_get_pc_i64 s[0:1]\n${LOAD}`, /^stale-address/);
  accepts("s_get_pc_i64 s[0:1]\ns_endpgm");
});

Deno.test("verifyRewrite() follows a carry chain, with other work between its halves", () => {
  const program = (high) =>
    `s_get_pc_i64 s[0:1]
    here:
    s_add_co_u32 s0, s0, lit({lo data - here})
    v_nop
    s_add_co_ci_u32 s1, s1, ${high}
    ${LOAD}`;
  accepts(program("lit({hi data - here})"));
  accepts(program("0 => s_add_co_ci_u32 s1, s1, -1"));
  rejects(program("0"), /^stale-address/);
});

Deno.test("verifyRewrite() follows an address through VGPR lanes, by bank", () => {
  const program = (delta) =>
    `s_get_pc_i64 s[2:3]
    here:
    v_writelane_b32 v9, s2, 0
    v_writelane_b32 v9, s3, 1
    s_mov_b64 s[2:3], 0
    s_set_vgpr_msb 0x40
    v_mov_b32 v9, 0
    s_cbranch_scc0 end
    v_readlane_b32 s0, v9, 0
    v_readlane_b32 s1, v9, 1
    s_add_nc_u64 s[0:1], s[0:1], lit64(${delta})
    ${LOAD}
    end:
    s_endpgm`;
  accepts(program("{data - here}"));
  rejects(program("0x1000"), /^stale-address/);
});

Deno.test("verifyRewrite() rejects a changed constant that other paths also add", () => {
  const listing = `s_cbranch_scc0 join
    s_get_pc_i64 s[0:1]
    join:
    s_add_nc_u64 s[0:1], s[0:1], lit64({data - .})
    ${LOAD}`;
  rejects(listing, /^changed-code .*one get-pc alone/);
  rejects("s_add_nc_u64 s[0:1], s[0:1], 1 => s_add_nc_u64 s[0:1], s[0:1], 2\ns_endpgm", /^changed-code/);
});

Deno.test("verifyRewrite() wants a code address to lead to the start of its instruction's site", () => {
  const program = (offset) =>
    `s_get_pc_i64 s[0:1]
    s_add_nc_u64 s[0:1], s[0:1], lit64({f - .}) => s_add_nc_u64 s[0:1], s[0:1], lit64({f - . + ${offset}})
    s_swap_pc_i64 s[30:31], s[0:1]
    s_endpgm
    f:
    +user s_nop 1
    s_nop 0
    s_set_pc_i64 s[30:31]`;
  accepts(program(0));
  rejects(program(4), /^wrong-target/);
  rejects(program(8), /^stale-address/);
});

/** The source's arithmetic leads 48 bytes past its get-pc's result. */
const tensile = (correction, inDeadArm = "s_nop 0") =>
  `s_get_pc_i64 s[0:1]
  > s_add_nc_u64 s[0:1], s[0:1], ${correction}
  s_add_co_i32 s2, 44, 4
  s_cmp_ge_i32 s2, 0
  s_cbranch_scc1 positive
  s_abs_i32 s2, s2
  s_sub_co_u32 s0, s0, s2
  s_sub_co_ci_u32 s1, s1, 0
  ${inDeadArm}
  s_set_pc_i64 s[0:1]
  positive:
  s_add_co_u32 s0, s0, s2
  +user s_nop 1
  s_add_co_ci_u32 s1, s1, 0
  s_set_pc_i64 s[0:1]
  s_code_end
  s_nop 0
  s_endpgm`;

Deno.test("verifyRewrite() works out Tensile's signed long branch, and ignores the arm that never runs", () => {
  accepts(tensile(8));
  accepts(tensile(8, "s_clause 0"));
  rejects(tensile(12), /^stale-address/);
  // With a second way to its branch, both arms may run, and nothing says where they lead.
  const joined = `s_cbranch_vccz join\n${tensile(8, "s_clause 0").replace("s_cbranch_scc1", "join:\ns_cbranch_scc1")}`;
  rejects(joined, /^(stale-address|wrong-target)/);
  const { source } = pair(joined);
  assert.deepEqual(verifyRewrite(source, source).violations.map(({ erratum }) => erratum), ["clause"]);
});

Deno.test("verifyRewrite() pins code that a computed offset may reach", () => {
  const listing = "s_get_pc_i64 s[0:1]\ns_add_nc_u64 s[0:1], s[0:1], s[4:5]\ns_set_pc_i64 s[0:1]\ns_clause 0\ns_endpgm";
  rejects(listing, /^(stale-address)/);
  const source = buildProgram(listing);
  assert.deepEqual(verifyRewrite(source, source).violations.map(({ erratum }) => erratum), ["clause"]);
});

Deno.test("verifyRewrite() lets a prefetch of code go anywhere in the image, and wants one of data to follow it", () => {
  const code = (offset) => `s_prefetch_inst_pc_rel 0, null, 0 => s_prefetch_inst_pc_rel ${offset}, null, 0\ns_endpgm`;
  accepts(code(8));
  rejects(code(0x1000), /^stale-address .*leaves the image/);
  rejects("s_get_pc_i64 s[0:1]\ns_prefetch_inst s[0:1], 0x1000, m0, 0\ns_endpgm", /leaves the image/);
  rejects("s_prefetch_data_pc_rel -0x400, null, 0\ns_endpgm", /^stale-address .*its data/);
  rejects("s_prefetch_inst s[0:1], 0, m0, 0 => s_prefetch_inst s[0:1], 4, m0, 0\ns_endpgm", /^changed-code/);
});

Deno.test("verifyRewrite() walks a function that only a relocation names", () => {
  rejects("s_endpgm\nf:\ns_clause 0\ns_set_pc_i64 s[30:31]", /^erratum/, { table: "f" });
});

Deno.test("verifyRewrite() throws InputError for a file or a declaration that it cannot read", () => {
  assert.throws(() => verifyRewrite(buildProgram("s_endpgm"), new Uint8Array(10)), InputError);
  for (const state of ["s106", "v[3:2]", "pc"]) {
    assert.throws(() => violationsOf("+user s_nop 0\ns_endpgm", { declares: [state] }), InputError);
  }
});

Deno.test("describeViolation() gives one safe line, and shortens a long path", () => {
  const path = Array.from({ length: 20 }, (_, index) => 4 * index);
  const violation = { kind: "clobber", kernel: "a\n\x1b[2J", address: 0x20, oldAddress: 0x10, message: "m", path };
  assert.equal(
    describeViolation(violation),
    "clobber in a\\x0a\\x1b[2J at 0x20 (source 0x10): m; path 0x0 -> 0x4 -> 0x8 -> 0xc -> 0x10 -> 0x14 -> ... -> " +
      "0x38 -> 0x3c -> 0x40 -> 0x44 -> 0x48 -> 0x4c",
  );
});

Deno.test("verifyRewrite() wants data among the code, and unreachable words, to stay where they were", () => {
  const listing = `s_get_pc_i64 s[0:1]
    s_add_nc_u64 s[0:1], s[0:1], lit64({table - .}) => s_add_nc_u64 s[0:1], s[0:1], lit64({OLD - .})
    ${LOAD}
    table:
    .long 0x12345678`;
  rejects(listing.replace("OLD", pair(listing).oldLabels.table), /^changed-data .*the data at/);
  rejects("s_endpgm\n- .long 0x12345678", /^changed-data .*neither padding nor moved code/);
});
