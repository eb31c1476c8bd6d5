import assert from "node:assert/strict";
import { AddressMap, SpanKind } from "../../lib/object/address_map.ts";
import { encodeProvenance, PROVENANCE_SECTION, provenanceOf } from "../../lib/object/provenance.ts";
import { readCodeObject } from "../../lib/object/read.ts";
import { writeCodeObject } from "../../lib/object/write.ts";
import { DEFAULT_PASSES } from "../../lib/passes/list.ts";
import { uniformPlan } from "../../lib/rewrite/plan.ts";
import { rewriteObject } from "../../lib/rewrite/rewrite.ts";
import { verifyRewrite } from "../../lib/verify/verify.ts";
import { filler } from "../support/crowded.ts";
import { assembleProgram, buildProgram } from "../support/program.ts";

const JUMP = "s_get_pc_i64 s[4:5]\ns_add_nc_u64 s[4:5], s[4:5], s[0:1]\ns_set_pc_i64 s[4:5]";
const MODE_WRITE = "s_setreg_imm32_b32 hwreg(HW_REG_WAVE_MODE, 25, 1), 1";
const SITES = {
  "mode-write": MODE_WRITE,
  "tensor-multicast": "tensor_load_to_lds s[8:11], s[12:19]",
  "wmma-k128": "v_wmma_f32_16x16x128_fp8_fp8 v[64:71], v[40:55], v[0:15], v[64:71]",
};
const LAYOUTS = {
  "near": (site) => `${JUMP}\n${site}\ns_endpgm`,
  "far": (site) => `${JUMP}\n${site}\ns_endpgm\n.repeat 64, s_code_end\n.function f\n${filler()}\ns_endpgm`,
};

const errataIn = (bytes) => verifyRewrite(bytes, bytes).violations.map(({ erratum }) => erratum);

for (const [pass, site] of Object.entries(SITES)) {
  Deno.test(`a computed jump does not lead into the trampoline of ${pass}`, async () => {
    for (const [name, layout] of Object.entries(LAYOUTS)) {
      const { bytes, siteCounts } = await rewriteObject(buildProgram(layout(site)));
      assert.ok(siteCounts[pass] > 0, name);
      assert.deepEqual(errataIn(bytes), [], name);
      assert.ok((await rewriteObject(bytes)).bytes === bytes, name);
    }
  });
}

Deno.test("a second rewrite still mends what a computed jump may reach in the source's code", async () => {
  const masked = `s_pack_hh_b32_b16 s12, 0, s12\ns_wait_alu depctr_sa_sdst(0)\n${SITES["tensor-multicast"]}`;
  const source = buildProgram(`${JUMP}\nds_load_2addr_b32 v[2:3], v1 offset1:1\n${masked}\ns_endpgm`);
  const first = await rewriteObject(source, uniformPlan(DEFAULT_PASSES.filter(({ name }) => name === "ds-2addr")));
  assert.deepEqual(errataIn(first.bytes), ["tensor-multicast"]);
  assert.equal((await rewriteObject(first.bytes)).siteCounts["tensor-multicast"], 1);
});

function marking(name, opcode) {
  const plan = (sites) => sites.map((site) => ({ kind: "edit", site, after: "s_nop 1" }));
  return uniformPlan([{ name, matches: ({ name }) => name === opcode, plan }, ...DEFAULT_PASSES]);
}

Deno.test("trampolines stay out of a computed jump's reach through later rewrites", async () => {
  const sites = [...Object.values(SITES), "ds_load_2addr_b32 v[2:3], v1 offset1:1", "v_mov_b32 v9, 1"].join("\n");
  for (const layout of Object.values(LAYOUTS)) {
    let { bytes } = await rewriteObject(buildProgram(layout(sites)));
    for (
      const [name, opcode, count] of [["a", "ds_load_b32", 2], ["b", "tensor_load_to_lds", 1], ["c", "ds_load_b32", 2]]
    ) {
      const result = await rewriteObject(bytes, marking(name, opcode));
      assert.deepEqual(result.siteCounts, { [name]: count });
      bytes = result.bytes;
      assert.deepEqual(errataIn(bytes), []);
      assert.ok((await rewriteObject(bytes)).bytes === bytes);
    }
  }
});

Deno.test("a false or damaged list of earlier trampolines is not accepted", async () => {
  const source = buildProgram(LAYOUTS.near(MODE_WRITE));
  const object = readCodeObject((await rewriteObject(source)).bytes);
  const listing = (earlierTrampolines) => {
    const attachments = new Map([[
      PROVENANCE_SECTION,
      encodeProvenance({ ...provenanceOf(object), earlierTrampolines }),
    ]]);
    return verifyRewrite(source, writeCodeObject(object, { sections: new Map(), attachments }).bytes).violations;
  };
  const { entry } = object.kernels[0];
  assert.deepEqual(listing([]), []);
  assert.deepEqual(listing([[entry, entry + 4]]).map(({ kind }) => kind), ["bad-map"]);
  for (const damaged of [7, [[4]], [[8, 4]], [[4, 6]], [["4", "8"]], [[8, 12], [0, 4]]]) {
    assert.throws(() => listing(damaged), { name: "InputError", message: /earlier trampolines/ });
  }
});

/** Gives a program a provenance, whose spans are `[label, size, source label, kind]`. */
function claiming(text, spans) {
  const { bytes, labels } = assembleProgram(text);
  const map = new AddressMap();
  for (const [at, size, source, kind] of spans) map.add(labels[at], size, labels[source], kind);
  const provenance = encodeProvenance({ sourceHash: "", recipe: "", recipeHash: "", passes: ["clause"], map });
  const changes = { sections: new Map(), attachments: new Map([[PROVENANCE_SECTION, provenance]]) };
  return writeCodeObject(readCodeObject(bytes), changes).bytes;
}

Deno.test("a provenance does not hide code that only a computed jump reaches", async () => {
  const text = `top:\n${JUMP}\nlost:\ns_clause 1\ns_endpgm`;
  const bytes = claiming(text, [["lost", 8, "top", SpanKind.Added]]);
  assert.deepEqual(errataIn(bytes), ["clause"]);
  assert.deepEqual((await rewriteObject(bytes)).siteCounts, { clause: 1 });
});

Deno.test("a computed jump may lead anywhere in a relocated function", async () => {
  const text = `${JUMP}\nold:\n.repeat 5, s_code_end\n.function f\nv_nop\nv_nop\n${MODE_WRITE}\ns_endpgm`;
  const bytes = claiming(text, [["old", 20, "old", SpanKind.Fill], ["f", 20, "old", SpanKind.Copy]]);
  assert.deepEqual(errataIn(bytes), ["mode-write"]);
  assert.deepEqual((await rewriteObject(bytes)).siteCounts, { "mode-write": 1 });
});
