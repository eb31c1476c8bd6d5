/**
 * Seeded programs that do to EXEC what compilers do, and what they do not. They test the proofs about masks, the
 * dropped selects and the regions: whatever a lane holds at the end, on or off, must be what it held in the source.
 */

import { Random } from "../../lib/support/random.ts";
import {
  assertSameEverywhere,
  GFX1250,
  GFX942,
  IS_THOROUGH,
  program,
  PROLOGUE,
  STORE_V3,
  transpilerTest,
  WAVE64,
} from "./support.ts";

const VGPRS = [3, 4, 5, 6, 7];
const MASKS = [10, 11, 12];
const STORED_SLOTS = 4;
/** Bytes between the parts of the output: one word for each work-item of two workgroups. */
const PART = 4 * 256;

class Generator {
  #labels = 0;

  constructor(random, isTame) {
    this.random = random;
    this.isTame = isTame;
  }

  pick = (list) => list[this.random.below(list.length)];
  v = () => `v${this.pick(VGPRS)}`;
  mask = () => `s${this.pick(MASKS)}`;
  label = () => `label${this.#labels++}`;
  small = () => this.random.below(32);
  /** Now and then true in a whole wave and false in the next. */
  test = (result) =>
    `v_cmp${result ? "" : "x"}_${this.pick(["lt", "gt"])}_u32_e64 ${result ? `${result}, ` : ""}${
      this.pick([`${this.v()}, ${this.v()}`, `${this.v()}, ${this.v()}`, `v0, ${this.pick([8, 31, 32, 40])}`])
    }`;

  simple() {
    const { v, mask, pick, small } = this;
    const part = PART * this.random.below(STORED_SLOTS);
    return pick([
      () => `v_mad_u32 ${v()}, ${v()}, 0x9e3779b1, ${v()}`,
      () => `v_xad_u32 ${v()}, ${v()}, ${v()}, s13`,
      () => `v_mov_b32 ${v()}, ${pick([v(), small(), "v2"])}`,
      () => `v_cndmask_b32_e64 ${v()}, ${v()}, ${v()}, ${mask()}`,
      () => `v_add_nc_u16 ${v()}.h, ${v()}.l, ${v()}.h`,
      () => this.test(mask()),
      () => `s_${pick(["and", "or", "xor", "and_not1"])}_b32 ${mask()}, ${mask()}, ${pick([mask(), "exec_lo"])}`,
      () => `s_bcnt1_i32_b32 s14, exec_lo\ns_add_co_i32 s13, s13, s14`,
      () => `v_readfirstlane_b32 s13, ${v()}`,
      () => `v_readlane_b32 s13, ${v()}, ${this.random.below(16)}`,
      () => `v_mov_b32_dpp ${v()}, ${v()} ${pick(["row_shr:1", "row_xmask:5 bound_ctrl:1", "quad_perm:[1,2,3,0]"])}`,
      () => `ds_bpermute_b32 ${v()}, ${v()}, ${v()}\ns_wait_dscnt 0`,
      () => `global_load_b32 ${v()}, v1, s[${pick(["4:5", "6:7"])}] offset:${part} scale_offset\ns_wait_loadcnt 0`,
      () => `global_store_b32 v1, ${v()}, s[4:5] offset:${part} scale_offset\ns_wait_xcnt 0`,
      () => `v_writelane_b32 v8, s13, ${small()}`,
      () => `v_readlane_b32 s13, v8, ${small()}`,
    ].slice(0, this.isTame ? -2 : undefined))();
  }

  /** Each level of nesting has its own registers. */
  compound(depth) {
    const [saved, other, counter] = [0, 1, 2].map((n) => `s${20 + 3 * depth + n}`), trips = `v${10 + depth}`;
    const [first, second] = [this.label(), this.label()], body = () => this.block(depth + 1);
    const skip = (label) => this.random.below(3) ? `s_cbranch_execz ${label}` : "";
    return this.pick([
      () => [
        `s_mov_b32 ${saved}, exec_lo`,
        this.test(),
        skip(first),
        body(),
        `${first}:`,
        `s_or_b32 exec_lo, exec_lo, ${saved}`,
      ],
      () => [
        `s_and_saveexec_b32 ${saved}, ${this.mask()}\ns_xor_b32 ${saved}, exec_lo, ${saved}`,
        skip(first),
        body(),
        `${first}:\ns_and_not1_saveexec_b32 ${saved}, ${saved}`,
        skip(second),
        body(),
        `${second}:\ns_or_b32 exec_lo, exec_lo, ${saved}`,
      ],
      () => [
        `v_and_b32 ${trips}, 3, ${this.v()}\ns_mov_b32 ${saved}, 0\n${first}:`,
        body(),
        `v_sub_co_u32 ${trips}, ${other}, ${trips}, 1\ns_or_b32 ${saved}, ${other}, ${saved}`,
        `s_and_not1_b32 exec_lo, exec_lo, ${saved}\ns_cbranch_execnz ${first}\ns_or_b32 exec_lo, exec_lo, ${saved}`,
      ],
      () => [
        `s_and_b32 ${counter}, s13, 1\n${first}:`,
        body(),
        `s_sub_co_u32 ${counter}, ${counter}, 1\ns_cbranch_scc0 ${first}`,
      ],
      () => [`s_bitcmp1_b32 s13, ${this.small()}\ns_cbranch_scc1 ${first}`, body(), `${first}:`],
      // A loop whose lanes come and go from round to round.
      () => [
        `s_mov_b32 ${saved}, exec_lo\ns_mov_b32 ${counter}, 2\n${first}:\ns_and_b32 exec_lo, ${saved}, ${this.mask()}`,
        body(),
        `s_not_b32 s10, s10\ns_sub_co_u32 ${counter}, ${counter}, 1\ns_cbranch_scc0 ${first}\ns_mov_b32 exec_lo, ${saved}`,
      ],
      () => [
        `s_mov_b32 ${saved}, exec_lo\ns_and_b32 exec_lo, s9, ${this.mask()}`,
        body(),
        `s_mov_b32 exec_lo, ${saved}`,
      ],
    ])().join("\n");
  }

