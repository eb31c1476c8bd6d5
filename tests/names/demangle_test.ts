import assert from "node:assert/strict";
import { demangle, demangledForms } from "../../lib/support/demangle.ts";
import { Random } from "../../lib/support/random.ts";
import { repositoryPath } from "../support/cli.ts";
import { llvm } from "../support/llvm.ts";
import { testWith } from "../support/tools.ts";

const BATCH = 2000;
const NESTED = "_ZN2ck6kentryILi256ENS_5TupleIJDF16_DF16bEEEJPKfiEEEvDpT1_";

/** Where LLVM can read a name and says something else. */
function disagreements(names, read = demangle) {
  const expected = Array.from(
    { length: Math.ceil(names.length / BATCH) },
    (_, n) => names.slice(n * BATCH, (n + 1) * BATCH),
  )
    .flatMap((batch) => llvm("llvm-cxxfilt", batch).stdout.trimEnd().split("\n"));
  return names.filter((name, n) => expected[n] !== name && read(name) !== expected[n]);
}

Deno.test("a name has four forms, and one that is not mangled has none", () => {
  const instance = "ck::kentry<256, ck::Tuple<_Float16, std::bfloat16_t>, float const*, int>";
  assert.deepEqual(demangledForms(NESTED), [`void ${instance}(float const*, int)`, instance, "ck::kentry", "kentry"]);
  assert.equal(demangle("_ZN5tiles4copyE"), "tiles::copy");
  assert.equal(demangle("_Z1fv.kd"), "f() (.kd)");
  for (const name of ["", "saxpy", "_Z", "_Z9short", "_Z1fS_", "_Z1fT_", "_Z1fv!"]) assert.equal(demangle(name), name);
});

testWith("clang-22", "llvm-22")("HIP kernels' names read as llvm-cxxfilt reads them", () => {
  const flags = "-x hip -std=c++20 --offload-arch=gfx942 --cuda-device-only -nogpuinc -nogpulib -S -emit-llvm -o -";
  const { stdout } = llvm("clang", [...flags.split(" "), repositoryPath("fixtures/names/kernels.hip")]);
  const names = [...stdout.matchAll(/amdgpu_kernel void @(\w+)/g)].map(([, name]) => name);
  assert.equal(names.length, 19);
  assert.deepEqual(disagreements(names), []);
  assert.deepEqual(disagreements(names, (name) => name), names, "LLVM reads them all");
});

testWith("llvm-22", "llvm-22-dev")("so do the functions that LLVM's own library exports", () => {
  const { stdout } = llvm("llvm-nm", ["-Dj", "--defined-only", "/usr/lib/llvm-22/lib/libLLVM.so"]);
  const names = [...stdout.matchAll(/^_Z[^TG]\w+/gm)].map(([name]) => name);
  assert.ok(names.length > 10000);
  assert.deepEqual(disagreements(names), []);
});

Deno.test("a name that is too deep or would be too long stays as it is", () => {
  const id = (n) => `S${n.toString(36).toUpperCase()}_`;
  const doubling = (count) => "_Z1f1pIiE" + Array.from({ length: count }, (_, n) => `S_I${id(n)}${id(n)}E`).join("");
  assert.equal(demangle(doubling(1)), "f(p<int>, p<p<int>, p<int>>)");
  const chain = "_Z1fPiPS_" + Array.from({ length: 30000 }, (_, n) => `P${id(n)}`).join("");
  const deep = ["P", "1aI", "Z1f", "F", "DTng", "M", "A_"].map((step) => `_Z1f${step.repeat(100000)}i`);
  const others = [`_ZN${"1a".repeat(100000)}E`, `_Z1fI${"J".repeat(100000)}`, `_Z1fI${"Tp".repeat(100000)}`];
  for (const name of [doubling(200), chain, ...deep, ...others]) assert.ok(demangle(name) === name, name.slice(0, 30));
});

Deno.test("damaged names give text", () => {
  const random = new Random(1);
  const seeds = [
    NESTED,
    "_ZZN1a1fEvENKUlT_E_clIiEEDaS0_",
    "_Z1fIiTnNSt1eIXgtstT_Li2EEE1tELi0EEvPA3_S1_DTplfp_Lf3fc00000EE",
  ];
  let read = 0;
  for (let round = 0; round < 20000; round++) {
    const [name, donor] = [seeds[random.below(3)], seeds[random.below(3)]];
    const [at, from] = [random.between(2, name.length), random.below(donor.length)];
    const damaged = name.slice(0, at) + donor.slice(from, from + random.below(4)) + name.slice(at + random.below(3));
    const text = demangle(damaged);
    assert.doesNotMatch(text, /undefined|NaN|\[object/, damaged);
    if (text !== damaged) read++;
  }
  assert.ok(read > 1000);
});
