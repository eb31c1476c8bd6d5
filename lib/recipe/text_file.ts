/**
 * Turns a recipe, script or listing into text.
 *
 * @module
 */

import { InputError } from "../support/errors.ts";
import { printable } from "../support/text.ts";
import { placesIn } from "./document.ts";

/** What a binary file holds, and what stands for bytes that are no character. */
const NOT_TEXT = /[\0\ufffd]/;

/** UTF-8, or what a byte order mark says. Line ends become `\n`. */
export async function decodeText(bytes: Uint8Array, file: string, forbidden: RegExp = NOT_TEXT): Promise<string> {
  const reader = new FileReader();
  reader.readAsText(new Blob([bytes as BlobPart]));
  await new Promise((resolve) => reader.onload = resolve);
  const text = (reader.result as string).replace(/\r\n?/g, "\n");
  const garbled = text.search(forbidden);
  if (garbled < 0) return text;
  const cause = "this is not text in UTF-8, or in UTF-16 with a byte order mark";
  throw new InputError(`${printable(placesIn(file, text)(garbled))}: ${cause}`);
}
