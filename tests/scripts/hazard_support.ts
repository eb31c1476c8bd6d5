import { buildObject } from "../../lib/object/build.ts";
import { assembleProgram, buildProgram } from "../support/program.ts";

export const RDNA4 = { processor: "gfx1201", waveSize: 32 };

/** The load of one turn of a loop is used in the next. */
export const LOOP = assembleProgram(`
  .kernel sum
  use:
  v_add_nc_u32 v2, v1, v2
  load:
  global_load_b32 v1, v0, s[0:1]
  jump:
  s_cbranch_scc1 use
  s_endpgm`);

/** Has `count` errors of the rule `lds-result`. `first` numbers its registers, and `padding` moves its code. */
export function unwaited(count = 1, { first = 1, padding = 0, name = "k", machine = undefined, more = "" } = {}) {
  const pairs = Array.from({ length: count }, (_, n) => `ds_load_b32 v${first + n}, v0\nv_mov_b32 v0, v${first + n}`);
  const text = [`.kernel ${name} vgprs=64`, `.repeat ${padding}, s_nop 0`, ...pairs, more, "s_endpgm"].join("\n");
  return buildProgram(text, {}, machine);
}

/** A warning of the rule `lds-before-barrier`, which depends on addresses. */
export const BARRIER = "ds_store_b32 v0, v0\ns_barrier_signal -1\ns_barrier_wait -1";
/** One of `half-write`, which is disputed. */
export const HALF_WRITE = "v_rcp_f16 v9.l, v8.l\nv_mov_b16 v9.h, v7.l";

export const UNSUPPORTED = buildObject({ processor: "gfx1100", code: [0xbfb00000], kernels: [{ name: "other" }] });
export const idOf = (processor) => `hipv4-amdgcn-amd-amdhsa--${processor}`;
export const rulesOf = ({ findings }) => findings.map(({ rule }) => rule);
