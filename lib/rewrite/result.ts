/**
 * What a rewrite gives back. Apart from the bytes it is plain data, and becomes the report as it stands.
 *
 * @module
 */

import type { SitePlacement } from "../layout/patches.ts";
import type { Loan } from "../passes/pass.ts";
import type { Location, Refusal } from "../support/refusal.ts";
import type { RewriteCost } from "./cost.ts";

/** A site of a pass. */
export interface Finding extends Location {
  readonly pass: string;
}

export interface Warning extends Finding {
  readonly message: string;
}

export interface BorrowedRegisters {
  /** `s40`, `s[104:105]`, `vcc`, `v[256:263]`. */
  readonly registers: string;
  readonly source: Loan["source"];
  /** By the replacement, or by a far jump to or from it. */
  readonly use: "scratch" | "jump";
}

export interface SiteRecord {
  readonly kernel: string;
  /** In the source. */
  readonly address: number;
  readonly pass: string;
  readonly placement: SitePlacement;
  readonly borrowed: readonly BorrowedRegisters[];
}

export interface RewriteResult {
  /** `partial`: the user skipped a pass and so left errata, which `remaining` lists, so the output is not fit for A0 and has no A0 tag. */
  readonly status: "rewritten" | "unchanged" | "partial" | "refused";
  /** Undefined if refused. The input itself if nothing changed. */
  readonly bytes: Uint8Array | undefined;
  /** SHA-256 of the input, in hexadecimal. */
  readonly sourceHash: string;
  /** By pass, for those that changed anything. */
  readonly siteCounts: Readonly<Record<string, number>>;
  /** In address order. Empty if the caller did not ask for them. */
  readonly sites: readonly SiteRecord[];
  readonly refusals: readonly Refusal[];
  readonly remaining: readonly Finding[];
  readonly warnings: readonly Warning[];
  /** About the object as a whole, such as new code that has no debug data. */
  readonly notices: readonly string[];
  /** Of one object that changed. */
  readonly cost?: RewriteCost;
}
