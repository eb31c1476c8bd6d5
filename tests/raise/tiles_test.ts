/** What feeds matrix products: scaled conversions, transposing loads and tensor copies. */

import assert from "node:assert/strict";
import { Random } from "../../lib/support/random.ts";
import { assertSameRows, ELSEWHERE, ITEMS, ROW_WORDS, times } from "./matrix_support.ts";
import {
  BARRIER,
  failureOf,
  GFX1250,
  inPairs,
  IS_THOROUGH,
  kernels,
  nameOf,
  outputOf,
  program,
  transpiled,
  transpilerTest,
  WAVE32,
} from "./support.ts";

const SEED = Number(Deno.env.get("HOTSWAP_SEED") ?? 1);
const TARGETS = [GFX1250, ...IS_THOROUGH ? ELSEWHERE : [WAVE32, { to: "gfx942" }]];
const v = (first, count) => count === 1 ? `v${first}` : `v[${first}:${first + count - 1}]`;

/** Any bits; and then numbers and scales near 1, with few bits set so that there are ties. */
function conversionInputs(random, wide) {
  const [mask, ones] =
    { f32: [0x81fc0000, 0x3e000000], f16: [0x8fe08fe0, 0x38003800], bf16: [0x81fc81fc, 0x3e003e00] }[wide];
  const near = (word, at) => at % ROW_WORDS < 16 ? word & mask | ones : word & 0x83830303 | 0x3c7c7c7c;
  return [random.words(ITEMS * ROW_WORDS), random.words(ITEMS * ROW_WORDS).map(near)];
}

transpilerTest("scaled conversions round, overflow and pick their scales alike on every target", async () => {
  const random = new Random(SEED), trials = [], wides = ["f32", "f16", "bf16"];
  Object.entries({ fp8: 2, bf8: 2, fp4: 1, fp6: 3, bf6: 3 }).forEach(([narrow, words], turn) => {
    const count = words === 3 ? 16 : 8;
    wides.forEach((wide, n) => {
      const size = wide === "f32" ? count : count / 2, inputs = conversionInputs(random, wide);
      const forms = [
        [
          `v_cvt_scale_pk${count}_${wide}_${narrow} ${v(48, size)}, ${v(16, words)}, v32 scale_sel:${random.below(8)}`,
          wide,
        ],
        [`v_cvt_scalef32_pk${count}_${narrow}_${wide} ${v(48, words)}, ${v(16, size)}, v32`, narrow],
        [`v_cvt_scalef32_sr_pk${count}_${narrow}_${wide} ${v(48, words)}, ${v(16, size)}, v33, v32`, narrow],
      ];
      for (const [text, result] of IS_THOROUGH ? forms : n === turn % 3 ? [forms[0], forms[1 + turn % 2]] : []) {
        trials.push({ body: `s_mov_b32 exec_lo, 0xfff7fefd\n${text}\ns_mov_b32 exec_lo, -1`, result, inputs });
      }
    });
  });
  await assertSameRows(trials, IS_THOROUGH ? TARGETS : [GFX1250, { to: "gfx942" }]);
});

/** By `scale_sel`, from the tables of AMD's Composable Kernel: the first lane of the scales, and each half's byte. */
const SCALE_PLACES = {
  fp4: [[0, 0, 1], [16, 0, 1], [0, 2, 3], [16, 2, 3], [0, 0, 2], [16, 0, 2], [0, 1, 3], [16, 1, 3]],
  // deno-fmt-ignore
  fp8: [
    [0, 0, 0], [16, 0, 0], [0, 2, 2], [16, 2, 2], [0, 1, 1], [16, 1, 1], [0, 3, 3], [16, 3, 3],
    [0, 0, 1], [16, 0, 1], [0, 2, 3], [16, 2, 3],
  ],
};