  block(depth) {
    const step = () => depth < 3 && this.random.below(3) === 0 ? this.compound(depth) : this.simple();
    return Array.from({ length: depth === 0 ? 8 : 1 + this.random.below(4) }, step).join("\n");
  }

  kernel(name) {
    // With every register stored, none could lose a select.
    const kept = VGPRS.filter((_, n) => n === 0 || this.random.below(2));
    const spills = "s_mov_b32 exec_lo, -1\nv_mov_b32 v8, 3\ns_mov_b32 exec_lo, s9";
    return [
      `.kernel ${name}\n${PROLOGUE}\ns_mov_b32 s9, exec_lo\nv_readfirstlane_b32 s13, v2`,
      this.isTame ? "" : spills,
      ...VGPRS.map((n) => `v_alignbit_b32 v${n}, v2, v2, ${4 * n}`),
      ...MASKS.map((n) => this.test(`s${n}`)),
      this.block(0),
      ...kept.map((n, at) => `global_store_b32 v1, v${n}, s[4:5] offset:${PART * (STORED_SLOTS + at)} scale_offset`),
      `global_store_b32 v1, v2, s[4:5] offset:${PART * (STORED_SLOTS + VGPRS.length)} scale_offset\ns_endpgm`,
    ].join("\n");
  }
}

transpilerTest("random programs that juggle EXEC compute the same after transpiling", async () => {
  const first = Number(Deno.env.get("HOTSWAP_SEED") ?? 1), count = IS_THOROUGH ? 400 : 40;
  const kernels = Array.from({ length: count }, (_, n) => {
    const seed = first + n;
    return new Generator(new Random(seed), seed % 4 !== 0).kernel(`seed${seed}`).replaceAll("label", `seed${seed}_`);
  });
  const launch = { targets: [GFX1250, WAVE64, GFX942], groupSizes: [128, 80], words: 4096 };
  await assertSameEverywhere(program(kernels.join("\n")), launch);
});

/** Blocks that branch to each other at random until a counter runs out, and so make loops with several entries. */
function tangle(seed) {
  const random = new Random(seed), count = 4 + random.below(5), label = (n) => `seed${seed}_${n}`;
  const anywhere = () => label(random.below(count));
  const block = (n) =>
    `${label(n)}:
    s_mul_i32 s13, s13, 0x9e3779b1
    s_add_co_i32 s13, s13, s${14 + random.below(2)}
    s_mov_b32 s${14 + random.below(2)}, ${n + 1}
    v_mad_u32 v3, v3, 31, s13
    ${random.below(2) ? `global_store_b32 v1, v3, s[4:5] offset:${PART * (n + 1)} scale_offset` : ""}
    ${n === 0 || random.below(2) ? `s_sub_co_u32 s9, s9, 1\ns_cbranch_scc1 ${label(count)}` : ""}
    s_bitcmp1_b32 s13, ${16 + random.below(16)}
    s_cbranch_scc1 ${anywhere()}
    s_branch ${label(random.below(n + 1) === 0 ? 0 : (n + 1) % count)}`;
  return [
    `.kernel seed${seed}\n${PROLOGUE}\nv_readfirstlane_b32 s13, v2\nv_mov_b32 v3, v2`,
    "s_mov_b32 s9, 20\ns_mov_b32 s14, 1\ns_mov_b32 s15, 2",
    ...[0, 1, 2].map((bit) => `s_bitcmp1_b32 s13, ${bit}\ns_cbranch_scc1 ${anywhere()}`),
    ...Array.from({ length: count }, (_, n) => block(n)),
    `${label(count)}:${STORE_V3}`,
  ].join("\n");
}

transpilerTest("random loops with several entries compute the same after transpiling", async () => {
  const first = Number(Deno.env.get("HOTSWAP_SEED") ?? 1), count = IS_THOROUGH ? 200 : 20;
  const bytes = program(Array.from({ length: count }, (_, n) => tangle(first + n)).join("\n"));
  await assertSameEverywhere(bytes, { targets: [GFX1250, GFX942], groupSizes: [128], words: 4096 });
});
