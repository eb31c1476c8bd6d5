/**
 * The code of the functions that a listing names, as the object has it.
 *
 * @module
 */

import { BlockFlag, NO_BLOCK } from "../analysis/graph.ts";
import { Instruction } from "../analysis/instruction.ts";
import type { Program } from "../analysis/program.ts";
import type { CodeView } from "../explain/code_view.ts";
import { blockLabels } from "../explain/listing.ts";
import { timed } from "../hazard/timed.ts";
import { timingsFor } from "../isa/rules/tables.ts";
import { Flow, Trait } from "../isa/types.ts";
import { memoize } from "../passes/instruction.ts";
import { isBranch } from "../rewrite/labels.ts";
import { lastAtOrBelow } from "../support/search.ts";
import { type Code, keyOf, keyOfCall, NOWHERE, type Operation, splitCall } from "./code.ts";
import { Names } from "./names.ts";
import type { Part } from "./parse.ts";
import { excerpt, fail } from "./places.ts";

export interface SourceLabel {
  readonly name: string;
  readonly site: number;
  /** Whether something leads there that a listing cannot retarget: a launch, a call, an address or a long jump. */
  readonly isPinned: boolean;
}

export class Source implements Code {
  readonly program: Program;
  /** By site, the instruction's index in the program. */
  readonly indexes: number[] = [];
  readonly operations: Operation[] = [];
  readonly targets: Int32Array;
  /** In order. */
  readonly labels: SourceLabel[] = [];
  /** By key, the first operation that has it. */
  readonly known = new Map<string, Operation>();
  /** The label of each kernel and function of the object, listed or not, as it is spelt there. */
  readonly entryNames = new Names<string>();
  readonly #additions: ReadonlySet<number>;

  /** @throws {InputError} If the part, which must not be empty, names no function. */
  constructor(view: CodeView, part: Part) {
    const { graph, blockStarts, isa, ids } = this.program = view.program;
    this.#additions = view.decoded.additions;
    const labelsOf = blockLabels(view);
    const isEntry = (block: number): boolean => graph.isEntry(block) || (graph.flags[block] & BlockFlag.Named) !== 0;
    const functions = new Names<number>();
    for (let block = 0; block < graph.blockCount; block++) {
      for (const name of isEntry(block) ? labelsOf(block) : []) {
        functions.add(name, graph.functionOf[block]);
        this.entryNames.add(name, name);
      }
    }
    const listed = new Set(part.labels.flatMap(({ name }) => functions.get(name) ?? []));
    if (listed.size === 0) {
      const [first] = part.labels;
      const found = first === undefined ? "" : `, and the object has none named ${excerpt(first.name)}`;
      fail(first ?? part.statements[0], `code must follow the label of a kernel or function${found}`);
    }

    const blocks = [...graph.functionOf.keys()].filter((block) => listed.has(graph.functionOf[block]));
    const lastOf = (block: number): number => blockStarts[block + 1] - 1;
    const jumpedTo = new Set(
      blocks.filter((block) => !isBranch(isa.flow[ids[lastOf(block)]])).map((block) => graph.taken[block]),
    );
    const straight = memoize((instruction) => this.#operationOf(instruction as Instruction, instruction.text()));
    const sites = new Map<number, number>();
    const jumps: [site: number, block: number][] = [];
    for (const block of blocks) {
      const site = this.indexes.length;
      sites.set(block, site);
      const isPinned = isEntry(block) || jumpedTo.has(block);
      for (const name of labelsOf(block)) this.labels.push({ name, site, isPinned });
      for (let index = blockStarts[block]; index <= lastOf(block); index++) {
        const instruction = new Instruction(this.program, index, block);
        const flow = isa.flow[ids[index]];
        this.indexes.push(index);
        this.operations.push(
          flow === Flow.Next
            ? straight(instruction)
            : this.#operationOf(instruction, isBranch(flow) ? instruction.opcode.mnemonic : view.lineOf(index).text),
        );
      }
      if (graph.taken[block] !== NO_BLOCK) jumps.push([this.indexes.length - 1, graph.taken[block]]);
    }
    this.targets = new Int32Array(this.indexes.length).fill(NOWHERE);
    for (const [site, block] of jumps) this.targets[site] = sites.get(block)!;
  }

  get length(): number {
    return this.indexes.length;
  }

  instruction(site: number): Instruction {
    return new Instruction(this.program, this.indexes[site]);
  }

  address(site: number): number {
    return this.program.addressOf(this.indexes[site]);
  }

  /** -1 if no listed instruction starts there. */
  siteAt(address: number): number {
    const site = lastAtOrBelow(this.length, (each) => this.address(each), address);
    return site >= 0 && this.address(site) === address ? site : -1;
  }

  functionOf(site: number): number {
    return this.program.graph.functionOf[this.program.blockOf(this.indexes[site])];
  }

  /** Whether it adds to the PC. Layout corrects such an instruction, so it must stay. */
  formsAddress(site: number): boolean {
    return this.#additions.has(this.program.at[this.indexes[site]]);
  }

  /** Whether it does nothing but wait for a counter. */
  isWait(site: number): boolean {
    const { program, program: { isa, ids, object } } = this;
    const [timings, index] = [timingsFor(isa, "a0", object.xnack), this.indexes[site]];
    return (isa.traits[ids[index]] & Trait.Salu) !== 0 &&
      timings.all[timed(program)(timings).ids[index]].waits.some(({ clock }) => "mend" in clock);
  }

  /** Whether it reads the PC, or hands on control other than by a branch or an end. No edit can make or remove one. */
  isFixed({ flow, encoding }: Operation): boolean {
    const { isa, table } = this.program;
    return flow === Flow.Next
      ? (isa.traits[table.ids[encoding]] & Trait.ReadsPc) !== 0
      : !isBranch(flow) && flow !== Flow.End;
  }

  #operationOf(instruction: Instruction, text: string): Operation {
    const { role, flow } = instruction.opcode;
    const encoding = this.program.encodings[instruction.index];
    const key = flow === Flow.Call ? keyOfCall(...splitCall(text)) : keyOf(text);
    const operation = { key, words: instruction.words(), encoding, role, flow };
    if (!this.known.has(operation.key)) this.known.set(operation.key, operation);
    return operation;
  }
}