transpilerTest("scale_sel picks the lane and the byte that AMD's tables give", async () => {
  // Each element is 1, and each scale is 4 times its lane, plus its byte, plus 1.
  const convert = (type, selector) =>
    `v_mov_b32 v4, ${type === "fp4" ? 2 : 0x38}
    v_mul_lo_u32 v6, v0, 0x04040404
    v_add_nc_u32 v6, 0x04030201, v6
    v_cvt_scale_pk8_f32_${type} v[8:15], ${type === "fp4" ? "v4" : "v[4:5]"}, v6 scale_sel:${selector}
    v_lshrrev_b32 v3, 23, v8`;
  for (const [type, places] of Object.entries(SCALE_PLACES)) {
    const source = program(kernels(Object.fromEntries(places.map((_, n) => [`k${n}`, convert(type, n)]))));
    for (const bytes of [source, await transpiled(source, { to: "gfx942" })]) {
      places.forEach(([first, ...ofHalf], n) => {
        const found = outputOf(bytes, { kernel: `k${n}`, groups: 1, groupSize: 32, words: 32 });
        assert.deepEqual(
          [...found],
          times(32, (lane) => 4 * (first + lane % 16) + ofHalf[lane >> 4] + 1),
          `${type} ${n}`,
        );
      });
    }
    assert.match(failureOf(program(convert(type, places.length)), WAVE32).detail, /scale_sel:\d+ is unpublished/);
  }
});

transpilerTest("transposing loads give each lane the same elements on every target", async () => {
  const inputs = [new Random(SEED).words(ITEMS * ROW_WORDS)];
  const trials = Object.entries({ tr16_b128: 4, tr8_b64: 2, tr6_b96: 3, tr4_b64: 2 }).map(([kind, words]) => ({
    inputs,
    body: `v_lshlrev_b32 v3, 5, v0
      ds_store_b128 v3, v[16:19] offset:16
      s_mov_b32 exec_lo, 2
      ds_load_${kind} ${v(48, words)}, v3 offset:16
      s_mov_b32 exec_lo, 0
      global_load_${kind} ${v(52, words)}, v[16:17], off
      s_mov_b32 exec_lo, -1
      global_load_${kind} ${v(56, words)}, v1, s[6:7] offset:32
      s_wait_loadcnt_dscnt 0`,
  }));
  await assertSameRows(trials, TARGETS, [32, ITEMS]);
});

const WAVES = 2;
const LDS_WORDS = 2048;
const DESCRIPTOR_WORDS = 32;
const DATA_WORDS = 8192;

/** Fills LDS, has each wave copy by its own descriptor from the input's start, and stores LDS. */
const tensorKernel = (name, buffer) =>
  `.kernel ${name} lds=${4 * LDS_WORDS} vgprs=16 sgprs=48
  s_load_b128 s[4:7], s[0:1], 0
  s_bfe_u32 s8, ttmp8, 0x50019
  s_mul_i32 s8, s8, ${4 * DESCRIPTOR_WORDS}
  v_lshlrev_b32 v1, 4, v0
  s_wait_kmcnt 0
  s_load_b512 s[16:31], s[6:7], s8
  s_load_b128 s[32:35], s[6:7], s8 offset:64
  ${
    times(8, (n) =>
      `global_load_b128 v[4:7], v1, s[6:7] offset:${
        1024 * n + 256
      }\ns_wait_loadcnt 0\nds_store_b128 v1, v[4:7] offset:${1024 * n}`).join("\n")
  }
  ${BARRIER}
  s_wait_kmcnt 0
  s_add_nc_u64 s[18:19], s[18:19], ${buffer}
  ${name} s[16:19], s[20:27], s[28:31], s[32:35]
  s_wait_tensorcnt 0
  ${BARRIER}
  ${
    times(8, (n) =>
      `ds_load_b128 v[4:7], v1 offset:${1024 * n}\ns_wait_dscnt 0\nglobal_store_b128 v1, v[4:7], s[4:5] offset:${
        1024 * n
      }`).join("\n")
  }
  s_endpgm`;

