/**
 * Hides from `llc` the constants that `opt` has found and that LLVM 22 then gets wrong:
 *
 * - It folds `0 - x` into the next instruction as `-x`, which has the wrong sign if x is 0.
 * - It takes -0 in the high half of a pair of f16 for +0.
 *
 * The raiser hides the zeros that it can see, but any value may turn out to be one. `llc` finds more only when it takes
 * a pair apart, so no pair may be partly constant.
 *
 * @module
 */

const INSTRUCTION = /^( +(%[\w.]+) = (?:tail )?(\w+) )(.*)$/gm;
const TYPE = /<\d+ x \w+>|\b(?:half|bfloat|float|double|i\d+)\b/;
const VALUE = /%[\w.]+|zeroinitializer|splat \([^)]*\)|<[a-z][^>]*>|-?\d\.\d+e[+-]\d+|0x\w+/;
/** An operand has the type that was last named. */
const TOKEN = new RegExp(`(${TYPE.source})|${VALUE.source}`, "g");
const ZERO = /zeroinitializer|0\.0+e\+00|0x[HR][08]000\b/;
const PAIR = "<2 x (?:half|bfloat|float|double)>";
const [OF_PAIR, TO_PAIR] = [new RegExp(`^${PAIR}`), new RegExp(` to ${PAIR}`)];
/** `llc` knows no bit of their results. */
const UNKNOWN_BITS = ["load", "phi", "extractelement", "call", "bitcast"];

/** Which operands of an instruction to hide, if any. `opcodes` has that of each value so far. */
function riskIn(
  opcode: string,
  text: string,
  opcodes: ReadonlyMap<string, string>,
): ((type: string, operand: string) => boolean) | undefined {
  if (opcode === "fadd" || opcode === "fsub" || (opcode === "call" && text.includes("@llvm.fma."))) {
    return (_, operand) => ZERO.test(operand);
  }
  if ((opcode === "insertelement" || opcode === "shufflevector") && OF_PAIR.test(text)) {
    return (type, operand) => operand[0] !== "%" && !type.endsWith("i32>");
  }
  if (/^(bitcast|[su]itofp)$/.test(opcode) && TO_PAIR.test(text)) {
    return (_, operand) => !UNKNOWN_BITS.includes(opcodes.get(operand) ?? "");
  }
}

/** `ir` is as `opt` prints it. */
export function hideConstants(ir: string): string {
  const opcodes = new Map<string, string>();
  let count = 0;
  return ir.replace(INSTRUCTION, (line, start: string, name: string, opcode: string, text: string) => {
    opcodes.set(name, opcode);
    const isRisky = riskIn(opcode, text, opcodes);
    if (isRisky === undefined) return line;
    let type = "", before = "";
    const changed = text.replace(TOKEN, (token, named: string | undefined) => {
      type = named ?? type;
      if (named !== undefined || !isRisky(type, token)) return token;
      const hidden = `%hidden.${count++}`;
      before += `  ${hidden} = call ${type} asm "", "=v,0"(${type} ${token}) nounwind willreturn memory(none)\n`;
      return hidden;
    });
    return before + start + changed;
  });
}
