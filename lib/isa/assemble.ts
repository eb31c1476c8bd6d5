/**
 * Assembles instructions written in LLVM's syntax. What cannot be encoded exactly is an error, never an approximation.
 *
 * That includes some constants that LLVM 22 changes silently, such as `-100` in `v_max_u64`. `differences.ts` and
 * `cdna_differences.ts` in `tests/isa` list where the two differ.
 *
 * The syntax is that of `llvm-mc-22`, on GFX12 with `-mattr=+real-true16`: one instruction or `.long` to a line, with
 * integer expressions. There are no labels here, so a branch takes its offset in words from the next instruction, and
 * VGPRs are named within their bank.
 *
 * @module
 */

import { InputError } from "../support/errors.ts";
import { printable } from "../support/text.ts";
import { encode, type Statement } from "./syntax/encode.ts";
import { currentName, nearestName } from "./syntax/mnemonics.ts";
import { isModifier, modifierName } from "./syntax/modifiers.ts";
import {
  integerIn,
  looksLikeRegister,
  reject,
  Rejection,
  type Token,
  tokenize,
  withoutComments,
} from "./syntax/tokens.ts";
import { type Isa, type Opcode, Trait } from "./types.ts";

/** Its message is `line L, column C: reason`. */
export class AssemblyError extends InputError {
  override readonly name: string = "AssemblyError";

  /** Lines and columns count from 1. */
  constructor(readonly reason: string, readonly line: number, readonly column: number) {
    super(`line ${line}, column ${column}: ${reason}`);
  }
}

function rejectUnknown(isa: Isa, mnemonics: readonly Token[], names: readonly string[]): never {
  names.forEach((name, index) => {
    const nearest = nearestName(isa, name);
    if (nearest === name) return;
    if (name.endsWith(":")) reject(mnemonics[index], "labels are not supported: give a branch its offset in words");
    const hint = nearest === undefined ? "" : `; did you mean ${nearest}?`;
    reject(mnemonics[index], `${isa.processor} has no instruction named ${mnemonics[index].text}${hint}`);
  });
  if (names.length === 1) reject(mnemonics[0], `${names[0]} is half of a pair: join two with ::`);
  reject(mnemonics[0], `${names[0]} cannot be paired with ${names[1]} in this order`);
}

/** The rows that the mnemonic and the DPP or SDWA modifiers leave open, the shortest first. */
function candidates(isa: Isa, mnemonics: readonly Token[], modifiers: readonly Token[]): Opcode[] {
  const [, first, size, extension] = /^(.*?)(_e32|_e64)?(_dpp|_sdwa)?$/s.exec(mnemonics[0].text.toLowerCase())!;
  let names = [first, ...mnemonics.slice(1).map(({ text }) => text.toLowerCase())];
  if (isa.idsNamed(names.join(" :: ")).length === 0) names = names.map((name) => currentName(name, isa.generation));
  const ids = isa.idsNamed(names.join(" :: "));
  if (ids.length === 0) rejectUnknown(isa, mnemonics, names);

  const given = modifiers.map((token) => modifierName(token, isa.generation));
  const dpp = given.includes("dpp8") ? "dpp8" : given.includes("dpp_ctrl") ? "dpp16" : "none";
  if (extension === "_dpp" && dpp === "none") {
    reject(mnemonics[0], "a DPP form needs a control, such as row_shr:1 or dpp8:[...]");
  }
  const isSdwa = extension === "_sdwa" || given.some((name) => /^(dst_unused|(dst|src[01])_sel)$/.test(name));
  const opcodes = ids.filter((id) => (isa.traits[id] & Trait.Sdwa) !== 0 === isSdwa).map((id) => isa.opcode(id))
    .filter((opcode) =>
      opcode.dpp === dpp && (size === undefined || opcode.format.startsWith("VOP3") === (size === "_e64"))
    );
  if (opcodes.length > 0) return opcodes;
  const form = [size, dpp !== "none" && dpp.toUpperCase(), isSdwa && "SDWA"].filter(Boolean).join(" ");
  reject(mnemonics[0], `${names.join(" :: ")} has no ${form} form`);
}

/** `scc` is a source, but also a cache flag where the instruction has one of that name. */
function isModifierOf(isa: Isa, mnemonic: Token, token: Token): boolean {
  if (!isModifier(token, isa.generation)) return false;
  return !looksLikeRegister(token.text) ||
    isa.idsNamed(mnemonic.text.toLowerCase()).some((id) =>
      isa.opcode(id).modifiers.some(({ name }) => name === token.text)
    );
}

function assembleStatement(isa: Isa, tokens: readonly Token[]): ArrayLike<number> {
  const [mnemonic, ...rest] = tokens;
  if (mnemonic.text === ".long") {
    if (rest.length === 0) reject(mnemonic, ".long needs a value");
    return rest.map((token) => integerIn(token, token.text, "a word", -(2 ** 31), 2 ** 32 - 1));
  }
  const mnemonics = [mnemonic];
  const operands: Token[] = [];
  const modifiers: Token[] = [];
  let firstHalf = 0;
  for (let i = 0; i < rest.length; i++) {
    const token = rest[i];
    if (isModifierOf(isa, mnemonic, token)) modifiers.push(token);
    else if (modifiers.length > 0) reject(token, `expected a modifier, not ${token.text}`);
    else if (token.text !== "::") operands.push(token);
    else {
      if (mnemonics.length > 1 || ++i === rest.length) reject(token, ":: must stand between two instructions");
      mnemonics.push(rest[i]);
      firstHalf = operands.length;
    }
  }

  const statement: Statement = { mnemonic, operands, firstHalf, modifiers };
  let best: Rejection | undefined;
  for (const opcode of candidates(isa, mnemonics, modifiers)) {
    const result = encode(isa, opcode, statement);
    if (!(result instanceof Rejection)) return result;
    if (best === undefined || result.progress >= best.progress) best = result;
  }
  throw best;
}

/**
 * Assembles one instruction, or `.long`, per line. A branch takes its offset in words. Without `_e32` or `_e64`, the
 * shortest encoding that fits is used. Throws `AssemblyError`.
 */
export function assemble(isa: Isa, text: string): Uint32Array {
  const words: number[] = [];
  withoutComments(text).split("\n").forEach((line, index) => {
    try {
      const tokens = tokenize(line);
      if (tokens.length === 0) return;
      const encoded = assembleStatement(isa, tokens);
      for (let i = 0; i < encoded.length; i++) words.push(encoded[i]);
    } catch (error) {
      throw error instanceof Rejection ? new AssemblyError(printable(error.reason), index + 1, error.column) : error;
    }
  });
  return Uint32Array.from(words);
}
