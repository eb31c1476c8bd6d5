/**
 * Runs the waves of one workgroup or cluster so that a source and its rewrite keep in step.
 *
 * A wave's turn ends after a fixed number of conditional branches, which a rewrite neither adds nor removes. So the two
 * runs interleave their waves alike, and a run that is cut short can still be compared where it stopped. For the same
 * reason a wave's clock counts those branches, and not its instructions.
 *
 * @module
 */

import { describeFault, type Fault } from "../../emulate/fault.ts";
import type { Memory } from "../../emulate/memory.ts";
import type { Wave } from "../../emulate/wave.ts";
import { Flow } from "../../isa/types.ts";
import { isSameBytes } from "../../support/bytes.ts";
import { counted } from "../../support/text.ts";
import type { WatchedMemory } from "./watched_memory.ts";

const BRANCHES_PER_TURN = 16;

/**
 * `paused` is between two turns, and `cut` inside one. `endless` is a proof: every wave and all memory came back to an
 * earlier state.
 */
export type Stop = Fault | "ended" | "paused" | "cut" | "deadlock" | "endless";

/** Whether an instruction is a turn's last. `isCounted` if it is a conditional branch of the source. */
type IsLast = (flow: Flow, isCounted: boolean) => boolean;

export class GroupRun {
  stop: Stop = "paused";
  turns = 0;
  instructions = 0;
  /** The address of the instruction that is running. */
  pc = 0;
  /** The waves whose turn in this round is still to come. */
  #queue: Wave[] = [];

  /** `visit` is given the address of each instruction before it runs. The `addedBranches` count as none. */
  constructor(
    readonly waves: readonly Wave[],
    private readonly memory: WatchedMemory,
    private readonly visit?: (pc: number) => void,
    private readonly addedBranches?: ReadonlySet<number>,
  ) {}

  get isUnfinished(): boolean {
    return this.stop === "paused" || this.stop === "cut";
  }

  get fault(): Fault | undefined {
    return typeof this.stop === "object" ? this.stop : undefined;
  }

  /** Takes turns while `mayGoOn`, up to `limit` instructions in all. */
  runInStep(mayGoOn: () => boolean, limit: number): void {
    this.#run(mayGoOn, limit, () => {
      let branches = 0;
      return (_, isCounted) => isCounted && ++branches === BRANCHES_PER_TURN;
    });
  }

  /** Goes on out of step for `count` more instructions, and looks for a state that recurs, by Brent's method. */
  runWatchingForHang(count: number): void {
    let rounds = 0;
    let earlier: Uint8Array[] = [];
    let isEndless = false;
    const mayGoOn = (): boolean => {
      if (this.#queue.length > 0) return true;
      isEndless = earlier.length > 0 && [...this.#state()].every((part, index) => isSameBytes(part, earlier[index]));
      if ((++rounds & rounds - 1) === 0) earlier = Array.from(this.#state(), (part) => part.slice());
      return !isEndless;
    };
    this.#run(mayGoOn, this.instructions + count, () => (flow) => flow !== Flow.Next);
    if (isEndless) this.stop = "endless";
  }

  /** The words of each workgroup's LDS. */
  lds(): Uint32Array[] {
    return Array.from(new Set(this.waves.map(({ lds }) => lds)), (lds) => wordsOf(lds, 0));
  }

  describeStop(): string {
    const { stop } = this;
    if (typeof stop === "object") return `stops with ${describeFault(stop)}`;
    if (stop === "endless") return "hangs: its state repeats";
    if (this.isUnfinished) return `has not ended after ${counted(this.instructions, "instruction")}`;
    return stop === "ended" ? "ends" : "deadlocks";
  }

  #run(mayGoOn: () => boolean, limit: number, newTurn: () => IsLast): void {
    const isReady = (wave: Wave): boolean =>
      wave.state === "running" || (wave.state === "waiting" && wave.completedBarriers.has(wave.awaitedBarrier));
    for (this.stop = "paused"; this.stop === "paused"; this.turns++) {
      if (this.#queue.length === 0 && !this.waves.some(isReady)) {
        this.stop = this.waves.every(({ state }) => state === "ended") ? "ended" : "deadlock";
        return;
      }
      if (!mayGoOn()) return;
      if (this.#queue.length === 0) this.#queue = this.waves.filter(isReady);
      this.stop = this.#takeTurn(this.#queue.shift()!, limit, newTurn());
    }
  }

  #takeTurn(wave: Wave, limit: number, isLast: IsLast): Stop {
    const start = this.instructions;
    let clock = wave.executed;
    let isCut = false;
    const fault = wave.run(Infinity, (pc) => {
      const flow = this.instructions > start ? wave.previous!.opcode.flow : Flow.Next;
      const isCounted = flow === Flow.ConditionalBranch && !this.addedBranches?.has(this.pc);
      if (isCounted) clock++;
      wave.executed = clock;
      if (isLast(flow, isCounted) || (isCut = this.instructions >= limit)) return true;
      this.instructions++;
      this.pc = pc;
      this.visit?.(pc);
      return false;
    });
    wave.executed = clock;
    return fault ?? (isCut ? "cut" : "paused");
  }

  /** All that decides what happens next, the parts that are quickest to compare first. */
  *#state(): Generator<Uint8Array> {
    const bytes = ({ buffer }: ArrayBufferView): Uint8Array => new Uint8Array(buffer);
    for (const { pc, scc, mode, state, completedBarriers, sgprs } of this.waves) {
      yield bytes(Float64Array.of(pc, scc, mode, Number(state === "running"), ...completedBarriers, ...sgprs));
    }
    for (const { vgprs } of this.waves) yield bytes(vgprs);
    const { global } = this.waves[0];
    yield bytes(Uint32Array.from(this.memory.storedCells(), ({ high, low }) => global.load(high, low, 4) ?? 0));
    yield* this.lds().map(bytes);
    for (const { size, scratch } of this.waves) {
      for (let lane = 0; lane < size; lane++) yield bytes(wordsOf(scratch, lane));
    }
  }
}

function wordsOf(memory: Memory, high: number): Uint32Array {
  const words: number[] = [];
  for (let word; (word = memory.load(high, 4 * words.length, 4)) !== undefined;) words.push(word);
  return new Uint32Array(words);
}
