/**
 * Objects with debug data, and what LLVM makes of each word of their code.
 *
 * @module
 */

import assert from "node:assert/strict";
import { SpanKind } from "../../lib/object/address_map.ts";
import { provenanceOf } from "../../lib/object/provenance.ts";
import { readCodeObject } from "../../lib/object/read.ts";
import { DEFAULT_PASSES } from "../../lib/passes/list.ts";
import { uniformPlan } from "../../lib/rewrite/plan.ts";
import { rewriteObject } from "../../lib/rewrite/rewrite.ts";
import { llvm } from "../support/llvm.ts";
import { compile } from "./support.ts";

/** Sites in inlined code, in a loop and in a callee; a function with none; and one that the linker can discard. */
const SOURCES = [
  `typedef struct __attribute__((packed, aligned(4))) { long value; } Wide;
   static inline __attribute__((always_inline)) int pair(local int *t, int l) {
     int sum = t[l] + t[l + 3];
     return sum + (int)((local Wide *)(t + l))->value;
   }
   __attribute__((noinline)) int helper(local int *t, int l) {
     volatile int slots[4];
     slots[l & 3] = 1;
     return 3 * pair(t, l + slots[1]);
   }
   kernel void one(global int *out, local int *t) {
     int l = __builtin_amdgcn_workitem_id_x();
     for (int round = 0; round < out[64]; round++) {
       int got = pair(t, l + round);
       t[l] = helper(t, got);
       if (got == 7) goto done;
     }
     out[1] = pair(t, 9);
   done:
     out[l] = helper(t, l);
   }`,
  `int unused(int x) { return x * x; }
   kernel void quiet(global int *p) { *p = 2; }
   kernel void two(global int *p, local int *t) { int l = p[1]; *p = t[l] - t[l + 5]; }`,
];

export const UNWIND_TABLES = ["-fasynchronous-unwind-tables", "-Xclang", "-funwind-tables=2"];

export const compiled = (flags, linkFlags = []) => compile(SOURCES, flags, linkFlags);

const SITE = "ds_load_2addr_b32 v[2:3], v1 offset1:1";

/** Its unwind rules change at, just before and just after sites, and `filler` words lie between its halves. */
export function assembly({ sections = ".debug_frame", filler = 70, extra = "" } = {}) {
  return `
    .amdgcn_target "amdgcn-amd-amdhsa--gfx1250"
    .cfi_sections ${sections}
    .text
    .globl k
    .protected k
    .p2align 8
    .type k,@function
  k:
    .cfi_startproc
    .cfi_def_cfa 64, 0
    ${SITE}
    .cfi_def_cfa_offset 8
    s_mov_b32 s4, 3
  again:
    .cfi_offset 40, 4
    ${SITE}
  between:
    .cfi_register 41, 42
    s_sub_co_u32 s4, s4, 1
    .cfi_def_cfa_offset 16
    ${SITE}
    .rept ${filler}
    v_add_nc_u32 v4, v4, v4
    .endr
    .cfi_undefined 40
    ${SITE}
    s_cmp_lg_u32 s4, 0
    s_cbranch_scc1 again
    .cfi_def_cfa_offset 24
    s_get_pc_i64 s[2:3]
    s_add_nc_u64 s[2:3], s[2:3], f@rel64+4
    s_swap_pc_i64 s[30:31], s[2:3]
    s_endpgm
    .cfi_endproc
    .p2align 8
    .type f,@function
  f:
    .cfi_startproc
    .cfi_llvm_def_aspace_cfa 64, 0, 6
    v_mov_b32 v1, 0
    .cfi_same_value 43
    ${SITE}
    s_wait_dscnt 0
    s_set_pc_i64 s[30:31]
    .cfi_endproc
    .fill 128, 4, 0xbf9f0000
    .rodata
    .p2align 6
    .amdhsa_kernel k
      .amdhsa_next_free_vgpr 8
      .amdhsa_next_free_sgpr 32
    .end_amdhsa_kernel
    ${extra}
  `;
}

export function run(tool, args, stdin) {
  const { code, stdout, stderr } = llvm(tool, args, stdin);
  assert.deepEqual([code, stderr], [0, ""], stdout.slice(-2000));
  return stdout;
}

/** Calls `use` with a function that saves bytes in a file, and returns its path. */
export function withFiles(use) {
  const folder = Deno.makeTempDirSync();
  let count = 0;
  try {
    return use((bytes = new Uint8Array()) => {
      Deno.writeFileSync(`${folder}/${++count}`, bytes);
      return `${folder}/${count}`;
    });
  } finally {
    Deno.removeSync(folder, { recursive: true });
  }
}

