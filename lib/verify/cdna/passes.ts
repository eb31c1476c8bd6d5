/**
 * What the built-in pass of the CDNA processors is allowed to do.
 *
 * @module
 */

import { operandCode, readBit } from "../../isa/fields.ts";
import { FIRST_VGPR_OPERAND } from "../../isa/registers.ts";
import type { Isa } from "../../isa/types.ts";
import { FIRST_VGPR } from "../passes.ts";
import type { BuiltIn } from "../program/rules.ts";

export function packedFma(isa: Isa): BuiltIn {
  return {
    replaces: /^v_pk_fma_f32$/,
    selectedSources: (words, at) =>
      isa.opcode(isa.id("v_pk_fma_f32")).operands.slice(1).flatMap((source) =>
        [source.opSel, source.opSelHigh].map((select) => {
          const code = operandCode(source, words, at) + readBit(select, words, at);
          return code >= FIRST_VGPR_OPERAND ? FIRST_VGPR + code - FIRST_VGPR_OPERAND : isa.registers.scalarOf(code);
        })
      ),
  };
}
