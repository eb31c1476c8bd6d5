import assert from "node:assert/strict";
import { edited } from "./support.ts";

// A pass makes the code for equal instructions once. Each test has equal words at which it must not be the same.

Deno.test("an instruction that comes again with another literal gets its own code", async () => {
  const pass = { match: "s_mov_b32 $d, $n", replace: "s_cselect_b32 $d, $n, $n" };
  const lines = await edited(pass, ["s_mov_b32 s0, 0x1234", "s_mov_b32 s0, 0x5678", "s_mov_b32 s0, 0x1234"]);
  assert.deepEqual(lines.map((line) => line.slice(-6)), ["0x1234", "0x5678", "0x1234"]);
});

Deno.test("an instruction that comes again in other banks gets its own code", async () => {
  const pass = { match: "v_not_b32 $d, $a", replace: "v_xor_b32 $d, -1, $a" };
  const lines = await edited(pass, [
    "v_not_b32 v0, v1",
    "s_set_vgpr_msb 1",
    "v_not_b32 v0, v1",
    "s_set_vgpr_msb 0x100",
  ]);

  // The second has its source in another position, whose bank must be switched there and back.
  const kinds = lines.flatMap((line) => /^(v_xor|s_set)/.exec(line)?.[0] ?? []);
  assert.deepEqual(kinds, ["v_xor", "s_set", "s_set", "v_xor", "s_set", "s_set"]);
});

Deno.test("an instruction that comes again with another loan gets its own code", async () => {
  const pass = { match: "s_sleep", scratch: { t: "sgpr" }, after: "s_mov_b32 $t, 7" };
  const readAllBut = (dead) =>
    Array.from({ length: 106 }, (_, n) => n === dead ? `s_mov_b32 s${n}, 0` : `s_cmp_eq_u32 s${n}, 0`);
  const lines = await edited(pass, ["s_sleep 1", ...readAllBut(20), "s_sleep 1", ...readAllBut(30)]);
  assert.deepEqual(lines.filter((line) => line.endsWith(", 7")), ["s_mov_b32 s20, 7", "s_mov_b32 s30, 7"]);
});

Deno.test("an instruction that comes again is a match only where its register is dead", async () => {
  const pass = { match: "s_mov_b32 $d, 5", where: { d: "dead" }, replace: "s_mov_b32 $d, 6" };
  const lines = await edited(pass, ["s_mov_b32 s4, 5", "s_mov_b32 s4, 5", "s_cmp_eq_u32 s4, 0", "s_mov_b32 s4, 5"]);
  assert.deepEqual(lines.filter((line) => line.startsWith("s_mov")).map((line) => line.at(-1)), ["6", "5", "6"]);
});