export function assembled(text, flags = ["-g"], linkFlags = []) {
  return withFiles((file) => {
    const [object, linked] = [file(), file()];
    run("llvm-mc", ["-triple=amdgcn-amd-amdhsa", "-mcpu=gfx1250", "-filetype=obj", ...flags, "-o", object], text);
    run("ld.lld", ["-shared", ...linkFlags, object, "-o", linked]);
    return Deno.readFileSync(linked);
  });
}

export function objcopy(bytes, ...args) {
  return withFiles((file) => {
    const path = file(bytes);
    run("llvm-objcopy", [...args.map((arg) => arg.replace("FILE", () => file(Uint8Array.of(1)))), path]);
    return Deno.readFileSync(path);
  });
}

export function rewrite(bytes, choices = {}, passes = DEFAULT_PASSES) {
  return rewriteObject(bytes, uniformPlan(passes, choices));
}

/** Each word of the new code but fill, and the source address that it stands for. */
export function wordsOf(bytes, kinds = [SpanKind.Copy, SpanKind.Added, SpanKind.Route]) {
  const object = readCodeObject(bytes);
  const { map } = provenanceOf(object);
  return object.codeSections.flatMap(({ address, size }) =>
    Array.from({ length: size / 4 }, (_, n) => address + 4 * n).flatMap((now) => {
      const span = map.find(now);
      if (span < 0) return [{ now, old: now }];
      const offset = map.kind(span) === SpanKind.Copy ? now - map.newAddress(span) : 0;
      return kinds.includes(map.kind(span)) ? [{ now, old: map.oldAddress(span) + offset }] : [];
    })
  );
}

/** For each address: its inlined frames and lines, its unwind rule, and the DIEs and locations that cover it. */
export function describe(bytes, addresses) {
  return withFiles((file) => {
    const path = file(bytes);
    const input = addresses.map((address) => `0x${address.toString(16)}\n`).join("");
    // With no line, the symbolizer falls back on the nearest symbol.
    const frames = run("llvm-symbolizer", [`--obj=${path}`, "--functions=short"], input).split("\n\n")
      .map((text) => text.replace(/^.*\n\?\?:0:0$/, ""));
    const dump = run("llvm-dwarfdump", ["--debug-info", "--debug-aranges", "--eh-frame", path]);
    const [rules, scopes] = [unwindRules(dump), scopesOf(dump)];
    const covering = (ranges, address) =>
      ranges.filter(({ start, end }) => start <= address && address < end).map(({ text }) => text).sort();
    return addresses.map((address, n) => ({
      frames: frames[n],
      rules: covering(rules, address),
      scopes: covering(scopes, address),
    }));
  });
}

function unwindRules(dump) {
  return dump.split(/^(?=\w+ \w+ \w+ FDE )/m).slice(1).flatMap((text) => {
    const [start, end] = text.match(/pc=(\w+)\.\.\.(\w+)/).slice(1).map((digits) => parseInt(digits, 16));
    const rows = [[, start, "none"], ...text.split(/^\.\w+ contents/m)[0].matchAll(/^ {2}(0x\w+): (.*)/gm)];
    return rows.map(([, from, text], n) => ({ start: +from, end: +(rows[n + 1]?.[1] ?? end), text }));
  });
}

function scopesOf(dump) {
  return dump.split(/^(?=0x\w+: +DW_TAG|Address Range Header)/m).slice(1).flatMap((text) => {
    const owner = text.match(/^0x\w+|cu_offset = \w+/)[0];
    const bounds = text.match(/DW_AT_low_pc\s+\((0x\w+)\)[^]*DW_AT_high_pc\s+\((0x\w+)\)/);
    return [...bounds ? [bounds] : [], ...text.matchAll(/\[(0x\w+), (0x\w+)\)(:.*?(?=\)?$))?/gm)]
      .map(([, start, end, place = ""]) => ({ start: +start, end: +end, text: owner + place.replace(/\)+$/, "") }));
  });
}

/** Requires that LLVM says of each word what it said of its source. Returns what that is. */
export function assertSameDescriptions(source, output, words = wordsOf(output)) {
  const before = describe(source, words.map(({ old }) => old));
  const after = describe(output, words.map(({ now }) => now));
  words.forEach(({ old, now }, n) => assert.deepEqual({ old, now, ...after[n] }, { old, now, ...before[n] }));
  return after;
}
