import assert from "node:assert/strict";
import { gfx1250 } from "../../lib/isa/gfx12/gfx1250.ts";
import { decodedId } from "../../lib/isa/types.ts";
import { InputError } from "../../lib/support/errors.ts";
import { verifyByExecution } from "../../lib/verify/execute/execute.ts";
import { Random } from "../../lib/support/random.ts";
import { verifyRewrite } from "../../lib/verify/verify.ts";
import { Mutant, REWRITES, SOURCE } from "./subject.ts";

/** More rounds find more: `HOTSWAP_DAMAGE_ROUNDS=20` flips 8,000 bits. */
const ROUNDS = Number(Deno.env.get("HOTSWAP_DAMAGE_ROUNDS") ?? 1);

/** Why neither check need notice this flip of one bit of added code; undefined if one should. */
function excuse(before, after, bit) {
  const [opcode, flipped] = [before, after].map((words) =>
    gfx1250().opcode(decodedId(gfx1250().decode(words, 0, words.length)))
  );
  const takesTime = ({ name }) => /^(s_nop|v_nop|s_wait_|s_delay_alu)/.test(name);
  if (takesTime(opcode) && takesTime(flipped)) return "another wait or filler that no rule forbids";
  if (opcode.name === "s_mov_b32" && flipped.name === "s_mov_b64") return "a wider save, into a dead register";
  if (opcode !== flipped) return undefined;
  const field = opcode.fields.find(({ bits }) => bits.some(({ shift, width }) => bit >= shift && bit < shift + width));
  if (field === undefined) return "a bit that the instruction ignores";
  if (/^matrix_[ab]_(reuse|scale|scale_fmt)$/.test(field.name)) {
    return "a reuse hint, or a detail of the constant scale 1";
  }
  if (/^neg_(lo|hi)$/.test(field.name)) return "a sign for A or B, which the ISA reserves and the emulator ignores";
}

Deno.test("a flipped bit in executed code is caught, or survives for a known reason", () => {
  const tally = new Map();
  for (const [placement, bytes] of Object.entries(REWRITES)) {
    const random = Random.of(bytes.length);
    const mutant = new Mutant(bytes);
    const words = mutant.instructions().flatMap((instruction) => Array(instruction.length).fill(instruction));
    for (let flips = 0; flips < 200 * ROUNDS; flips++) {
      const { address, length, text } = random.pick(words);
      const bit = random.word() % (32 * length);
      const damaged = bytes.slice();
      const offset = mutant.offsetOf(address);
      damaged[offset + (bit >> 3)] ^= 1 << (bit & 7);
      const role = text.startsWith("copy") ? "copy" : text.startsWith("route") ? "route" : "replacement";
      const wordsOf = (file) => new Uint32Array(file.buffer, offset, length);
      const outcome = verifyRewrite(SOURCE, damaged).violations.length > 0
        ? "rejected"
        : role === "copy"
        ? undefined
        : verifyByExecution(SOURCE, damaged, { states: 2 }).status === "failed"
        ? "rejected only by execution"
        : excuse(wordsOf(bytes), wordsOf(damaged), bit);
      assert.notEqual(outcome, undefined, `bit ${bit} of ${text} survives under ${placement}`);
      tally.set(`${role}: ${outcome}`, (tally.get(`${role}: ${outcome}`) ?? 0) + 1);
    }
  }
  console.log([...tally].sort().map(([outcome, count]) => `${String(count).padStart(6)}  ${outcome}`).join("\n"));
  assert.ok(tally.has("replacement: rejected only by execution"));
});

Deno.test("verifyRewrite() and verifyByExecution() give a verdict or an InputError, whatever is damaged", () => {
  const random = Random.of(1);
  const seen = new Set();
  for (let round = 0; round < 1000 * ROUNDS; round++) {
    const files = [SOURCE.slice(), random.pick(Object.values(REWRITES)).slice()];
    const victim = files[random.word() % 4 === 0 ? 0 : 1];
    for (let count = 1 + random.word() % 4; count > 0;) {
      const at = random.word() % victim.length;
      // Most of the file is zeros and padding.
      if ((victim[at] === 0 || victim[at] === 0x9f || victim[at] === 0xbf) && random.word() % 8 !== 0) continue;
      victim[at] = random.word() % 2 === 0 ? victim[at] ^ 1 << random.word() % 8 : random.word();
      count--;
    }
    try {
      for (const { kind } of verifyRewrite(...files).violations) seen.add(kind);
      verifyRewrite(victim, victim);
      if (round % 30 === 0) verifyByExecution(...files, { states: 1, stepBudget: 1000 });
    } catch (error) {
      if (!(error instanceof InputError)) throw new Error(`in round ${round}`, { cause: error });
      seen.add("InputError");
    }
  }
  for (const kind of ["InputError", "wrong-target", "changed-code", "bad-map", "stale-symbol"]) {
    assert.ok(seen.has(kind), kind);
  }
});
