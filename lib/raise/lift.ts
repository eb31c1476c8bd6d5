/**
 * Turns a kernel's control flow into one function. A call jumps into a copy of the callee, whose return picks its way
 * back by the return address, so registers and the stack stay just as the source keeps them and recursion needs nothing
 * special. A call through a pointer compares it with each function whose address is taken.
 *
 * @module
 */

import { bankModes } from "../analysis/banks.ts";
import { BlockFlag, NO_BLOCK } from "../analysis/graph.ts";
import type { Program } from "../analysis/program.ts";
import type { Stop } from "../analysis/reach.ts";
import { SCC, VCC_LO } from "../isa/registers.ts";
import { Flow } from "../isa/types.ts";
import { type Barriers, DirectBarriers, Rendezvous } from "./barriers.ts";
import { codeAddress, returnAddress } from "./code_pointers.ts";
import type { RaiseContext } from "./context.ts";
import { seedRegisters } from "./entry.ts";
import { NO_SITE, type RaiseReason, Unraisable } from "./failure.ts";
import { handlerFor } from "./handlers/mod.ts";
import { Block, reversePostorder, type Value } from "./ir/graph.ts";
import { Operation } from "./operands.ts";
import { MODE, RETURN_ADDRESS } from "./registers.ts";
import { MAY_BE_TAIL_CALL, type Return, type Returns } from "./returns.ts";

/** Callees are copied for each call until the copies have this many instructions; then calls share a copy. */
const COPY_BUDGET = 10_000;
/** What a copy costs beyond its instructions: its blocks and phis. */
const COPY_OVERHEAD = 50;

const STOPS: Readonly<Record<Stop["cause"], readonly [RaiseReason, string]>> = {
  "undecodable": ["undecodable-instruction", "execution reaches a word that is no instruction"],
  "runs-off-section": ["unterminated-kernel-extent", "execution runs off the end of the code"],
  "target-outside-code": ["kernel-boundary-violation", "it goes outside the code, or where a register says"],
  "overlaps-instruction": ["kernel-boundary-violation", "execution reaches the middle of an instruction"],
  "pointed-into": ["kernel-boundary-violation", "a relocation points into the middle of an instruction"],
  "forks": ["kernel-boundary-violation", "a stack of branches leads to code that is not known"],
};

interface Call {
  /** Stands for the return address. */
  readonly token: Value;
  readonly caller: Frame;
  readonly continuation: number;
  readonly site: number;
}

/** One copy of a function, or the kernel itself. */
class Frame {
  readonly blocks = new Map<number, Block>();
  readonly calls: Call[] = [];
  /** Where its returns meet; undefined until one is found. */
  exit: Block | undefined;
  returnSite = NO_SITE;

  /** @param link The first of the SGPRs that hold the return address. */
  constructor(readonly start: number, readonly link?: number, readonly parent?: Frame) {}
}

export interface Lifted {
  /** In reverse postorder. */
  readonly blocks: Block[];
  readonly exit: Block;
  readonly returns: Returns;
}

/**
 * The instructions for which a half of a wave64 lets the other run: at the end of their block, and between two writes,
 * as the second may undo the first.
 */
export interface Turns {
  readonly reads: ReadonlySet<number>;
  readonly writes: ReadonlySet<number>;
}

/** With `turns`, the halves of a wave64 may also reach barriers by different paths. */
export function lift(context: RaiseContext, turns: Turns | undefined): Lifted {
  return new Lifter(context, turns).lift();
}

class Lifter {
  readonly #program: Program;
  readonly #exit = new Block();
  readonly #barriers: Barriers;
  readonly #pending: [Frame, number][] = [];
  readonly #functions: Frame[] = [];
  readonly #shared = new Map<string, Frame>();
  #copied = 0;
  #callCount = 0;

