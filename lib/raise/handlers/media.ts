/**
 * Instructions for video and graphics: sums of absolute differences, table look-ups, cube maps and lighting.
 *
 * @module
 */

import type { Value } from "../ir/graph.ts";
import type { Handler, Handlers, Operation } from "../operands.ts";
import { arithmetic, binary, chained, type Compute, intrinsic } from "./define.ts";

/** The sum of the distances between the `width`-bit parts of two words. A masked one skips where the second has 0. */
function distance(width: number, isMasked: boolean = false): Compute {
  return (b, x, y) =>
    Array.from({ length: 32 / width }, (_, n) => {
      const [left, right] = [x, y].map((word) => b.field(word, n * width, width));
      const apart = b.sub(b.math("umax", left, right), b.math("umin", left, right));
      return isMasked ? b.select(b.compare("eq", right, 0), 0, apart) : apart;
    }).reduce((total, apart) => b.add(total, apart));
}

function accumulating(sum: Compute): Handler {
  return arithmetic("i32", chained(sum, binary("add")), chained(sum, intrinsic("uadd.sat")));
}

/** Four sums, each a byte further along the first source, added to four parts of the third. */
function sliding(isMasked: boolean, part: "i16" | "i32"): Handler {
  return (operation) => {
    const { b } = operation, window = operation.source(0, "i64"), reference = operation.source(1);
    const sums = [0, 1, 2, 3].map((n) =>
      b.resize(distance(8, isMasked)(b, b.resize(b.shift("lshr", window, 8 * n), "i32"), reference), part)
    );
    operation.write(b.add(b.vector(sums), b.join(operation.registers(operation.sources[2]), `<4 x ${part}>`)));
  };
}

/** Sixteen 4-bit indices into a table of `width`-bit entries, whose top comes from the first source. */
function lookUp(width: number): Handler {
  return (operation) => {
    const { b, sources } = operation, [high, low, indices] = sources.map((operand) => operation.registers(operand));
    if (operation.constant(sources[2]) !== undefined) {
      operation.unsupported("the high word of constant indices may be 0 or the constant");
    }
    const table = [...low, ...high, b.i32(0)], results: Value[] = table.slice(1).map(() => b.i32(0));
    for (let n = 0; n < 16; n++) {
      const start = b.mul(b.field(indices[n >> 3], 4 * (n & 7), 4), width), word = b.shift("lshr", start, 5);
      const pick = (words: Value[]): Value =>
        words.reduce((other, each, at) => b.select(b.compare("eq", word, at), each, other));
      const entry = b.field(b.math("fshr", pick(table.slice(1)), pick(table.slice(0, -1)), start), 0, width);
      const at = n * width >> 5, bit = n * width & 31;
      results[at] = b.or(results[at], b.shift("shl", entry, bit));
      if (bit + width > 32) results[at + 1] = b.or(results[at + 1], b.shift("lshr", entry, 32 - bit));
    }
    operation.writeRegisters(results);
  };
}

/** The guide's text and its pseudocode disagree about zeros, so this stays the instruction itself. */
function multiplyForLighting(operation: Operation): void {
  const { b, context } = operation, sources = operation.sources.map((operand) => operation.read(operand, "float"));
  if (!context.profile.isGfx12) context.refuse("unsupported-on-target", "only gfx12 has this multiplication");
  const form = 'call float asm "v_mullit_f32 \\240, \\241, \\242, \\243", "=v,v,v,v"($0, $1, $2) nounwind memory(none)';
  operation.write(operation.finish(b.emit("mullit", "float", sources, form)));
}

export function addMedia(handlers: Handlers): void {
  const set = (name: string, handler: Handler): void => void handlers.set(`v_${name}`, handler);
  for (const width of [8, 16, 32]) set(`sad_u${width}`, accumulating(distance(width)));
  set("msad_u8", accumulating(distance(8, true)));
  set("sad_hi_u8", accumulating((b, x, y) => b.shift("shl", distance(8)(b, x, y), 16)));
  set("qsad_pk_u16_u8", sliding(false, "i16"));
  set("mqsad_pk_u16_u8", sliding(true, "i16"));
  set("mqsad_u32_u8", sliding(true, "i32"));
  for (const width of [4, 6, 8]) set(`perm_pk16_b${width}_u4`, lookUp(width));
  for (const name of ["cubeid", "cubesc", "cubetc", "cubema"]) {
    set(`${name}_f32`, arithmetic("float", intrinsic(`amdgcn.${name}`)));
  }
  set("mullit_f32", multiplyForLighting);
}
