import assert from "node:assert/strict";
import { decodeObject } from "../../lib/analysis/decode.ts";
import { readCodeObject } from "../../lib/object/read.ts";
import { DEFAULT_PASSES } from "../../lib/passes/list.ts";
import { uniformPlan } from "../../lib/rewrite/plan.ts";
import { rewriteObject } from "../../lib/rewrite/rewrite.ts";
import { llvm, llvmTest } from "../support/llvm.ts";

const COMMON = `
  #define DEVICE __attribute__((device))
  #define OUTLINE __attribute__((device, noinline))
  #define KERNEL __attribute__((global)) void
  #define ID __builtin_amdgcn_workitem_id_x()
  typedef unsigned uint;
  typedef uint (*Operation)(uint, uint);
  OUTLINE uint add(uint x, uint y) { return x + y; }
  OUTLINE uint times(uint x, uint y) { return x * y; }
  DEVICE Operation table[2] = {add, times};`;

const ORDINARY = `
  OUTLINE uint twice(Operation f, uint x) { return f(x + 1, x * 3) + f(x, 2); }
  KERNEL callback(uint *out) { out[ID] = twice(ID & 1 ? add : times, ID); }

  OUTLINE Operation pick(uint x) { return x & 1 ? table[x >> 1 & 1] : x & 2 ? add : times; }
  KERNEL result(uint *out) { out[ID] = pick(out[ID])(ID, 3); }

  OUTLINE uint tree(uint n, Operation f) { return n < 2 ? f(n, 1) : tree(n - 1, f) + tree(n - 2, f); }
  KERNEL recursion(uint *out) { out[ID] = tree(ID & 7, table[*out & 1]); }

  DEVICE uint values[2] = {1, 2};
  DEVICE struct Row { uint key; Operation f; const uint *p; } rows[2] = {{1, add, values}, {2, times, values + 1}};
  KERNEL mixed_table(uint *out) { Row *row = rows + (ID & 1); out[ID] = row->f(row->key, *row->p); }

  struct A { uint a; DEVICE virtual uint f(uint x) { return x + a; } };
  struct B { uint b; DEVICE virtual uint g(uint x) { return x * b; } };
  struct C : A, B { DEVICE uint g(uint x) override { return x + a + b; } };
  OUTLINE uint sum(B *b, uint n) { uint s = 0; for (uint i = 0; i < n; i++) s += b->g(i); return s; }
  KERNEL virtuals(uint *out) { B b; C c; b.b = c.a = c.b = 2; out[ID] = sum(ID & 1 ? &b : &c, ID); }`;

const OFFSET = `KERNEL k(uint *out) {
  Operation f = table[*out & 1];
  f = (Operation)((char *)f + 8);
  out[ID] = f(1, 2);
}`;

function compile(source, level) {
  const folder = Deno.makeTempDirSync();
  try {
    Deno.writeTextFileSync(`${folder}/k.hip`, COMMON + source);
    const flags = "-x hip --offload-device-only --no-gpu-bundle-output -nogpulib -nogpuinc --offload-arch=gfx1250 -w";
    const { code, stderr } = llvm("clang", [...flags.split(" "), level, `${folder}/k.hip`, "-o", `${folder}/k.co`]);
    assert.equal(code, 0, stderr);
    return Deno.readFileSync(`${folder}/k.co`);
  } finally {
    Deno.removeSync(folder, { recursive: true });
  }
}

for (const level of ["-O0", "-O2"]) {
  llvmTest(`callbacks, tables and virtual calls built with ${level} are relocated`, async () => {
    const source = compile(ORDINARY, level);
    const { refusals, sites } = await rewriteObject(source, uniformPlan(DEFAULT_PASSES, { placement: "relocate" }));
    assert.deepEqual(refusals, []);
    assert.ok(sites.filter(({ placement }) => placement === "relocated").length >= 5);
  });

  llvmTest(`an offset from a function pointer built with ${level} keeps all code in place`, async () => {
    const source = compile(OFFSET, level);
    assert.notEqual(decodeObject(readCodeObject(source)).computedTarget, undefined);
    const { status, sites } = await rewriteObject(source);
    assert.equal(status, "rewritten");
    assert.ok(sites.every(({ placement }) => placement !== "relocated"));
  });
}