  constructor(readonly context: RaiseContext, readonly turns: Turns | undefined) {
    this.#program = context.source.program;
    this.#barriers = turns
      ? new Rendezvous(context, this.#exit, turns.writes.size > 0)
      : new DirectBarriers(context, this.#exit);
  }

  lift(): Lifted {
    const { context } = this, { b } = context, { graph, space } = this.#program;
    seedRegisters(context);
    const word = space.wordAt(context.kernel.entry), start = graph.blockStartingAt(word);
    if (start === NO_BLOCK) this.#refuseStop(word);

    // The way straight out is for half of a wave64 that holds no source wave. It gets a condition later, if need be.
    const body = new Block();
    context.entry.leave([this.#exit, body], b.i1(false));
    b.block = body;
    this.#barriers.start(this.#blockOf(new Frame(start), start));
    for (let next = 0; next < this.#pending.length; next++) this.#liftBlock(...this.#pending[next]);
    const shared = this.#functions.filter(({ calls }) => calls.length > 1);
    const returns = {
      all: this.#functions.flatMap((frame) => this.#returnFrom(frame) ?? []),
      sharedEntries: new Set(shared.map(({ blocks, start }) => blocks.get(start)!)),
    };
    this.#barriers.finish();
    context.registers.seal();

    const blocks = reversePostorder(context.entry, (block) => block.successors.toReversed());
    blocks.forEach((block, order) => block.order = order);
    return { blocks, exit: this.#exit, returns };
  }

  #blockOf(frame: Frame, source: number): Block {
    let block = frame.blocks.get(source);
    if (block === undefined) {
      frame.blocks.set(source, block = new Block());
      this.#pending.push([frame, source]);
    }
    return block;
  }

  #liftBlock(frame: Frame, source: number): void {
    const { context } = this, { b } = context, { blockStarts, graph, isa, ids, at } = this.#program;
    b.block = frame.blocks.get(source)!;
    const last = blockStarts[source + 1] - 1;

    let hasRead = false, hasWritten = false;
    for (let index = blockStarts[source]; index <= last; index++) {
      b.site = index;
      if (this.turns?.reads.has(index)) hasRead = true;
      if (this.turns?.writes.has(index)) {
        if (hasWritten) this.#barriers.giveTurn();
        hasWritten = true;
      }
      if (context.source.stops.has(at[index])) this.#refuseStop(at[index]);
      if (context.source.decoded.linkAnchors.includes(at[index])) {
        context.refuse("kernel-boundary-violation", "it reaches memory by an offset from a return address");
      }
      const flow = isa.flow[ids[index]];
      if (flow === Flow.Next || flow === Flow.Trap || flow === Flow.Leave) this.#liftInstruction(index);
    }
    if (hasRead || hasWritten) this.#barriers.giveTurn();

    const next = (): Block => this.#following(frame, graph.next[source], last);
    const taken = (): Block => this.#following(frame, graph.taken[source], last);
    switch (isa.flow[ids[last]]) {
      case Flow.Branch:
      case Flow.RelativeJump:
        return b.block.leave([taken()]);
      case Flow.ConditionalBranch:
        return b.block.leave([...new Set([taken(), next()])], this.#condition(isa.name(ids[last])));
      case Flow.Call:
      case Flow.IndirectCall:
        return this.#call(frame, source, last);
      case Flow.IndirectJump:
        return graph.taken[source] === NO_BLOCK ? this.#return(frame, source, last) : b.block.leave([taken()]);
      case Flow.End:
        if (isa.name(ids[last]) !== "s_endpgm") context.refuse("unsupported-opcode", "it belongs in a trap handler");
        return this.#barriers.end();
      case Flow.Trap:
        return this.#barriers.end();
      case Flow.Fault:
        // Compilers emit nothing for a place that cannot be reached, not even in a kernel that has no other.
        return this.#trap();
      default:
        return b.block.leave([next()]);
    }
  }

  #trap(): void {
    this.context.b.call("trap", "void", [], "effect");
    this.#barriers.end();
  }

  #operation(index: number, component?: "X" | "Y"): Operation {
    const program = this.#program, opcode = program.isa.opcode(program.ids[index]);
    const bankMode = bankModes(program)[index];
    return new Operation(this.context, opcode, program.space.words, program.at[index], bankMode, component);
  }

  #liftInstruction(index: number): void {
    const { context } = this, { name, components } = this.#program.isa.opcode(this.#program.ids[index]);
    const run = (operation: string, component?: "X" | "Y"): void => {
      const handler = handlerFor(operation) ?? context.refuse("unsupported-opcode", `${operation} cannot be raised`);
      this.#operation(index, component).run(handler);
    };
    context.modes.note(index, context.registers.read(MODE));
    if (components) components.forEach((half, n) => run(half.replace("_dual", ""), n === 0 ? "X" : "Y"));
    else run(name);
    context.commit();
    if (context.waitsForWorkgroup) this.#barriers.wait();
    context.waitsForWorkgroup = false;
  }

  #following(frame: Frame, source: number, last: number): Block {
    const { at } = this.#program;
    return source === NO_BLOCK
      ? this.#refuseStop(at[last] + this.#program.wordCount(last))
      : this.#blockOf(frame, source);
  }

  #refuseStop(word: number): never {
    const [reason, detail] = STOPS[this.context.source.stops.get(word)?.cause ?? "undecodable"];
    return this.context.refuse(reason, detail);
  }

