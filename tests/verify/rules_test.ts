import assert from "node:assert/strict";
import { EncodingTable } from "../../lib/isa/encodings.ts";
import { gfx1201 } from "../../lib/isa/gfx12/gfx1201.ts";
import { gfx1250 } from "../../lib/isa/gfx12/gfx1250.ts";
import { Trait } from "../../lib/isa/types.ts";
import { buildObject } from "../../lib/object/build.ts";
import { readCodeObject } from "../../lib/object/read.ts";
import { InputError } from "../../lib/support/errors.ts";
import { verifyByExecution } from "../../lib/verify/execute/execute.ts";
import { rulesFor } from "../../lib/verify/families.ts";
import { gfx1250Rules } from "../../lib/verify/gfx1250/rules.ts";
import { Encodings } from "../../lib/verify/program/encodings.ts";
import { rdna4Rules } from "../../lib/verify/rdna4/rules.ts";
import { verifyRewrite } from "../../lib/verify/verify.ts";
import { withFiles } from "../explain/support.ts";

const ENDPGM = 0xbfb00000;
const objectFor = (processor, ...code) => buildObject({ processor, code: [...code, ENDPGM], kernels: [{ name: "k" }] });

Deno.test("neither check judges a processor that it has no rules for", async () => {
  for (const processor of ["gfx1100", "gfx1251", "gfx906"]) {
    const [old, other] = [objectFor(processor), objectFor(processor, ENDPGM)];
    for (const check of [verifyRewrite, verifyByExecution]) {
      assert.throws(() => check(old, old), (error) => error instanceof InputError && error.message.includes(processor));
    }
    const { code, stderr } = await withFiles({ old, other }, "verify", "@old", "@other");
    assert.equal(code, 2);
    assert.match(stderr, /unsupported processor "gfx\d+"; hotswap works on gfx1250/);
    assert.equal((await withFiles({ old }, "verify", "@old", "@old")).stdout, "old: untouched\n");
  }
});

Deno.test("rulesFor() stops at code that has no one wave size", () => {
  const rulesIn = (processor, ...sizes) =>
    rulesFor({
      ...readCodeObject(objectFor(processor)),
      kernels: sizes.map((waveSize) => ({ descriptor: { waveSize } })),
    });
  assert.equal(rulesIn("gfx1201", 64, 64).isa, gfx1201(64));
  assert.throws(() => rulesIn("gfx1201", 32, 64), /differ in wave size/);
  assert.throws(() => rulesIn("gfx1201"), /no kernel tells/);
  assert.throws(() => rulesIn("gfx1250", 64), /no wave64/);
});

/** The same instruction set, but for the traits of `s_brev_b64`. */
function withTraits(isa, traits) {
  const changed = isa.traits.with(isa.id("s_brev_b64"), traits);
  return new Proxy(isa, { get: (_, key) => key === "traits" ? changed : isa[key].bind?.(isa) ?? isa[key] });
}

Deno.test("the verifier stops at an opcode that reads the PC in a way that it does not know", () => {
  for (const [isa, rules] of [[gfx1250(), gfx1250Rules], [gfx1201(32), rdna4Rules], [gfx1201(64), rdna4Rules]]) {
    const start = (traits) => new Encodings(rules(withTraits(isa, traits)), new EncodingTable(isa));
    start(0);
    assert.throws(() => start(Trait.ReadsPc), /no rule for s_brev_b64/);
  }
});

Deno.test("gfx1250Rules() stops at an unknown matrix instruction, and at a trigger that the tables lack", () => {
  assert.throws(() => gfx1250Rules(withTraits(gfx1250(), Trait.Matrix)), /no rule for s_brev_b64/);
  for (const _ of [1, 2]) {
    assert.throws(() => gfx1250Rules(gfx1201()), /rule for cluster_load_b32, which gfx1201 lacks/);
  }
});
