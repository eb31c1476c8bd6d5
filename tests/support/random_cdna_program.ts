/**
 * Seeded random CDNA kernels: loops, branches, calls, EXEC masks, GPR indexing and VSKIP around sites, in crowded
 * register files where a few SGPRs, VGPRs and AGPRs die and are rewritten all the time.
 *
 * @module
 */

import { Random } from "../../lib/support/random.ts";
import {
  CDNA_PROCESSORS,
  cdnaMachine,
  epilogue,
  filler,
  FULL,
  GAP,
  hashScalars,
  hashVectors,
  KERNEL_DEFAULTS,
  prologue,
  ROOMY,
} from "./crowded_cdna.ts";
import { buildProgram } from "./program.ts";
import { CHOICES } from "./random_program.ts";

/** s3 to s5 count loops, s[12:17] hold masks, and s[30:31] the return address. */
const LINK = "s[30:31]";
const PAIRS = [8, 10, 28, 48, 50, 84, 86, 88];
const MAX_DEPTH = 3;

export const CDNA_RECIPE = {
  version: 1,
  processor: CDNA_PROCESSORS,
  passes: ["copy-address", "through-vgpr", "through-lane", "through-pair", "scribble", "pad"],
  define: {
    "copy-address": {
      match: "ds_read2_b32 $data, $address $rest...",
      scratch: { copy: "vgpr" },
      replace: "v_mov_b32 $copy, $address\nds_read2_b32 $data, $copy $rest",
    },
    "through-vgpr": {
      match: "v_xor_b32 $to, $a, $b",
      scratch: { t: "2 vgprs" },
      replace: "v_or_b32 $t[0], $a, $b\nv_and_b32 $t[1], $a, $b\nv_sub_u32 $to, $t[0], $t[1]",
    },
    // Its vector code stands for a scalar instruction, and reaches a lane that may be off.
    "through-lane": {
      match: "s_brev_b32 $to, $from",
      scratch: { t: "vgpr" },
      replace: "v_writelane_b32 $t, $from, 41\nv_readlane_b32 $to, $t, 41\ns_brev_b32 $to, $to",
    },
    "through-pair": {
      match: "s_not_b64 $to, $from",
      scratch: { pair: "2 sgprs" },
      replace: "s_not_b64 $pair, $from\ns_mov_b64 $to, $pair",
    },
    scribble: { match: "s_sleep 1", scratch: { t: "vgpr" }, before: "v_mov_b32 $t, 1", after: "v_mov_b32 $t, 2" },
    pad: { match: ["ds_write2_b32", "s_sleep 2", "s_getpc_b64"], after: "s_nop 0" },
  },
};

