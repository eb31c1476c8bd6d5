/**
 * What the inputs of an MFMA hold, by operand: the name of a format, or the number by which a field picks one.
 *
 * @module
 */

import type { Opcode } from "../../../isa/types.ts";

export function mfmaFormats({ name }: Opcode, field: (name: string) => number): [string, string | number][] {
  const [, result, a, b = a] = /_([fi]\d+)_\d+x\d+x\d+_?(?:\d+b_)?x?([a-z][a-z0-9]+)(?:_([bf][fp]8))?/.exec(name) ?? [];
  return [
    [name.startsWith("v_smfmac") ? "vdst" : "src2", result],
    ["src0", a === "f8f6f4" ? field("cbsz") : a],
    ["src1", b === "f8f6f4" ? field("blgp") : b],
    ["scale_src0", "e8m0"],
    ["scale_src1", "e8m0"],
  ];
}
