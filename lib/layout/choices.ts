/**
 * What a user can choose about layout.
 *
 * @module
 */

/** The first of each list is the default. */
export const PLACEMENTS = ["auto", "relocate", "trampoline"] as const;
export const FAR_JUMPS = ["auto", "islands", "set-pc"] as const;
export const SGPR_POLICIES = ["dead-pair", "watermark-only"] as const;

export type Placement = typeof PLACEMENTS[number];
export type FarJump = typeof FAR_JUMPS[number];
export type SgprPolicy = typeof SGPR_POLICIES[number];

export interface Choices {
  readonly placement: Placement;
  readonly farJump: FarJump;
  readonly sgprPolicy: SgprPolicy;
}

export const DEFAULT_CHOICES: Choices = { placement: "auto", farJump: "auto", sgprPolicy: "dead-pair" };

/** Where two sets of choices meet at one site or function, each takes the value that assumes less. */
export function stricter(a: Choices, b: Choices): Choices {
  if (a === b) return a;
  return {
    placement: a.placement === "trampoline" || b.placement === "auto" ? a.placement : b.placement,
    farJump: a.farJump === "islands" || b.farJump === "auto" ? a.farJump : b.farJump,
    sgprPolicy: a.sgprPolicy === "watermark-only" ? a.sgprPolicy : b.sgprPolicy,
  };
}
