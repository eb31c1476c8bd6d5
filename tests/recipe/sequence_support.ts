/** Small kernels for every processor, which store their registers, so that execution can judge a rewrite of them. */

import assert from "node:assert/strict";
import { exec, open, rewrite } from "../../mod.ts";
import { buildProgram } from "../support/program.ts";

export const MACHINES = [
  { processor: "gfx1250", waveSize: 32 },
  { processor: "gfx1201", waveSize: 32 },
  { processor: "gfx1201", waveSize: 64 },
  { processor: "gfx90a", waveSize: 64 },
  { processor: "gfx942", waveSize: 64 },
  { processor: "gfx950", waveSize: 64 },
];
export const [GFX1250, , , , GFX942] = MACHINES;

export const isCdna = ({ processor }) => processor.startsWith("gfx9");
export const nameOf = ({ processor, waveSize }) => `${processor} wave${waveSize}`;

const GFX12_NAMES = {
  v_add_u32: "v_add_nc_u32",
  v_sub_u32: "v_sub_nc_u32",
  ds_read_b32: "ds_load_b32",
  ds_read2_b32: "ds_load_2addr_b32",
  ds_write_b32: "ds_store_b32",
  s_load_dwordx2: "s_load_b64",
  global_store_dword: "global_store_b32",
};

/** Text for CDNA, as `machine` spells it. `_bN`, `EXEC`, `VCC` and `MASK` are as wide as a wave. */
export function spelt(machine, text) {
  const wide = machine.waveSize === 64;
  text = text.replaceAll("_bN", `_b${machine.waveSize}`).replaceAll("MASK", wide ? "s[20:21]" : "s20")
    .replace(/EXEC|VCC/g, (name) => name.toLowerCase() + (wide ? "" : "_lo"));
  if (isCdna(machine)) return text.replaceAll("WAIT", "s_waitcnt lgkmcnt(0)");
  return text.replace(/\w+?(?=_e64|\b)/g, (word) => GFX12_NAMES[word] ?? word).replaceAll("WAIT", "s_wait_dscnt 0")
    .replace(/(v_cmpx\w+) vcc\w*,/g, "$1").replace(/^s_barrier$/gm, "s_barrier_signal -1\ns_barrier_wait -1");
}

export const FUSE = {
  sequence: ["v_mul_u32_u24 $t, $a, $b", "v_add_u32 $d, $t, $c"],
  where: { t: "dead" },
  replace: "v_mad_u32_u24 $d, $a, $b, $c",
};

const MOST_RESULTS = 16;
const range = (first, count) => Array.from({ length: count }, (_, n) => first + n);
const inBank1 = (line) => ["s_set_vgpr_msb 0x55", line, "s_set_vgpr_msb 0x5500"];

/** v1 to v8 and s4 to s11 start with values of their own. v20 is the lane's address of 16 bytes of LDS. */
export function kernel(machine, body, results) {
  const hasBanks = machine.processor === "gfx1250";
  const lines = [
    `.kernel k vgprs=${hasBanks ? 288 : 64} sgprs=32 lds=1024`,
    "s_load_dwordx2 s[2:3], s[0:1], 0",
    isCdna(machine) ? "WAIT" : "s_wait_kmcnt 0",
    ...range(1, 8).flatMap((n) => [`v_mad_u32_u24 v${n}, v0, ${2 * n + 1}, ${5 * n}`, `s_mov_b32 s${n + 3}, ${7 * n}`]),
    ...hasBanks ? range(1, 8).flatMap((n) => inBank1(`v_mbcnt_lo_u32_b32 v${n}, -1, ${n + 40}`)) : [],
    "v_lshlrev_b32 v20, 4, v0",
    "v_lshlrev_b32 v21, 6, v0",
    ...range(0, 4).map((n) => `ds_write_b32 v20, v${n + 1} offset:${4 * n}`),
    "WAIT",
    "v_cmp_gt_u32 VCC, 9, v0",
    "s_mov_bN MASK, 0x5a5a5a5a",
    "s_cmp_eq_u32 s4, 7",
    ...body,
    "WAIT",
    "s_mov_bN EXEC, -1",
    ...results.flatMap((name, n) => [
      ...Number(name.slice(1)) > 255
        ? ["s_set_vgpr_msb 1", `v_mov_b32 v22, v${name.slice(1) - 256}`, "s_set_vgpr_msb 0x100"]
        : [name[0] === "a" ? `v_accvgpr_read_b32 v22, ${name}` : `v_mov_b32 v22, ${name}`],
      `global_store_dword v21, v22, s[2:3] offset:${4 * n}`,
    ]),
    "s_endpgm",
  ];
  return buildProgram(spelt(machine, lines.join("\n")), { arguments: [{}], accumOffset: 32 }, machine);
}

export function run(machine, bytes) {
  const out = new Int32Array(MOST_RESULTS * machine.waveSize);
  assert.equal(exec(bytes, { groups: 1, groupSize: machine.waveSize, args: [out] }).fault, undefined);
  return out;
}

export function recipeOf(machine, define) {
  const respelt = JSON.parse(spelt(machine, JSON.stringify(define)));
  const to = machine.processor === "gfx1250" ? { to: "gfx1250-b0" } : {};
  return { version: 1, processor: machine.processor, ...to, passes: Object.keys(define), define: respelt };
}

export async function namesIn(bytes) {
  return [...(await open(bytes)).kernels[0].instructions()].map(({ name }) => name);
}

/** Runs one pass, and shows that the results stay. Gives how many instructions it edited, or why it was refused. */
export async function outcomeOf(machine, pass, body, results = ["v4"], options = {}) {
  const source = kernel(machine, body, results);
  const recipe = recipeOf(machine, { p: pass });
  const { bytes, sites, refusals } = await rewrite(source, { recipe, execute: true, ...options });
  if (bytes === undefined) return refusals.map(({ code, reason }) => `${code}: ${reason}`).join("\n");
  assert.deepEqual(run(machine, bytes), run(machine, source), `${nameOf(machine)}: ${body.join("; ")}`);
  return sites.filter(({ pass }) => pass === "p").length;
}
