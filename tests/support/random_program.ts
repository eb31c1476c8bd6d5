/**
 * Seeded random kernels for comparing a rewrite with its source: loops, branches, long branches and calls around sites,
 * in a crowded register file where a few registers die and are rewritten all the time.
 *
 * @module
 */

import { Random } from "../../lib/support/random.ts";
import { epilogue, filler, hash, KERNEL_DEFAULTS, PROLOGUE } from "./crowded.ts";
import { buildProgram, GFX1250 } from "./program.ts";

/** s3 to s5 count loops, and s[6:7] and s[30:31] hold return addresses. */
const LINKS = ["s[30:31]", "s[6:7]"];
const PAIRS = [8, 10, 28, 48, 50, 96, 98, 100, 104];
const MAX_DEPTH = 3;

export const CHOICES = [
  { placement: "relocate" },
  { placement: "trampoline", farJump: "set-pc" },
  { placement: "trampoline", farJump: "islands" },
  { placement: "trampoline", farJump: "auto", sgprPolicy: "watermark-only" },
  { placement: "trampoline" },
];

/** For RDNA 4, which has no errata. Between them, the passes borrow both kinds of register, and none. */
export const RDNA4_RECIPE = {
  version: 1,
  processor: ["gfx1200", "gfx1201"],
  passes: ["copy-address", "through-pair", "pad"],
  define: {
    "copy-address": {
      match: "ds_load_2addr_b32 $data, $address $rest...",
      scratch: { copy: "vgpr" },
      replace: "v_mov_b32 $copy, $address\nds_load_2addr_b32 $data, $copy $rest",
    },
    "through-pair": {
      match: "s_not_b64 $to, $from",
      scratch: { pair: "2 sgprs" },
      replace: "s_not_b64 $pair, $from\ns_wait_alu depctr_sa_sdst(0)\ns_mov_b64 $to, $pair",
    },
    pad: { match: ["ds_store_2addr_b32", "s_sleep"], after: "s_nop 0" },
  },
};

