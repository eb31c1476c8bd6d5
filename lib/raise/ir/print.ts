/**
 * Writes a function's body as LLVM IR.
 *
 * LLVM assumes that no other lane touches a lane's memory, and would forward a store past a neighbour's. So each write
 * to shared memory stands between wavefront fences, which cost no instruction. A region that writes has them outside
 * too, for the lanes that skip it.
 *
 * @module
 */

import type { Demand } from "./demand.ts";
import { type Block, inputsOf, type Value } from "./graph.ts";
import { Region, schedule, type Step } from "./schedule.ts";

/**
 * Gives the text of a value that has no form of its own. As in a form, it may have several lines, of which the last is
 * the value, and may name temporaries `%@.x`.
 */
export type Spelling = (value: Value, nameOf: (value: Value) => string) => string;

const FENCE = '  fence syncscope("wavefront") acq_rel';

export function printBody(blocks: readonly Block[], demand: Demand, spell: Spelling): string {
  return new Printer(blocks, blocks.map((block) => schedule(block, demand)), spell).print();
}

class Printer {
  readonly #lines: string[] = [];
  readonly #regionOf = new Map<Value, Region>();
  /** Values of a region that are used after it. They are undefined in the lanes that skipped it. */
  readonly #escaping = new Set<Value>();
  readonly #lastLabels: string[];
  #region: Region | undefined;

  constructor(readonly blocks: readonly Block[], readonly steps: readonly Step[][], readonly spell: Spelling) {
    this.#lastLabels = steps.map((list, order) => {
      const regions = list.filter((step) => step instanceof Region);
      for (const region of regions) for (const value of region.values) this.#regionOf.set(value, region);
      return regions.length === 0 ? `b${order}` : `b${order}.${regions.length}`;
    });
    const use = (input: Value, place?: Region): void => {
      if ((this.#regionOf.get(input) ?? place) !== place) this.#escaping.add(input);
    };
    for (const block of blocks) {
      if (block.selector) use(block.selector);
      for (const phi of block.phis) for (const input of phi.args) use(input);
      for (const step of steps[block.order]) {
        const [values, place] = step instanceof Region ? [[...step.values, ...step.merges], step] : [[step]];
        for (const value of values) for (const input of inputsOf(value)) use(input, place);
      }
    }
  }

  print(): string {
    for (const block of this.blocks) {
      let label = `b${block.order}`, regions = 0;
      this.#lines.push(`${label}:`);
      for (const phi of block.phis) {
        const edges = phi.args.map((input, n) =>
          `[ ${this.#name(input)}, %${this.#lastLabels[block.predecessors[n].order]} ]`
        );
        this.#lines.push(`  ${this.#name(phi)} = phi ${phi.type} ${edges.join(", ")}`);
      }
      for (const step of this.steps[block.order]) {
        if (step instanceof Region) this.#printRegion(step, label, label = `b${block.order}.${++regions}`);
        else this.#printValue(step);
      }
      this.#lines.push(`  ${this.#terminator(block)}`);
    }
    return this.#lines.join("\n");
  }

  #printRegion(region: Region, before: string, after: string): void {
    const writes = region.values.some(({ access }) => access?.writes), body = `${after}.on`;
    if (writes) this.#fence();
    this.#lines.push(`  br i1 ${this.#name(region.guard)}, label %${body}, label %${after}`, `${body}:`);
    this.#region = region;
    for (const value of region.values) this.#printValue(value);
    this.#lines.push(`  br label %${after}`, `${after}:`);
    const rejoin = ({ id, type }: Value, fresh: Value, old: string): void => {
      this.#lines.push(`  %v${id} = phi ${type} [ ${this.#name(fresh)}, %${body} ], [ ${old}, %${before} ]`);
    };
    for (const value of region.values) if (this.#escaping.has(value)) rejoin(value, value, "undef");
    for (const merge of region.merges) rejoin(merge, merge.args[1], this.#name(merge.args[2]));
    this.#region = undefined;
    if (writes) this.#fence();
  }

  #printValue(value: Value): void {
    if (value.access?.writes) this.#fence();
    const form = value.form || this.spell(value, (other) => this.#name(other));
    const lines = form.replace(/%@|[$#]\d+/g, (token) => {
      if (token === "%@") return `%t${value.id}`;
      const input = value.args[Number(token.slice(1))];
      return token[0] === "$" ? `${input.type} ${this.#name(input)}` : this.#name(input);
    }).split("\n");
    const last = lines.pop()!;
    for (const line of lines) this.#lines.push(`  ${line}`);
    this.#lines.push(value.type === "void" ? `  ${last}` : `  ${this.#name(value)} = ${last}`);
    if (value.access?.writes) this.#fence();
  }

  #fence(): void {
    if (this.#lines[this.#lines.length - 1] !== FENCE) this.#lines.push(FENCE);
  }

  #name(value: Value): string {
    if (value.block === undefined) return value.form;
    const isInner = this.#region !== undefined && this.#regionOf.get(value) === this.#region;
    return isInner ? `%r${value.id}` : `%v${value.id}`;
  }

  #terminator({ successors, selector, cases }: Block): string {
    const labels = successors.map(({ order }) => `label %b${order}`);
    if (selector === undefined) return labels.length === 0 ? "ret void" : `br ${labels[0]}`;
    if (selector.type === "i1") return `br i1 ${this.#name(selector)}, ${labels.join(", ")}`;
    const otherwise = labels.pop()!;
    const arms = labels.map((label, n) => `${selector.type} ${cases[n].form}, ${label}`);
    return `switch ${selector.type} ${this.#name(selector)}, ${otherwise} [ ${arms.join(" ")} ]`;
  }
}
