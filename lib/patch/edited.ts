/**
 * The code that a listing asks for. A line that reads like one of the object's instructions is that instruction, and
 * only the others are assembled.
 *
 * @module
 */

import { assemble, AssemblyError } from "../isa/assemble.ts";
import { NO_ENCODING } from "../isa/encodings.ts";
import { printInstruction } from "../isa/print.ts";
import { inLlvmCase } from "../isa/syntax/letter_case.ts";
import { Flow } from "../isa/types.ts";
import { isBranch } from "../rewrite/labels.ts";
import { entryOf } from "../support/cached.ts";
import { type Code, keyOf, keyOfCall, NOWHERE, type Operation, splitCall } from "./code.ts";
import { Names } from "./names.ts";
import { type Label, LABEL_NAME, type Part, type Statement } from "./parse.ts";
import { excerpt, fail, type ListingPlace, placeOf } from "./places.ts";
import type { Source } from "./source.ts";

export class Edited implements Code {
  readonly operations: readonly Operation[];
  readonly targets: Int32Array;
  readonly labels = new Names<Label>();
  readonly #source: Source;
  readonly #assembled = new Map<string, Operation>();

  /** @throws {InputError} For a line that is no instruction, and a label that is missing or repeated. */
  constructor(readonly part: Part, source: Source) {
    this.#source = source;
    for (const label of part.labels) {
      const earlier = this.labels.add(label.name, label);
      if (earlier !== undefined) fail(label, `the label ${excerpt(label.name)} is on line ${earlier.line} too`);
    }
    this.targets = new Int32Array(part.statements.length).fill(NOWHERE);
    this.operations = part.statements.map((statement, line) => {
      const key = this.#keyOf(statement.text);
      const operation = source.known.get(key) ?? this.#assembled.get(key) ?? this.#read(statement, key);
      if (isBranch(operation.flow)) this.targets[line] = this.#targetOf(statement);
      return operation;
    });
  }

  get length(): number {
    return this.operations.length;
  }

  /** Past the last instruction, the place of that one. */
  place(line: number): ListingPlace {
    const { statements, labels } = this.part;
    return placeOf(statements[Math.min(line, statements.length - 1)] ?? labels[0]);
  }

  #keyOf(text: string): string {
    const { program: { isa }, entryNames } = this.#source;
    const key = keyOf(text);
    if (isa.flow[isa.idsNamed(key.split(" ", 1)[0])[0]] !== Flow.Call) return key;
    const [head, callee] = splitCall(text);
    return keyOfCall(head, this.labels.isAmbiguous(callee) ? callee : entryNames.get(callee) ?? callee);
  }

  #read(statement: Statement, key: string): Operation {
    const { isa } = this.#source.program;
    const [mnemonic] = key.split(" ", 1);
    const [id] = isa.idsNamed(mnemonic);
    if (isBranch(isa.flow[id])) {
      const make = (): Operation => this.#operationOf(statement, assemble(isa, `${mnemonic} 0`), mnemonic);
      return entryOf(this.#assembled, mnemonic, make);
    }
    if (mnemonic.startsWith(".") && mnemonic !== ".long") {
      fail(statement, `expected an instruction, a label with its colon, or .long, not ${excerpt(mnemonic)}`);
    }
    // A call names its callee, for which the assembler wants a distance.
    const text = isa.flow[id] === Flow.Call ? statement.text.replace(/,.*/s, ", 0") : statement.text;
    const words = this.#assemble(statement, text);
    if (words.length === 0) fail(statement, `expected an instruction, not ${excerpt(statement.text)}`);
    const spelt = isa.flow[id] === Flow.Call ? key : keyOf(printInstruction(isa, words, 0));
    const operation = mnemonic === ".long"
      ? this.#operationOf(statement, words, key)
      : this.#source.known.get(spelt) ?? this.#operationOf(statement, words, spelt);
    if (isBranch(operation.flow)) fail(statement, "this is a branch: write it by name, with a label");
    this.#assembled.set(key, operation);
    return operation;
  }

  #assemble(statement: Statement, text: string): Uint32Array {
    try {
      return assemble(this.#source.program.isa, inLlvmCase(text.replace(/\s/g, " ")));
    } catch (error) {
      if (!(error instanceof AssemblyError)) throw error;
      fail({ ...statement, column: statement.column + error.column - 1 }, error.reason);
    }
  }

  #operationOf(statement: Statement, words: Uint32Array, key: string): Operation {
    const { isa, table } = this.#source.program;
    const encoding = table.find(words, 0, words.length);
    if (encoding === NO_ENCODING || table.lengths[encoding] !== words.length) {
      fail(statement, `these words are not one whole ${isa.processor} instruction`);
    }
    const { role, flow } = isa.opcode(table.ids[encoding]);
    return { key, words, encoding, role, flow };
  }

  #targetOf(statement: Statement): number {
    const name = statement.text.replace(/^\S+\s*/, "");
    const place = { ...statement, column: statement.column + statement.text.length - name.length };
    if (!LABEL_NAME.test(name)) fail(place, `a branch takes a label${name && `, not ${excerpt(name)}`}`);
    const { entryNames } = this.#source;
    const label = this.labels.get(name);
    // The name may be that of a function which is not listed, and differ from one that is only in case.
    if (label === undefined || entryNames.get(name) !== entryNames.get(label.name)) {
      fail(place, `the listing has no label ${excerpt(name)}`);
    }
    if (label.position === this.targets.length) fail(label, `no instruction follows the label ${excerpt(name)}`);
    return label.position;
  }
}