export function randomProgramText(seed, machine = GFX1250) {
  const isGfx1250 = machine.processor === "gfx1250";
  const [getPc, setPc, swapPc, callPc] = isGfx1250
    ? ["s_get_pc_i64", "s_set_pc_i64", "s_swap_pc_i64", "s_call_i64"]
    : ["s_getpc_b64", "s_setpc_b64", "s_swappc_b64", "s_call_b64"];
  const vcc = machine.waveSize === 64 ? "vcc" : "vcc_lo";
  const random = Random.of(seed);
  const [below, pick] = [(limit) => random.below(limit), (list) => random.pick(list)];
  let labels = 0;
  const label = () => `l${labels++}`;
  const pair = (first = pick(PAIRS)) => ({ both: `s[${first}:${first + 1}]`, low: `s${first}`, high: `s${first + 1}` });
  const single = () => pick([`s${pick(PAIRS) + below(2)}`, `s${pick(PAIRS) + below(2)}`, "vcc_lo", "vcc_hi"]);
  const condition = () => `s_bitcmp1_b32 s2, ${below(20)}`;

  /** Leaves an address in a pair, in each of the ways that compilers do. */
  const address = ({ both, low, high }, target) => {
    const pc = label();
    const byHalves = (operation, sum) =>
      `s_${operation}_co_u32 ${low}, ${low}, lit({lo ${sum}})\ns_${operation}_co_ci_u32 ${high}, ${high}, lit({hi ${sum}})`;
    const [distance, back] = [`${target} - ${pc}`, `${pc} + 8 - ${target}`];
    return `${getPc} ${both}\n${pc}:\n` + pick([
      isGfx1250
        ? `s_add_nc_u64 ${both}, ${both}, lit64({${distance}})`
        : `s_sext_i32_i16 ${high}, ${high}\n${byHalves("add", distance)}`,
      byHalves("add", distance),
      `s_add_nc_u64 ${both}, ${both}, 8\n` +
      (isGfx1250 ? `s_sub_nc_u64 ${both}, ${both}, lit64({${back}})` : byHalves("sub", back)),
    ]);
  };

  const plain = [
    () => hash(single()),
    () => hash(single()),
    () => `s_mov_b64 ${pair().both}, ${below(300)}`,
    () => `s_mov_b64 ${pair().both}, ${pair().both}`,
    () => `s_mov_b32 ${single()}, s2`,
    () => `${condition()}\ns_cmov_b64 ${pair().both}, 9`,
    () => `s_bitset1_b32 ${single()}, ${below(32)}`,
    () => `v_add_nc_u32 v4, ${single()}, v4`,
    () => `v_cmp_gt_u32_e64 ${pick([vcc, pair()[machine.waveSize === 64 ? "both" : "low"]])}, ${below(32)}, v0`,
    () => `v_writelane_b32 v4, ${single()}, ${below(32)}`,
    () => `v_cndmask_b32 v4, v2, v4, ${vcc}`,
    () => "s_delay_alu instid0(VALU_DEP_1) | instskip(SKIP_1) | instid1(VALU_DEP_2)",
  ];
  const sites = [
    () => `ds_load_2addr_b32 v[2:3], v1 offset0:${below(3)} offset1:${below(3)}\ns_wait_dscnt 0`,
    () => `ds_store_2addr_b32 v1, v4, v2 offset1:1`,
    ...isGfx1250
      ? [
        () => `s_setreg_imm32_b32 hwreg(HW_REG_WAVE_MODE, 25, 1), 1\ns_nop 0`,
        () => `s_set_vgpr_msb 0x10\nds_store_2addr_b32 v1, v4, v2 offset1:1\ns_set_vgpr_msb 0x1000`,
      ]
      : [() => "s_sleep 1", () => seed % 2 === 0 ? "s_sleep 2" : "s_not_b64 s[12:13], s[12:13]"],
  ];
  const site = () => pick(sites)();
  const compound = [
    // SCC, and a load that nobody waits for yet, both cross a site.
    () => `${condition()}\n${site()}\ns_cselect_b32 ${single()}, s2, 7`,
    () => `s_load_b64 ${pair().both}, s[0:1], 0x80\n${site()}\ns_wait_kmcnt 0`,
    () => {
      const base = pair();
      return `${address(base, "rodata")}\n${site()}\ns_load_b64 ${base.both}, ${base.both}, 0\ns_wait_kmcnt 0`;
    },
  ];
  const nested = [
    (depth, level) => {
      const end = label();
      return `${condition()}\ns_cbranch_scc1 ${end}\n${sequence(depth + 1, level)}\n${end}:`;
    },
    (depth, level) => {
      if (level > 0) return site();
      const top = label();
      const counter = `s${3 + depth}`;
      return `s_mov_b32 ${counter}, ${below(3)}\n${top}:\n${sequence(depth + 1, level)}
        s_sub_co_u32 ${counter}, ${counter}, 1\ns_cbranch_scc0 ${top}`;
    },
    (depth, level) => {
      const [short, end, through] = [label(), label(), pair()];
      const long = below(3) === 0 && isGfx1250
        ? `s_add_pc_i64 lit({lo ${end} - ${short}})`
        : `${address(through, end)}\n${setPc} ${through.both}`;
      return `${condition()}\ns_cbranch_scc1 ${short}\n${long}\n${short}:\n${sequence(depth + 1, level)}
        ${end}:\ns_mov_b64 ${through.both}, 1`;
    },
    (_, level) => {
      if (level === LINKS.length) return site();
      const [link, callee, through] = [LINKS[level], `f${level}`, pair()];
      const call = below(2) === 0
        ? `${callPc} ${link}, ${callee}`
        : `${
          address({ both: link, low: `s${/\d+/.exec(link)}`, high: `s${/:(\d+)/.exec(link)[1]}` }, callee)
        }\n${swapPc} ${link}, ${link}`;
      return `${call}\ns_mov_b64 ${link}, ${through.both}`;
    },
  ];
  const sequence = (depth, level) =>
    Array.from({ length: 2 + below(7) }, () => {
      const roll = below(10);
      if (roll < 5) return pick(plain)();
      if (roll < 7) return site();
      return roll < 8 || depth === MAX_DEPTH ? pick(compound)() : pick(nested)(depth, level);
    }).join("\n");

  const unread = PAIRS.filter(() => below(4) === 0).flatMap((first) => [`s${first}`, `s${first + 1}`]);
  const functions = LINKS.map((link, level) => `.function f${level}\n${sequence(1, level + 1)}\n${setPc} ${link}`);
  return [
    `.rodata 16\n.kernel k vgprs=${isGfx1250 ? 512 : pick([8, 256])}`,
    PROLOGUE,
    sequence(0, 0),
    sequence(0, 0),
    // A function that nothing calls has no VGPR to lend.
    ...isGfx1250 ? [] : LINKS.map((link, level) => `${callPc} ${link}, f${level}\ns_mov_b64 ${link}, 1`),
    epilogue(unread),
    ...functions,
    // Some lengths leave only the last sites in reach.
    filler(pick([136000, 136000, 125600 + below(1200), 268000])),
  ].join("\n");
}

export function randomProgram(seed, machine = GFX1250) {
  return buildProgram(randomProgramText(seed, machine), KERNEL_DEFAULTS, machine);
}
