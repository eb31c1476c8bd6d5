import assert from "node:assert/strict";
import { buildObject } from "../../lib/object/build.ts";
import { readCodeObject } from "../../lib/object/read.ts";
import { llvmTest } from "../support/llvm.ts";
import { compile, ENDPGM } from "./support.ts";

const flagsOf = (bytes) => new DataView(bytes.buffer, bytes.byteOffset).getUint32(48, true);

llvmTest("buildObject() gives the header flags and register counts that clang does", () => {
  const source = `kernel void k() { __asm volatile("" ::: "v70", "s40"); }`;
  const targets = ["gfx1250 32", "gfx1200 32", "gfx1201 64", "gfx1030 32", "gfx1010 64", "gfx950 64", "gfx90a 64"];
  for (const target of [...targets, "gfx906 64", "gfx900 64"]) {
    const [processor, size] = target.split(" "), waveSize = Number(size);
    const compiled = compile([source], [`-mcpu=${processor}`, ...waveSize === 64 ? ["-mwavefrontsize64"] : []]);
    const [{ sgprCount, vgprCount, descriptor }] = readCodeObject(compiled).kernels;
    const built = buildObject({ processor, waveSize, code: [ENDPGM], kernels: [{ name: "k", sgprCount, vgprCount }] });
    const [kernel] = readCodeObject(built).kernels;
    const isGfx9 = processor.startsWith("gfx9");
    const counts = ({ rsrc1, rsrc3, waveSize }) => isGfx9 ? [rsrc1, rsrc3, waveSize] : [rsrc1 & 0x3f, waveSize];
    assert.equal(flagsOf(built), flagsOf(compiled), target);
    assert.deepEqual(counts(kernel.descriptor), counts(descriptor), target);
  }
});

Deno.test("buildObject() names a processor that it does not know", () => {
  assert.throws(() => buildObject({ processor: "gfx7" }), /Cannot build an object for gfx7/);
});