  #condition(name: string): Value {
    const { b, registers, exec } = this.context;
    if (name.includes("_scc")) return name.endsWith("1") ? registers.read(SCC) : b.not(registers.read(SCC));
    const isEmpty = b.compare("eq", name.includes("_vcc") ? registers.read(VCC_LO) : exec, 0);
    return name.endsWith("nz") ? b.not(isEmpty) : isEmpty;
  }

  #call(caller: Frame, source: number, site: number): void {
    const { context } = this, { b } = context, program = this.#program;
    const operation = this.#operation(site), link = operation.code(operation.destination);
    const known = context.source.calleeOf(source);
    const pointer = known === undefined ? operation.source(0, "i64") : undefined;
    const address = program.addressOf(site) + 4 * program.wordCount(site);
    const token = returnAddress(b, address, ++this.#callCount);
    operation.write(token);
    context.commit();

    const call = { token, caller, continuation: program.graph.next[source], site };
    const enter = (start: number): Block => {
      const callee = (pointer && this.#shared.get(`${start} ${link}`)) ?? this.#frameFor(start, link, caller);
      callee.calls.push(call);
      if (callee.exit) this.#continuationOf(call);
      return this.#blockOf(callee, start);
    };
    if (pointer === undefined) return b.block.leave([enter(known!)]);
    this.#dispatch(pointer, "the function that it calls is not known", enter);
    this.#trap();
  }

  /** Goes to the function that a pointer names. The builder is left in the block for any other value. */
  #dispatch(pointer: Value, refusal: string, enter: (start: number) => Block): void {
    const { context } = this, { b, source, kernel } = context, program = this.#program;
    const { pointees } = source.reachOf(kernel), doubt = source.doubtAboutPointers;
    if (doubt) context.refuse("indirect-control-flow", `${refusal}: ${doubt}`);
    if (pointees.length === 0) context.refuse("indirect-control-flow", refusal);
    const cases = pointees.map((start) => b.number("i64", program.addressOf(program.blockStarts[start])));
    const address = b.sub(pointer, codeAddress(b, 0));
    const otherwise = new Block();
    b.block.leave([...pointees.map(enter), otherwise], address, cases);
    b.block = otherwise;
  }

  #frameFor(start: number, link: number, caller: Frame): Frame {
    const key = `${start} ${link}`, shared = this.#shared.get(key);
    if (shared) {
      if (this.#copied > COPY_BUDGET) return shared;
      for (let frame: Frame | undefined = caller; frame; frame = frame.parent) {
        if (frame.start === start && frame.link === link) return frame;
      }
    }
    if (shared) this.#copied += COPY_OVERHEAD + this.#sizeOf(start);
    const frame = new Frame(start, link, caller);
    this.#functions.push(frame);
    this.#shared.set(key, frame);
    return frame;
  }

  #sizeOf(start: number): number {
    const { blockStarts } = this.#program, { blocks } = this.#program.functionOf(start);
    return blocks.reduce((size, block) => size + blockStarts[block + 1] - blockStarts[block], 0);
  }

  #continuationOf({ caller, continuation, site }: Call): Block {
    if (continuation === NO_BLOCK) throw new Unraisable(...STOPS["runs-off-section"], site);
    return this.#blockOf(caller, continuation);
  }

  #return(frame: Frame, source: number, site: number): void {
    const { context } = this, { graph, at } = this.#program;
    // The arm of a long branch that constants rule out.
    if (!(graph.flags[source] & BlockFlag.Returns)) return this.#barriers.end();
    // A tail call's function returns to this frame's caller, so it joins the frame.
    const tailCallee = context.source.calleeOf(source);
    if (tailCallee !== undefined) return context.b.block.leave([this.#blockOf(frame, tailCallee)]);
    const operation = this.#operation(site), pointer = operation.source(0, "i64");
    const mayBeOther = context.source.addressedJumps.has(at[site]) ||
      context.source.decoded.computedTarget !== undefined;
    const words = context.b.split(pointer);
    if (operation.code(operation.sources[0]) !== frame.link || mayBeOther) {
      this.#dispatch(pointer, "it is no return, and its target is not known", (start) => this.#blockOf(frame, start));
      if (frame.link === undefined) return this.#trap();
      words[0] = context.b.emit(MAY_BE_TAIL_CALL, "i32", [words[0]], "or $0, 0");
    }
    words.forEach((word, n) => context.registers.write(RETURN_ADDRESS + n, word));
    frame.returnSite = site;
    if (frame.exit === undefined) { for (const call of frame.calls) this.#continuationOf(call); }
    context.b.block.leave([frame.exit ??= new Block()]);
  }

  /** A return address that went through memory cannot be followed, so one that no call made traps. */
  #returnFrom({ exit, calls, returnSite: site }: Frame): Return | undefined {
    if (exit === undefined) return undefined;
    const { b, registers } = this.context;
    b.block = exit;
    const word = registers.read(RETURN_ADDRESS), address = b.pair(word, registers.read(RETURN_ADDRESS + 1));
    const isStray = calls.map(({ token }) => b.compare("ne", address, token)).reduce((all, each) => b.and(all, each));
    b.call("trap", "void", [], "effect").guard = isStray;
    exit.leave(calls.map((call) => this.#continuationOf(call)), address, calls.map(({ token }) => token));
    return { word, expected: calls.map(({ token }) => b.split(token)[0]), site };
  }
}
