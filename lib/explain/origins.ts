/**
 * Where the code of a rewritten object came from, by its own provenance.
 *
 * @module
 */

import { type EncodingTable, NO_ENCODING } from "../isa/encodings.ts";
import { printInstruction } from "../isa/print.ts";
import { SpanKind } from "../object/address_map.ts";
import type { Provenance } from "../object/provenance.ts";
import { hex } from "../support/text.ts";

/** `source` is an address in the source object. */
export type Origin =
  /** The source's own instruction, where it was or somewhere else. */
  | { readonly kind: "original"; readonly source: number }
  /** What a pass made of the instruction at `source`. */
  | { readonly kind: "added"; readonly source: number; readonly pass: string }
  /** A jump, wait or filler on the way to the instruction at `source`. */
  | { readonly kind: "route"; readonly source: number }
  /** Padding that nothing should ever run. */
  | { readonly kind: "fill" };

export function originAt({ map, passes }: Provenance, address: number): Origin {
  const span = map.find(address);
  if (span < 0) return { kind: "original", source: address };
  const source = map.oldAddress(span);
  switch (map.kind(span)) {
    case SpanKind.Copy:
      return { kind: "original", source: source + address - map.newAddress(span) };
    case SpanKind.Added:
      return { kind: "added", source, pass: passes[map.pass(span)] };
    case SpanKind.Route:
      return { kind: "route", source };
    case SpanKind.Fill:
      return { kind: "fill" };
  }
}

/** A few words for a listing's margin. Undefined for an instruction that stayed where it was. */
export function describeOrigin(origin: Origin, address: number): string | undefined {
  if (origin.kind === "fill") return "fill";
  if (origin.kind === "added") return `${origin.pass}, for ${hex(origin.source)}`;
  if (origin.kind === "route") return `route to ${hex(origin.source)}`;
  return origin.source === address ? undefined : `from ${hex(origin.source)}`;
}

/** The source's instructions at the sites, which the provenance keeps. */
export class Originals {
  readonly #words: Uint32Array;
  readonly #positions = new Map<number, number>();

  constructor(readonly table: EncodingTable, { originals = new Uint32Array() }: Provenance) {
    const words = this.#words = originals;
    for (let at = 1; at < words.length;) {
      const encoding = table.find(words, at, words.length);
      if (encoding === NO_ENCODING) break;
      this.#positions.set(words[at - 1], at);
      at += table.lengths[encoding] + 1;
    }
  }

  /** Of the instruction from a source address. */
  encodingAt(source: number): number | undefined {
    const at = this.#positions.get(source);
    return at === undefined ? undefined : this.table.find(this.#words, at, this.#words.length);
  }

  text(source: number, bankMode: number): string | undefined {
    const at = this.#positions.get(source);
    return at === undefined
      ? undefined
      : printInstruction(this.table.isa, this.#words, at, { bankMode: bankMode & 0xff });
  }
}
