/**
 * Tells from an opcode alone that it never marks a track, which saves asking the table about each of its encodings.
 *
 * @module
 */

import type { Subject, Track } from "../../isa/rules/types.ts";
import type { Isa, Opcode } from "../../isa/types.ts";
import { cached } from "../../support/cached.ts";

/** Any instruction with an opcode. What a table says of it holds for all of them, unless it has asked about the bits. */
class AnyInstruction implements Subject {
  readonly name: string;
  readonly role: number;
  wasAsked = false;

  constructor(readonly opcode: Opcode) {
    this.name = opcode.name;
    this.role = opcode.role;
  }

  is(traits: number): boolean {
    return (this.opcode.traits & traits) !== 0;
  }

  field(): number {
    return this.ask();
  }

  literal(): number {
    return this.ask();
  }

  ask(): number {
    this.wasAsked = true;
    return 0;
  }
}

const Answer = { Unknown: 0, Never: 1, Maybe: 2 } as const;

export class Markers {
  /** By opcode id. */
  readonly #answers: Uint8Array;

  constructor(private readonly isa: Isa, private readonly track: Track) {
    this.#answers = new Uint8Array(isa.opcodeCount);
  }

  /** False only if no instruction with this opcode marks the track. */
  mayInclude(id: number): boolean {
    if (this.#answers[id] === Answer.Unknown) {
      const subject = new AnyInstruction(this.isa.opcode(id));
      this.#answers[id] = this.track.marks(subject) || subject.wasAsked ? Answer.Maybe : Answer.Never;
    }
    return this.#answers[id] === Answer.Maybe;
  }
}

export const markersIn: (isa: Isa) => (track: Track) => Markers = cached((isa: Isa) =>
  cached((track: Track) => new Markers(isa, track))
);
