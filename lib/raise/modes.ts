/**
 * Works out what MODE holds at each instruction. It is lifted as a register, so that saving and restoring it need
 * nothing special.
 *
 * @module
 */

import type { Kernel } from "../object/types.ts";
import { Unraisable } from "./failure.ts";
import type { Type, Value } from "./ir/graph.ts";
import { either, type KnownBits, knownBits } from "./ir/known_bits.ts";

export const ROUNDING = 0x0f;
export const DENORMALS = 0xf0;
export const FP16_OVERFLOW = 1 << 23;
/** The bits of MODE that change results, once banks are resolved. */
export const RESULT_BITS = ROUNDING | DENORMALS | FP16_OVERFLOW;

export function initialMode({ descriptor: { rsrc1 } }: Kernel): number {
  return rsrc1 >> 12 & (ROUNDING | DENORMALS) | (rsrc1 >> 26 & 1 ? FP16_OVERFLOW : 0);
}

export class Modes {
  /** The instructions with an `omod`, and the type that each scales. */
  readonly scalings: Map<number, Type> = new Map();
  readonly #sitesByValue = new Map<Value, number[]>();
  readonly #bySite = new Map<number, KnownBits>();

  note(site: number, mode: Value): void {
    this.#sitesByValue.get(mode)?.push(site) ?? this.#sitesByValue.set(mode, [site]);
  }

  /** To be called once the phis have their inputs. */
  solve(): void {
    const known = knownBits(this.#sitesByValue.keys());
    for (const [value, sites] of this.#sitesByValue) {
      const bits = known.get(value)!;
      for (const site of sites) {
        this.#bySite.set(site, this.#bySite.has(site) ? either(this.#bySite.get(site)!, bits) : bits);
      }
    }
    for (const [site, type] of this.scalings) {
      if (this.at(site, type === "float" ? 0x20 : 0x80) === 0) continue;
      throw new Unraisable("unsupported-floating-point-mode", "it has an omod modifier while denormals are kept", site);
    }
  }

  /** The instructions at which MODE may differ from `mode` in the bits of `mask`. */
  sitesOutside(mode: number, mask: number): number[] {
    const sites: number[] = [];
    for (const [site, { zeros, ones }] of this.#bySite) if (mask & ~(zeros & ~mode | ones & mode)) sites.push(site);
    return sites;
  }

  /** @throws {Unraisable} If the bits of `mask` are not always the same there. */
  at(site: number, mask: number): number {
    const { zeros, ones } = this.#bySite.get(site)!;
    if ((mask & ~(zeros | ones)) === 0) return ones & mask;
    throw new Unraisable("unsupported-floating-point-mode", "its result depends on a MODE that is not constant", site);
  }
}
