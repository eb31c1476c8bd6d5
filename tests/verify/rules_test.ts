import assert from "node:assert/strict";
import { gfx1201 } from "../../lib/isa/gfx12/gfx1201.ts";
import { gfx1250 } from "../../lib/isa/gfx12/gfx1250.ts";
import { Trait } from "../../lib/isa/types.ts";
import { InputError, InternalError } from "../../lib/support/errors.ts";
import { verifyByExecution } from "../../lib/verify/execute/execute.ts";
import { opsOf, tableByName } from "../../lib/verify/program/opcodes.ts";
import { verifyRewrite } from "../../lib/verify/verify.ts";
import { withFiles } from "../explain/support.ts";
import { buildObject } from "../../lib/object/build.ts";

const ENDPGM = 0xbfb00000;
const objectFor = (processor, ...code) => buildObject({ processor, code: [...code, ENDPGM], kernels: [{ name: "k" }] });

Deno.test("neither check judges a processor that it has no rules for", async () => {
  for (const processor of ["gfx1201", "gfx1251", "gfx942"]) {
    const [old, other] = [objectFor(processor), objectFor(processor, ENDPGM)];
    for (const check of [verifyRewrite, verifyByExecution]) {
      assert.throws(() => check(old, old), (error) => error instanceof InputError && error.message.includes(processor));
    }
    const { code, stderr } = await withFiles({ old, other }, "verify", "@old", "@other");
    assert.equal(code, 2);
    assert.match(stderr, /has rules only for gfx1250/);
    assert.equal((await withFiles({ old }, "verify", "@old", "@old")).stdout, "old: untouched\n");
  }
});

Deno.test("tableByName() stops at a name that the instruction set lacks, every time", () => {
  const table = tableByName(() => [[1, ["s_nop", "s_getpc_b64"]]]);
  for (const _ of [1, 2]) assert.throws(() => table(gfx1250()), /rule for s_getpc_b64, which gfx1250 lacks/);
  assert.throws(() => opsOf(gfx1201(32)), InternalError);
});

Deno.test("opsOf() stops at an opcode that reads the PC, or multiplies matrices, in a way that it does not know", () => {
  const isa = gfx1250();
  const withTrait = (mnemonic, trait) => ({
    processor: isa.processor,
    opcodeCount: isa.opcodeCount,
    flow: isa.flow,
    traits: isa.traits.with(isa.id(mnemonic), trait),
    name: (id) => isa.name(id),
    idsNamed: (name) => isa.idsNamed(name),
  });
  assert.deepEqual(opsOf(withTrait("s_brev_b64", 0)), opsOf(isa));
  for (const trait of [Trait.ReadsPc, Trait.Matrix]) {
    assert.throws(() => opsOf(withTrait("s_brev_b64", trait)), /no rule for s_brev_b64/);
  }
});
