/**
 * Makes text from a file fit to be shown, and words numbers as hotswap's own messages do.
 *
 * @module
 */

export { counted, hex, printable, printableJson, unsupportedProcessor } from "../support/text.ts";
