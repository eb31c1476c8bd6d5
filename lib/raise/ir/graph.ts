/**
 * A kernel as a graph of values in SSA form, describing one lane. It is LLVM IR but for a few operations on lane masks,
 * which stay abstract so that they can be reasoned about, until the wave projection spells them out:
 *
 * | Operation   | Arguments        | Value                                                         |
 * | ----------- | ---------------- | ------------------------------------------------------------- |
 * | `launched`  |                  | the mask of the lanes that hold a work-item: EXEC at entry    |
 * | `ballot`    | condition, mask  | the lanes of the mask in which the condition holds            |
 * | `on`        | mask             | whether this lane is in the mask                              |
 * | `merge`     | on, new, old     | a VGPR after a write                                          |
 * | `under`     | mask, value      | the value, of which only the lanes in the mask will be used   |
 * | `readlane`  | value, lane      | what that lane holds                                          |
 * | `writelane` | value, lane, old | `old`, except in that lane                                    |
 *
 * A mask is an `i32` with a bit for each lane of the source wave, and is the same in all of them. Just before printing,
 * a `ballot` loses a mask that has every lane that runs.
 *
 * @module
 */

/** In LLVM's syntax. */
export type Type = string;

export const FLAT_POINTER = "ptr";
export const GLOBAL_POINTER = "ptr addrspace(1)";
export const LDS_POINTER = "ptr addrspace(3)";
export const CONSTANT_POINTER = "ptr addrspace(4)";
export const PRIVATE_POINTER = "ptr addrspace(5)";

const FLOAT_BITS: Readonly<Record<string, number>> = { half: 16, bfloat: 16, float: 32, double: 64 };

export function vectorOf(length: number, element: Type): Type {
  return length === 1 ? element : `<${length} x ${element}>`;
}

export function lengthOf(type: Type): number {
  return type[0] === "<" ? parseInt(type.slice(1)) : 1;
}

export function elementOf(type: Type): Type {
  return type[0] === "<" ? type.slice(type.lastIndexOf(" ") + 1, -1) : type;
}

export function isFloat(type: Type): boolean {
  return elementOf(type) in FLOAT_BITS;
}

/** Of a number or a vector of them. */
export function bitsOf(type: Type): number {
  const element = elementOf(type);
  return lengthOf(type) * (FLOAT_BITS[element] ?? Number(element.slice(1)));
}

/**
 * - `pure`: depends only on its arguments in the same lane.
 * - `lanes`: depends on other lanes, so the whole source wave must run it together.
 * - `read`: keeps its place among the effects, but is dropped if its result is unused.
 * - `effect`: always kept, in its place.
 */
export type Kind = "pure" | "lanes" | "read" | "effect";

/** How an operation uses memory that other lanes can see. */
export interface SharedAccess {
  readonly writes: boolean;
  /** It is atomic, or bypasses a cache: a way in which waves talk to each other. */
  readonly isCoherent: boolean;
  /** Its scope reaches beyond the workgroup. */
  readonly isDeviceWide?: boolean;
}

export interface Fence {
  readonly ordering: "acquire" | "release" | "acq_rel";
  /** LLVM's name for it; the empty name is the whole system. */
  readonly scope: string;
}

export class Value {
  /** The `on` of the lanes that run it. Undefined if all do. */
  guard: Value | undefined;
  /** An integer constant's bits, unsigned. */
  constant: bigint | undefined;
  access: SharedAccess | undefined;
  /** Set on a fence that stands for a wait, a barrier or a cache instruction of the source. */
  fence: Fence | undefined;
  /** What stands for it since it was simplified away. */
  replacement: Value | undefined;
  /** It has been the value of EXEC. */
  isExec = false;
  /** The mark of `sweep`, which a set of values would make several times slower. */
  isLive = false;

  /**
   * @param form Its text, where `$1` is argument 1 with its type, and `#1` without. Empty if the projection writes it.
   * @param block Undefined for a constant.
   * @param site The source instruction that it came from.
   */
  constructor(
    readonly id: number,
    readonly op: string,
    public type: Type,
    readonly args: Value[],
    public form: string,
    public kind: Kind,
    readonly block: Block | undefined,
    readonly site: number,
  ) {}

  isConstant(bits: number): boolean {
    return this.constant !== undefined && this.constant === BigInt.asUintN(bitsOf(this.type), BigInt(bits));
  }
}

export function resolved(value: Value): Value {
  let last = value;
  while (last.replacement !== undefined) last = last.replacement;
  if (last !== value) value.replacement = last;
  return last;
}

export class Block {
  /** A phi has one argument for each predecessor. */
  phis: Value[] = [];
  values: Value[] = [];
  readonly predecessors: Block[] = [];
  /** None: the kernel ends. Two, with an `i1` selector: if true, if false. Else one for each of `cases`. */
  readonly successors: Block[] = [];
  selector: Value | undefined;
  /** The values of a selector that is no `i1`. The last successor also takes every other value. */
  cases: readonly Value[] = [];
  /** Its position in reverse postorder, once the graph is complete. */
  order = -1;

  /** Ends the block. The successors must differ from each other. */
  leave(successors: readonly Block[], selector?: Value, cases: readonly Value[] = []): void {
    for (const successor of successors) {
      this.successors.push(successor);
      successor.predecessors.push(this);
    }
    this.selector = successors.length > 1 ? selector : undefined;
    this.cases = cases;
  }
}

/** What `next` reaches from `start`, in reverse postorder. */
export function reversePostorder(start: Block, next: (block: Block) => readonly Block[]): Block[] {
  const order: Block[] = [];
  const seen = new Set([start]);
  const stack = [{ block: start, edge: 0 }];
  while (stack.length > 0) {
    const top = stack[stack.length - 1];
    const following: Block | undefined = next(top.block)[top.edge++];
    if (following === undefined) order.push(stack.pop()!.block);
    else if (!seen.has(following)) {
      seen.add(following);
      stack.push({ block: following, edge: 0 });
    }
  }
  return order.reverse();
}

/** Everything that a value needs: its arguments and its guard. */
export function inputsOf(value: Value): readonly Value[] {
  return value.guard === undefined ? value.args : [...value.args, value.guard];
}

export function* valuesOf(blocks: readonly Block[]): Generator<Value> {
  for (const block of blocks) {
    yield* block.phis;
    yield* block.values;
  }
}

/** Points every use at what has replaced its value, and drops the values that no effect or branch needs. */
export function sweep(blocks: readonly Block[]): void {
  const pending: Value[] = [];
  const keep = (value: Value): Value => {
    const current = resolved(value);
    if (!current.isLive && current.block !== undefined) pending.push(current);
    current.isLive = true;
    return current;
  };
  for (const block of blocks) {
    block.selector &&= keep(block.selector);
    for (const value of block.values) if (value.kind === "effect") keep(value);
  }
  while (pending.length > 0) {
    const value = pending.pop()!, { args } = value;
    for (let n = 0; n < args.length; n++) args[n] = keep(args[n]);
    value.guard &&= keep(value.guard);
  }
  const survives = (value: Value): boolean => {
    const { isLive } = value;
    value.isLive = false;
    return isLive;
  };
  for (const block of blocks) {
    block.phis = block.phis.filter(survives);
    block.values = block.values.filter(survives);
  }
}
