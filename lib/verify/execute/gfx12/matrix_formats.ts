/**
 * What the inputs of a WMMA hold, by operand: the name of a format, or the number by which a field picks one.
 *
 * @module
 */

import type { Opcode } from "../../../isa/types.ts";

const SCALES = ["e8m0", "e5m3", "e4m3"];

export function wmmaFormats({ name }: Opcode, field: (name: string) => number): [string, string | number][] {
  const [, result, a, b = a] = /_([a-z0-9]+)_\d+x\d+x\d+_([a-z0-9]+)(?:_([a-z0-9]+))?$/.exec(name) ?? [];
  return [
    [name.startsWith("v_swmmac") ? "vdst" : "src2", result === "bf16f32" ? "f32" : result],
    ["src0", a === "f8f6f4" ? field("matrix_a_fmt") : a],
    ["src1", b === "f8f6f4" ? field("matrix_b_fmt") : b],
    ["scale_src0", SCALES[field("matrix_a_scale_fmt")]],
    ["scale_src1", SCALES[field("matrix_b_scale_fmt")]],
  ];
}