/** Each wave has its own half of LDS and of the data. No two elements of a tile share an address. */
function descriptor(random, wave, mode) {
  let bits = 0n;
  const set = (group, first, value) => bits |= BigInt(value) << BigInt(32 * [0, 4, 12, 16][group] + first);
  const upTo = (limit) => 1 + random.below(limit), rank = mode === "tile" ? upTo(5) : mode === "iterate" ? 3 : 2;
  const tiles = [upTo(9), upTo(mode === "gather" ? 8 : 3), upTo(2), upTo(2), upTo(2)].map((tile, n) =>
    n < rank ? tile : 0
  );
  const sizes = tiles.map((tile) => Math.max(1, tile - 1 + random.below(4)));
  set(0, 0, random.below(12) === 0 ? 0 : 1);
  set(0, 32, 4096 * wave + 64);
  set(0, 64, 4 * LDS_WORDS + 12288 * wave);
  set(0, 126, 2);
  set(1, 16, random.below(4));
  set(1, 18, random.below(2));
  set(1, 32, 512 * wave + 1);
  if (random.below(2)) {
    [[20, 1], [22, 1 + random.below(3)], [25, random.below(2)]].forEach(([at, value]) => set(1, at, value));
  }
  [[48, sizes[0]], [80, mode === "gather" ? 20 : sizes[1]], [112, tiles[0]], [128, tiles[1]], [144, tiles[2]], [
    160,
    11,
  ], [208, 70]]
    .forEach(([at, value]) => set(1, at, value));
  if (mode === "gather") {
    const isWide = random.below(2);
    set(0, 30, 2 + isWide);
    times(8, (n) => set(2, n * (isWide ? 32 : 16), 3 * n + random.below(3)));
  } else if (mode === "iterate") {
    set(1, 19, 1);
    [[0, 4], [32, 60], [64, 140 + random.below(13)], [112, random.below(3)]].forEach(([at, value]) =>
      set(2, at, value)
    );
  } else {
    [[0, sizes[2]], [32, sizes[3]], [64, 150], [112, tiles[3]]].forEach(([at, value]) => set(2, at, value));
    [[0, 310], [48, sizes[4]], [80, tiles[4]]].forEach(([at, value]) => set(3, at, value));
  }
  return times(20, (n) => Number(bits >> BigInt(32 * n) & 0xffffffffn));
}

transpilerTest("tensor copies tile, pad, iterate, gather and arrive alike on every target", async () => {
  const random = new Random(SEED), kernels = { tensor_load_to_lds: "s[6:7]", tensor_store_from_lds: "s[4:5]" };
  const source = program(Object.entries(kernels).map(([name, buffer]) => tensorKernel(name, buffer)).join("\n"));
  const launches = times(36, (n) => {
    const input = random.words(DATA_WORDS);
    times(WAVES, (wave) => {
      input.set(descriptor(random, wave, ["tile", "iterate", "gather"][n % 3]), DESCRIPTOR_WORDS * wave);
      // The wave's barrier waits for one arrival or for two.
      input.set([random.below(8) << 29 | random.below(2), 5], 64 + 1024 * wave + 2);
    });
    return { kernel: Object.keys(kernels)[n & 1], groups: 1, groupSize: 32 * WAVES, words: DATA_WORDS, input };
  });
  const wanted = launches.map((launch) => outputOf(source, launch));
  const changes = wanted.filter((words, n) =>
    words.some((word, at) => word !== (at < LDS_WORDS ? launches[n].input[64 + at] : 0))
  );
  assert.ok(changes.length > launches.length * 3 / 4);
  await inPairs(TARGETS, async (target) => {
    const output = await transpiled(source, target);
    launches.forEach((launch, n) => {
      const at = outputOf(output, launch).findIndex((word, at) => word !== wanted[n][at]);
      assert.equal(at, -1, `On ${nameOf(target)}, launch ${n} differs at word ${at}`);
    });
  });
});
