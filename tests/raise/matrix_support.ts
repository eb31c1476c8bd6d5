/** Compares kernels whose instructions take and give many registers, before and after transpiling. */

import assert from "node:assert/strict";
import { inPairs, nameOf, outputOf, program, transpiled, WAVE32, WAVE64 } from "./support.ts";

export const CDNA = [{ to: "gfx942" }, { to: "gfx950" }];
export const ELSEWHERE = [WAVE32, WAVE64, ...CDNA];

export const ITEMS = 96;
/** A work-item's input. */
export const ROW_WORDS = 64;

export const times = (length, make) => Array.from({ length }, (_, n) => make(n));

/** Codes of `bits` bits, from bit 0 on, as whole words. */
export function pack(codes, bits) {
  const all = codes.reduceRight((high, code) => high << BigInt(bits) | BigInt(code >>> 0), 0n);
  return times(codes.length * bits >> 5, (n) => Number(all >> BigInt(32 * n) & 0xffffffffn));
}

/** The body finds its input in v16 to v67, and a scale in s8. It leaves its result in v48 to v63. */
function rowKernel({ body }, n) {
  return `.kernel k${n} vgprs=80 lds=4096
    s_load_b128 s[4:7], s[0:1], 0
    s_mov_b32 s8, 0x11223380
    v_lshlrev_b32 v1, 8, v0
    v_lshlrev_b32 v2, 6, v0
    s_wait_kmcnt 0
    ${times(13, (n) => `global_load_b128 v[${16 + 4 * n}:${19 + 4 * n}], v1, s[6:7] offset:${16 * n}`).join("\n")}
    s_wait_loadcnt 0
    ${body}
    ${times(4, (n) => `global_store_b128 v2, v[${48 + 4 * n}:${51 + 4 * n}], s[4:5] offset:${16 * n}`).join("\n")}
    s_endpgm`;
}

/** Each type's elements, and its highest magnitude that is no NaN. */
const NANS = {
  f32: [Uint32Array, 0x7f800000],
  f16: [Uint16Array, 0x7c00],
  bf16: [Uint16Array, 0x7f80],
  fp8: [Uint8Array, 0x7e],
  bf8: [Uint8Array, 0x7c],
};

function elementsOf(words, type, ignoresSignOfZero) {
  const [Elements, highest] = NANS[type] ?? [Uint32Array, Infinity];
  const sign = 2 ** (8 * Elements.BYTES_PER_ELEMENT - 1);
  return Array.from(
    new Elements(words.buffer),
    (code) => code % sign > highest ? "NaN" : ignoresSignOfZero && code === sign ? "0" : code.toString(16),
  );
}

/** A trial has a `body`, the type of its `result`, and `inputs` to run it on. */
export async function assertSameRows(trials, targets, groupSizes = [ITEMS]) {
  const source = program(trials.map(rowKernel).join("\n"));
  const runs = trials.flatMap(({ body, result, inputs, ignoresSignOfZero }, n) =>
    inputs.flatMap((input, which) =>
      groupSizes.map((groupSize) => {
        const run = (bytes) =>
          elementsOf(outputOf(bytes, { kernel: `k${n}`, groups: 1, groupSize, input }), result, ignoresSignOfZero);
        return { run, wanted: run(source), label: `${body}, input ${which}, ${groupSize} wide` };
      })
    )
  );
  for (const { wanted, label } of runs) assert.ok(new Set(wanted).size > 8, `${label} shows too little`);
  await inPairs(targets, async (target) => {
    const output = await transpiled(source, target);
    const wrong = runs.flatMap(({ run, wanted, label }) => {
      const found = run(output), at = wanted.findIndex((code, n) => code !== found[n]);
      return at < 0 ? [] : [`${label}: element ${at} is ${found[at]}, not ${wanted[at]}`];
    });
    assert.ok(wrong.length === 0, `On ${nameOf(target)}:\n${wrong.join("\n")}`);
  });
}
