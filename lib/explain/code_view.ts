/**
 * An object's code by address, as text for people.
 *
 * @module
 */

import { bankModes, bankOf } from "../analysis/banks.ts";
import { type DecodedObject, decodeObject } from "../analysis/decode.ts";
import { NO_BLOCK } from "../analysis/graph.ts";
import { ownerName } from "../analysis/names.ts";
import type { Program } from "../analysis/program.ts";
import { hasDirectTarget } from "../analysis/reach.ts";
import { printInstruction } from "../isa/print.ts";
import { branchDistance, relativeJumpDistance } from "../isa/scalar_operands.ts";
import { decodedId, decodedWords, effectSlot, Flow, MAX_VECTOR_EFFECTS, UNDECODABLE } from "../isa/types.ts";
import type { CodeObject } from "../object/types.ts";
import { InputError } from "../support/errors.ts";
import { printable } from "../support/text.ts";

/** One instruction, or one word that is none. */
export interface Line {
  readonly address: number;
  /** In bytes. */
  readonly size: number;
  /** In LLVM's syntax, with a label for a branch's offset. */
  readonly text: string;
  /** Where it branches, jumps or calls to, if that is known. */
  readonly target?: number;
  /** Set if paths disagree about the bank of one of its VGPRs. */
  readonly hasUnknownBank?: true;
}

const PLAIN_NAME = /^[A-Za-z_.$][\w.$]*$/;
const NAMES_SHOWN = 8;

export class CodeView {
  readonly program: Program;
  /** Kernels and function symbols. */
  readonly #names = new Map<number, string[]>();
  /** By word, where jumps and calls through registers go. */
  readonly #indirectTargets = new Map<number, number>();
  readonly #hasBanks: boolean;
  readonly #effects = new Int32Array(MAX_VECTOR_EFFECTS);

  /** @throws {InputError} If the object is not for gfx1250, and is not given already decoded. */
  constructor(readonly object: CodeObject, readonly decoded: DecodedObject = decodeObject(object)) {
    const { space, isa } = this.program = this.decoded.program;
    this.#hasBanks = isa.idsNamed("s_set_vgpr_msb").length > 0;
    const name = (address: number, text: string): void => {
      const names = this.#names.get(address) ?? [];
      if (!names.includes(text)) this.#names.set(address, [...names, text]);
    };
    for (const kernel of object.kernels) name(kernel.entry, kernel.name);
    const kernelNames = new Set(object.kernels.map((kernel) => kernel.name));
    for (const symbol of object.symbols) {
      if (symbol.kind !== "function" || symbol.section === 0) continue;
      // Behind an entry stub, a kernel's symbol is not where the kernel starts.
      if (!kernelNames.has(symbol.name)) name(symbol.address, symbol.name);
    }
    for (const { kind, targets, uses } of this.decoded.references) {
      const transfers = uses.filter((use) => use.isExact && (use.kind === "call" || use.kind === "jump"));
      if (kind === "code") {
        for (const { word } of transfers) this.#indirectTargets.set(word, space.addressOf(targets[0]));
      }
    }
  }

  /** The reachable instruction that covers an address, or -1. */
  indexAt(address: number): number {
    const { program } = this;
    const word = program.space.wordAt(address - address % 4);
    const index = word < 0 ? -1 : program.indexAtOrBefore(word);
    return index >= 0 && word < program.at[index] + program.wordCount(index) ? index : -1;
  }

  holdsCode(address: number): boolean {
    return this.program.space.wordAt(address) >= 0;
  }

  /** The kernel or function that holds an address of the code. */
  ownerAt(address: number): string {
    return ownerName(this.program, this.program.space.wordAt(address));
  }

  /** The names of the kernels and functions that start at an address. */
  namesAt(address: number): readonly string[] {
    return this.#names.get(address) ?? [];
  }

  /** The address of a kernel or function. */
  addressNamed(name: string): number {
    for (const [address, names] of this.#names) if (names.includes(name)) return address;
    const known = this.object.kernels.map((kernel) => printable(kernel.name));
    const list = known.slice(0, NAMES_SHOWN).join(", ") + (known.length > NAMES_SHOWN ? ", ..." : "");
    throw new InputError(`No kernel or function is named ${printable(name)}: the object has ${list || "no kernel"}`);
  }

  /** A symbol, or a local label that spells the address. */
  labelAt(address: number): string {
    const name = this.#names.get(address)?.[0];
    return name === undefined ? `.L${address.toString(16)}` : symbolText(name);
  }

  /** How the instruction at an address of the code hands on control. A word that is none faults. */
  flowAt(address: number): Flow {
    const decoded = this.#decodeAt(address);
    return decoded === UNDECODABLE ? Flow.Fault : this.program.isa.flow[decodedId(decoded)] as Flow;
  }

  /** What starts at an address of the code, whether or not anything reaches it. */
  lineAt(address: number): Line {
    const index = this.indexAt(address);
    return this.#line(address, index >= 0 && this.program.addressOf(index) === address ? index : -1);
  }

  lineOf(index: number): Line {
    return this.#line(this.program.addressOf(index), index);
  }

  /** The bank mode before a reachable instruction, in the form of `banks.ts`. */
  bankModeOf(index: number): number {
    return this.#hasBanks ? bankModes(this.program)[index] : 0;
  }

  #decodeAt(address: number): number {
    const { isa, space } = this.program;
    const word = space.wordAt(address);
    return isa.decode(space.words, word, space.sectionEnd(word));
  }

  #line(address: number, index: number): Line {
    const { isa, space } = this.program;
    const word = space.wordAt(address);
    const decoded = this.#decodeAt(address);
    if (decoded === UNDECODABLE) {
      return { address, size: 4, text: `.long 0x${space.words[word].toString(16).padStart(8, "0")}` };
    }
    const target = this.#targetOf(address, decoded, index);
    const bankMode = index < 0 ? 0 : this.bankModeOf(index);
    const label = target !== undefined && this.holdsCode(target) ? this.labelAt(target) : undefined;
    const text = printInstruction(isa, space.words, word, { label, bankMode: bankMode & 0xff });
    const hasUnknownBank = bankMode > 0xff &&
      this.#effects.subarray(0, isa.vectorEffects(decodedId(decoded), space.words, word, this.#effects))
        .some((effect) => bankOf(bankMode, effectSlot(effect)) === undefined);
    return { address, size: 4 * decodedWords(decoded), text, target, hasUnknownBank: hasUnknownBank || undefined };
  }

  #targetOf(address: number, decoded: number, index: number): number | undefined {
    const { isa, space, graph } = this.program;
    const word = space.wordAt(address);
    const flow = isa.flow[decodedId(decoded)];
    if (flow === Flow.Next) return undefined;
    if (flow === Flow.RelativeJump) {
      const distance = relativeJumpDistance(space.words, word, decodedWords(decoded));
      return distance === undefined ? undefined : address + distance;
    }
    if (hasDirectTarget(flow)) return address + branchDistance(space.words[word]);
    const taken = flow === Flow.IndirectJump && index >= 0 ? graph.taken[this.program.blockOf(index)] : NO_BLOCK;
    return taken === NO_BLOCK ? this.#indirectTargets.get(word) : space.addressOf(graph.firstWords[taken]);
  }
}

/** A name as an assembler takes it. */
export function symbolText(name: string): string {
  return PLAIN_NAME.test(name) ? name : `"${printable(name.replace(/["\\]/g, "\\$&"))}"`;
}
