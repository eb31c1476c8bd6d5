/**
 * The form that an object's code and a listing's share, so that they can be compared.
 *
 * @module
 */

/** An instruction, wherever it stands. */
export interface Operation {
  /** Equal for all spellings of it. A branch's leaves out the target. */
  readonly key: string;
  readonly words: Uint32Array;
  /** Its number in the program's table. */
  readonly encoding: number;
  readonly role: number;
  readonly flow: number;
}

export const NOWHERE = -1;

/** Instructions in order. A position in the object's code is called a site, and one in the listing's a line. */
export interface Code {
  readonly operations: readonly Operation[];
  /** By position, where a branch or a long jump leads, or `NOWHERE`. */
  readonly targets: Int32Array;
}

/** Text without what an assembler ignores. It must hold no label, in which case and spaces may count. */
export function keyOf(text: string): string {
  return text.toLowerCase().replace(/\s+/g, " ").replaceAll(" ,", ",");
}

/** A call's text, as all up to its callee and then that. */
export function splitCall(text: string): [head: string, callee: string] {
  const [head] = /^[^,]*,?/.exec(text)!;
  return [head, text.slice(head.length).trim()];
}

export function keyOfCall(head: string, callee: string): string {
  return `${keyOf(head)} ${callee}`;
}