/** Each seed has one processor, and one set of choices for which its code is laid out. */
export function randomCdnaProgram(seed) {
  const random = Random.of(seed);
  const [below, pick] = [(limit) => random.below(limit), (list) => random.pick(list)];
  const [processor, choices] = [CDNA_PROCESSORS[seed % 3], CHOICES[seed % CHOICES.length]];
  const [aliases, indexes, skips, calls, hasSparePair] = [4, 3, 2, 2, 2].map((odds) => below(odds) === 0);
  const canSpill = processor !== "gfx90a";
  // No SGPR is dead before a call.
  const needsRoom = choices.sgprPolicy === "watermark-only" || (calls && below(4) > 0);
  const file = { ...pick([ROOMY, FULL, canSpill ? FULL : ROOMY]), sgprs: needsRoom ? 90 : 102 };
  let labels = 0;
  const label = () => `l${labels++}`;
  const pair = (first = pick(PAIRS)) => ({ both: `s[${first}:${first + 1}]`, low: `s${first}`, high: `s${first + 1}` });
  const single = () => pick([`s${pick(PAIRS) + below(2)}`, `s${pick(PAIRS) + below(2)}`, "vcc_lo", "vcc_hi"]);
  const vgpr = () => `v${aliases && below(2) === 0 ? file.vgprs + below(4) : 5 + below(3)}`;
  const agpr = () => `a${below(4)}`;
  const condition = () => `s_bitcmp1_b32 s2, ${below(20)}`;
  const address = ({ both, low, high }, target) => {
    const pc = label();
    const [operation, carry, sum] = pick([["add", "addc", `${target} - ${pc}`], ["sub", "subb", `${pc} - ${target}`]]);
    return `s_getpc_b64 ${both}\n${pc}:\ns_${operation}_u32 ${low}, ${low}, lit({lo ${sum}})
      s_${carry}_u32 ${high}, ${high}, lit({hi ${sum}})`;
  };

  const plain = [
    () => hashScalars(single()),
    () => `s_mov_b64 ${pair().both}, ${below(300)}`,
    () => `s_mov_b32 ${single()}, s2`,
    () => `${condition()}\ns_cmov_b64 ${pair().both}, 9`,
    () => `v_cmp_gt_u32_e64 ${pick(["vcc", pair().both])}, ${below(64)}, v0\ns_nop 4`,
    () => `s_nop 1\nv_writelane_b32 ${vgpr()}, ${single()}, ${below(64)}\ns_nop 1`,
    () => `s_nop 1\nv_readlane_b32 ${single()}, ${vgpr()}, ${below(64)}\ns_nop 4`,
    () => hashVectors(vgpr()),
    () => hashVectors(agpr()),
    () => `v_add_u32 ${vgpr()}, ${single()}, v0`,
    () => `v_mov_b32 ${vgpr()}, v4`,
    () => `v_accvgpr_write_b32 ${agpr()}, v4`,
    () => `v_mov_b32_sdwa ${vgpr()}, v4 dst_sel:BYTE_1 dst_unused:${pick(["UNUSED_PRESERVE", "UNUSED_PAD"])}\ns_nop 0`,
    () => `s_nop 4\nv_mov_b32_dpp ${vgpr()}, ${vgpr()} row_shr:1 row_mask:0xb`,
  ];
  /** These may stand where VGPRs are indexed. */
  const unindexedSites = [
    () => `ds_read2_b32 v[2:3], v1 offset1:${below(2)}\ns_waitcnt lgkmcnt(0)`,
    () => "ds_write2_b32 v1, v4, v2 offset1:1",
    () => `s_sleep ${1 + below(2)}`,
    () => `s_brev_b32 ${single()}, s2`,
    () => "s_not_b64 s[18:19], s[18:19]",
  ];
  const site = () => pick([...unindexedSites, () => `v_xor_b32 v4, ${vgpr()}, v4`])();
  const mfma = processor === "gfx90a" ? "v_mfma_i32_4x4x4i8" : "v_mfma_i32_4x4x4_16b_i8";
  const compound = [
    // SCC, loads that nobody waits for yet, and a running MFMA all cross a site.
    () => `${condition()}\ns_sleep 1\ns_cselect_b32 ${single()}, s2, 7`,
    () => `s_load_dwordx2 ${pair().both}, s[0:1], 0x80\ns_sleep 1\ns_waitcnt lgkmcnt(0)`,
    () => `ds_read_b32 ${pick([vgpr, agpr])()}, v1\ns_sleep 1\ns_waitcnt lgkmcnt(0)`,
    () => `s_nop 4\n${mfma} a[0:3], v0, v1, ${pick(["a[0:3]", "0"])}\ns_sleep 1\ns_nop 7`,
    () => {
      const base = pair();
      return `${
        address(base, "rodata")
      }\ns_sleep 1\ns_load_dwordx2 ${base.both}, ${base.both}, 0\ns_waitcnt lgkmcnt(0)`;
    },
    () =>
      !indexes ? site() : `s_and_b32 s20, s2, 1\ns_set_gpr_idx_on s20, gpr_idx(${pick(["SRC0", "DST", "SRC0,DST"])})
        ${pick(unindexedSites)()}\nv_mov_b32 v${5 + below(2)}, v${5 + below(2)}
        ${pick(unindexedSites)()}\ns_set_gpr_idx_off`,
  ];
  const nested = [
    (depth, isCalled) => {
      const end = label();
      return `${condition()}\ns_cbranch_scc1 ${end}\n${sequence(depth + 1, isCalled)}\n${end}:`;
    },
    (depth, isCalled) => {
      if (isCalled) return site();
      const [top, counter] = [label(), `s${3 + depth}`];
      return `s_mov_b32 ${counter}, ${below(3)}\n${top}:\n${sequence(depth + 1, isCalled)}
        s_sub_u32 ${counter}, ${counter}, 1\ns_cbranch_scc0 ${top}`;
    },
    (depth, isCalled) => {
      if (isCalled) return site();
      const saved = pair(12 + 2 * depth).both;
      return `s_and_saveexec_b64 ${saved}, ${pick([21, 63, -3, -16])}\n${sequence(depth + 1, isCalled)}
        s_mov_b64 exec, ${saved}`;
    },
    (depth, isCalled) =>
      !skips ? site() : `s_waitcnt lgkmcnt(0)\ns_setvskip s2, ${below(20)}\n${sequence(depth + 1, isCalled)}
        s_setvskip 0, 0`,
    (depth, isCalled) => {
      const [short, end, through] = [label(), label(), pair()];
      return `${condition()}\ns_cbranch_scc1 ${short}\n${address(through, end)}\ns_setpc_b64 ${through.both}
        ${short}:\n${sequence(depth + 1, isCalled)}\n${end}:\ns_mov_b64 ${through.both}, 1`;
    },
    (_, isCalled) => isCalled || !calls ? site() : call(),
  ];
  const call = () =>
    `${
      below(2) === 0 ? `s_call_b64 ${LINK}, f` : `${address(pair(30), "f")}\ns_swappc_b64 ${LINK}, ${LINK}`
    }\ns_mov_b64 ${LINK}, 1`;
  const sequence = (depth, isCalled) =>
    Array.from({ length: 2 + below(6) }, () => {
      const roll = below(10);
      if (roll < 5) return pick(plain)();
      if (roll < 7) return site();
      return roll < 8 || depth === MAX_DEPTH ? pick(compound)() : pick(nested)(depth, isCalled);
    }).join("\n");

  const unread = [
    ...PAIRS.filter(() => below(3) === 0).flatMap((first) => [`s${first}`, `s${first + 1}`]),
    ...["v5", "v6", "v7", "a0", "a1", "a2", "a3"].filter(() => below(3) === 0),
  ];
  // Loans need somewhere to go, or few programs would be rewritten.
  const freed = ["s60", "s61", "s62", "s63", ...canSpill ? [] : ["a6", "a7"], ...hasSparePair ? ["s64", "s65"] : []];
  const body = [sequence(0, false), site(), sequence(0, false), calls ? call() : "", "s_sleep 2"];
  const text = [
    ".rodata 16",
    prologue(file),
    ...body,
    epilogue(file, [...unread, ...freed]),
    calls ? `.function f\n${sequence(1, true)}\ns_setpc_b64 ${LINK}` : "",
    choices.farJump === "set-pc" ? GAP : choices.placement === "trampoline" && below(5) === 0 ? filler() : "",
  ].join("\n");
  const source = buildProgram(text, KERNEL_DEFAULTS, cdnaMachine(processor));
  return { source, processor, choices };
}
