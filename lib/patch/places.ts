/**
 * Places in a listing, and the two ways to object to one.
 *
 * @module
 */

import { InputError } from "../support/errors.ts";
import type { RefusalCode } from "../support/refusal.ts";
import { printable } from "../support/text.ts";

export interface ListingPlace {
  /** What messages call the listing. */
  readonly file: string;
  /** Both count from 1. */
  readonly line: number;
  readonly column: number;
}

/** Without whatever else the value has. */
export function placeOf({ file, line, column }: ListingPlace): ListingPlace {
  return { file, line, column };
}

/** The text is no listing of the object. */
export function fail({ file, line, column }: ListingPlace, reason: string): never {
  throw new InputError(printable(`${file}:${line}:${column}: ${reason}`));
}

/** A listing that can be read, but not applied. */
export interface Complaint {
  readonly code: RefusalCode;
  /** The listing's instruction at or after the trouble, and the object's. Both count from 0 within what is listed. */
  readonly line: number;
  readonly site: number;
  readonly reason: string;
  readonly advice: string;
}

const LONGEST_QUOTE = 80;

/** A piece of the listing, for a message. */
export function excerpt(text: string): string {
  return text.length > LONGEST_QUOTE ? `${text.slice(0, LONGEST_QUOTE)}...` : text;
}
