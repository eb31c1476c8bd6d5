/**
 * Generates large objects for the benchmark. Every kernel keeps all 106 SGPRs busy, so that each tensor load and each
 * far jump has to find a dead register.
 *
 * @module
 */

import { assemble } from "../../../lib/isa/assemble.ts";
import { gfx1250 } from "../../../lib/isa/gfx12/gfx1250.ts";
import { buildObject } from "../../../lib/object/build.ts";

export interface Shape {
  /** Of code. */
  readonly bytes: number;
  readonly kernels: number;
  /** Device functions, which share the code and the sites with the kernels. Kernels call them. */
  readonly functions: number;
  readonly sites: number;
}

const KERNEL_ALIGNMENT_WORDS = 64;
const END_PADDING_WORDS = 128;
/** The sites in one loop. */
const LOOP_SITES = 8;
const LOOP_REACH_WORDS = 30000;

const SITES = [
  "ds_load_2addr_b64 v[8:11], v1 offset0:2 offset1:9",
  "v_wmma_f32_16x16x128_fp8_fp8 v[16:23], v[32:47], v[48:63], v[16:23]",
  "ds_store_2addr_b32 v1, v2, v3 offset1:4",
  "tensor_load_to_lds s[12:15], s[24:31]",
];
/** Writes a pair before it reads it, so that one pair is dead after each site. */
const AFTER_SITE =
  "v_mov_b32 v2, v3\nv_mov_b32 v3, v4\ns_mov_b64 s[50:51], s[52:53]\ns_add_nc_u64 s[52:53], s[50:51], 4";
const ORDINARY = [
  "v_pk_fma_f32 v[64:65], v[66:67], v[68:69], v[64:65]",
  "ds_load_b128 v[72:75], v1 offset:64",
  "v_add_f32 v70, s40, v70",
  "v_cndmask_b32_e64 v71, v70, v71, s41",
  "s_add_co_u32 s42, s42, 0x1000",
  "v_max3_num_f32 v76, v77, v78, v79",
  "v_exp_f32 v80, v81",
  "global_load_b32 v82, v1, s[0:1]",
];

export function generateObject({ bytes, kernels, functions, sites }: Shape): Uint8Array {
  const encode = (text: string): Uint32Array => assemble(gfx1250(), text);
  const readsAll = encode(
    Array.from({ length: 53 }, (_, n) => `s_cmp_eq_u32 s${2 * n}, s${2 * n + 1}`).join("\n") + "\ns_cmp_eq_u64 vcc, 0",
  );
  const siteCode = SITES.map((site) => encode(`${site}\n${AFTER_SITE}`));
  const ordinary = ORDINARY.map(encode);
  const call = encode("s_get_pc_i64 s[4:5]\ns_add_nc_u64 s[4:5], s[4:5], lit64(0)\ns_swap_pc_i64 s[98:99], s[4:5]");
  const [loop, end, leave, padding] = encode("s_cbranch_scc1 0\ns_endpgm\ns_set_pc_i64 s[98:99]\ns_code_end");

  const units = kernels + functions;
  const code = new Uint32Array(Math.ceil(bytes / 4) + units * 4 * KERNEL_ALIGNMENT_WORDS + 8 * functions + 16 * sites);
  let length = 0;
  const put = (words: Uint32Array): void => {
    for (let n = 0; n < words.length; n++) code[length++] = words[n];
  };
  const starts: number[] = [];
  for (let unit = 0, site = 0, turn = 0; unit < units; unit++) {
    const isKernel = unit >= functions;
    while (isKernel && length % KERNEL_ALIGNMENT_WORDS !== 0) code[length++] = padding;
    starts.push(length);
    for (let callee = unit - functions; isKernel && callee < functions; callee += kernels) {
      put(call);
      code.set([4 * (starts[callee] - (length - 4)), -1], length - 3);
    }
    let top = length;
    for (const last = Math.round((unit + 1) * sites / units); site < last; site++) {
      while (length < (site + 0.5) * bytes / 4 / sites) put(ordinary[turn++ % ordinary.length]);
      put(siteCode[site % SITES.length]);
      if (site % LOOP_SITES !== 0) continue;
      if (length - top < LOOP_REACH_WORDS) code[length] = loop | top - ++length & 0xffff;
      top = length;
    }
    if (isKernel) put(readsAll);
    code[length++] = isKernel ? end : leave;
  }
  code.fill(padding, length, length + END_PADDING_WORDS);

  const symbol = (prefix: string, unit: number) => ({ name: `${prefix}${unit}`, offset: 4 * starts[unit] });
  return buildObject({
    code: code.subarray(0, length + END_PADDING_WORDS),
    functions: Array.from({ length: functions }, (_, n) => symbol("function", n)),
    kernels: Array.from(
      { length: kernels },
      (_, n) => ({ ...symbol("kernel", functions + n), sgprCount: 108, vgprCount: 128 }),
    ),
  });
}
