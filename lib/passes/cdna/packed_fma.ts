/**
 * `packed-fma`, for gfx950 and gfx9-4-generic.
 *
 * Trigger: `v_pk_fma_f32` with `op_sel:[0,1,0]`. Now and then gfx950 leaves the product out of the low half.
 * Rewrite: a `v_fma_f32` for each half, which rounds alike. If each would overwrite a source of the other, the low half
 * waits in a scratch VGPR.
 * Source: ROCm/rocMLIR#2459, whose cure is to use no packed f32 operation.
 * Doubt: the report names only this form. Swapping the factors would be shorter, but nobody has said that it is safe.
 *
 * @module
 */

import type { Instruction, Operand } from "../instruction.ts";
import { eachSite, type NamedPass, refuse } from "../pass.ts";

const AFFECTED_PROCESSORS: readonly string[] = ["gfx950", "gfx9-4-generic"];
const FAULTY_OP_SEL = 0b010;

/** One of the two operations. */
interface Half {
  /** Undefined for a value that has no name in a `v_fma_f32`. */
  readonly sources: readonly (string | undefined)[];
  readonly scalars: ReadonlySet<string>;
  write(result: string): string;
}

function wordOf({ kind, registers, value }: Operand, word: number): string | undefined {
  if (kind === "constant") return word === 0 ? `0x${BigInt.asUintN(32, value!).toString(16)}` : undefined;
  return kind === "special" ? undefined : registers[word];
}

function halfOf(site: Instruction, selects: number, negations: number): Half {
  const operands = [site.operands.src0, site.operands.src1, site.operands.src2];
  const sources = operands.map((operand, n) => wordOf(operand, selects >> n & 1));
  const text = sources.map((source, n) => negations >> n & 1 ? `neg(${source})` : source).join(", ");
  return {
    sources,
    scalars: new Set(sources.filter((_, n) => operands[n].kind === "scalar") as string[]),
    write: (result) => `v_fma_f32 ${result}, ${text}${site.field("clamp") ? " clamp" : ""}`,
  };
}

export const packedFma: NamedPass = {
  name: "packed-fma",
  summary: "splits the form of v_pk_fma_f32 that gfx950 gets wrong",
  role: "opt-in",
  matches: ({ name }) => name === "v_pk_fma_f32",
  plan: eachSite((site, context) => {
    if (!AFFECTED_PROCESSORS.includes(context.object.processor) || site.field("op_sel") !== FAULTY_OP_SEL) {
      return undefined;
    }
    const low = halfOf(site, FAULTY_OP_SEL, site.field("neg_lo"));
    const high = halfOf(site, site.field("op_sel_hi"), site.field("neg_hi"));
    if ([low, high].some(({ sources, scalars }) => sources.includes(undefined) || scalars.size > 1)) {
      return refuse(
        site,
        "a half of it reads two SGPRs, a special value or the high half of a constant, which v_fma_f32 cannot",
        "Put that source in VGPRs, or build the kernel without the target feature packed-fp32-ops.",
      );
    }
    const [lowResult, highResult] = site.operands.vdst.registers;
    const edit = { kind: "edit", site } as const;
    if (!high.sources.includes(lowResult)) return { ...edit, replace: [low.write(lowResult), high.write(highResult)] };
    if (!low.sources.includes(highResult)) return { ...edit, replace: [high.write(highResult), low.write(lowResult)] };
    const loan = context.borrowVgprs(site, 1);
    if (loan.kind !== "loan") return loan;
    const replace = [low.write(loan.name), high.write(highResult), `v_mov_b32 ${lowResult}, ${loan.name}`];
    return { ...edit, replace, borrowed: [loan] };
  }),
};

export const PACKED_FMA_RECIPE = { name: "gfx950-packed-fma", pass: packedFma, processors: AFFECTED_PROCESSORS };
