/**
 * A program with a site for most passes and hard control flow, the engine's rewrites of it, and tools to damage them.
 *
 * @module
 */

import assert from "node:assert/strict";
import { assemble } from "../../lib/isa/assemble.ts";
import { gfx1250 } from "../../lib/isa/gfx12/gfx1250.ts";
import { printInstruction } from "../../lib/isa/print.ts";
import { decodedWords } from "../../lib/isa/types.ts";
import { AddressMap, SpanKind } from "../../lib/object/address_map.ts";
import { decodeProvenance, encodeProvenance, PROVENANCE_SECTION } from "../../lib/object/provenance.ts";
import { findSection, readCodeObject, sectionAt, sectionBytes, sectionWords } from "../../lib/object/read.ts";
import { writeCodeObject } from "../../lib/object/write.ts";
import { uniformPlan } from "../../lib/rewrite/plan.ts";
import { rewriteObject } from "../../lib/rewrite/rewrite.ts";
import { assembleProgram } from "../support/program.ts";

/** s[8:9] and vcc_hi are live throughout, as is SCC across the first site. `bss` keeps trampolines far away. */
export const { bytes: SOURCE, labels: LABELS } = assembleProgram(
  `
  .rodata 64
  .data 16
  .bss 1000000
  .pointer 0, f
  .kernel k sgprs=32 vgprs=528 workgroup=128 lds=4096 revision=B0
    s_mov_b64 s[8:9], 5
    s_mov_b32 vcc_hi, 7
    s_mov_b32 s4, 3
    v_lshlrev_b32 v1, 4, v0
    s_get_pc_i64 s[2:3]
  base:
    s_add_nc_u64 s[2:3], s[2:3], lit64({rodata - base})
    s_load_b64 s[6:7], s[2:3], 0
  loop:
    s_cmp_eq_u32 s4, 1
    ds_load_2addr_b32 v[2:3], v1 offset0:1 offset1:2
    s_cselect_b32 s5, s8, s9
    s_wait_dscnt 0
    v_add3_u32 v4, v2, v3, s5
    s_set_vgpr_msb 0x10
    ds_store_2addr_b32 v1, v4, v5 offset0:3 offset1:1
    s_set_vgpr_msb 0x1000
    s_wait_kmcnt 0
    s_sub_co_u32 s4, s4, 1
    s_cmp_lg_u32 s4, 0
    s_cbranch_scc1 loop
    tensor_load_to_lds s[12:15], s[16:23]
    v_add_nc_u32 v4, s16, v4
    v_mov_b32 v6, v4
    v_wmma_f32_32x16x128_f4 v[16:31], v[32:47], v[48:55], v[16:31]
    v_add_f32 v6, v30, v6
    s_setreg_imm32_b32 hwreg(1, 24, 1), 1
    v_add3_u32 v6, s8, v6, v6
    v_add3_u32 v6, vcc_hi, v6, v6
    s_get_pc_i64 s[2:3]
  call:
    s_add_nc_u64 s[2:3], s[2:3], lit64({f - call})
    s_swap_pc_i64 s[30:31], s[2:3]
    s_load_b64 s[0:1], s[0:1], 0
    s_wait_kmcnt 0
    s_clause 0
    global_store_b64 v1, v[6:7], s[0:1]
    s_add_pc_i64 4
    s_code_end
    s_endpgm
  .function f
    ds_load_2addr_b64 v[8:11], v1 offset1:1
    s_wait_dscnt 0
    v_add3_u32 v7, v8, v9, v10
    v_add3_u32 v7, v7, v11, v11
    s_set_pc_i64 s[30:31]
`,
  { arguments: [{}] },
);

async function rewritten(choices) {
  const { bytes, refusals } = await rewriteObject(SOURCE, uniformPlan(undefined, choices));
  assert.deepEqual(refusals, []);
  return bytes;
}

export const REWRITES = {
  relocate: await rewritten({ placement: "relocate" }),
  trampoline: await rewritten({ placement: "trampoline", farJump: "set-pc" }),
};

const KINDS = Object.fromEntries(Object.entries(SpanKind).map(([name, kind]) => [kind, name.toLowerCase()]));

/** A copy of a rewrite that can be edited. */
export class Mutant {
  constructor(bytes) {
    this.bytes = bytes.slice();
    this.object = readCodeObject(bytes);
    this.provenance = decodeProvenance(sectionBytes(this.object, findSection(this.object, PROVENANCE_SECTION)));
    this.view = new DataView(this.bytes.buffer);
  }

  offsetOf(address) {
    const section = sectionAt(this.object, address);
    return section.offset + address - section.address;
  }

  /** Every instruction that is not padding. `text` starts with `copy`, `route`, or the name of a pass. */
  instructions() {
    const { map, passes } = this.provenance;
    const found = [];
    for (const section of this.object.codeSections) {
      const words = sectionWords(this.object, section);
      for (let at = 0, length; at < words.length; at += length) {
        length = decodedWords(gfx1250().decode(words, at, words.length));
        const address = section.address + 4 * at;
        const span = map.find(address);
        const role = span < 0
          ? "copy"
          : map.kind(span) === SpanKind.Added
          ? passes[map.pass(span)]
          : KINDS[map.kind(span)];
        const text = `${role} ${printInstruction(gfx1250(), words, at)}`;
        if (!text.endsWith("s_code_end")) {
          found.push({ address, length, text, oldAddress: span < 0 ? address : map.oldAddress(span) });
        }
      }
    }
    return found;
  }

  /** Rewrites the text of the instructions that `choose` picks from those that match. `s_nop 0` fills what is left. */
  edit(pattern, replacement, choose = (all) => all.slice(0, 1)) {
    const chosen = choose(this.instructions().filter(({ text }) => pattern.test(text)));
    assert.notEqual(chosen.length, 0, `nothing matches ${pattern}`);
    for (const { address, length, text } of chosen) {
      const words = assemble(gfx1250(), replacement(text.replace(/^\S+ /, "")));
      assert.ok(words.length <= length, `no room at ${text}`);
      for (let word = 0; word < length; word++) {
        this.view.setUint32(this.offsetOf(address + 4 * word), words[word] ?? 0xbf800000, true);
      }
    }
    return this;
  }

  /** Adds to the 32 bits at a file offset. */
  bump(offset, amount) {
    this.view.setUint32(offset, this.view.getUint32(offset, true) + amount, true);
    return this;
  }

  /** Applies `ObjectChanges`. */
  write(changes) {
    const object = readCodeObject(this.bytes);
    this.bytes = writeCodeObject(object, changes(object)).bytes;
    return this;
  }

  /** `change` may edit each span, which is `[newAddress, size, oldAddress, kind, pass]`. */
  remap(change) {
    const { map } = this.provenance;
    const lying = new AddressMap();
    for (let span = 0; span < map.count; span++) {
      const row = [map.newAddress(span), map.size(span), map.oldAddress(span), map.kind(span), map.pass(span)];
      change(row);
      lying.add(...row);
    }
    return this.write(() => ({
      attachments: new Map([[PROVENANCE_SECTION, encodeProvenance({ ...this.provenance, map: lying })]]),
    }));
  }
}
