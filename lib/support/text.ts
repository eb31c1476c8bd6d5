/**
 * Formatting shared by every message.
 *
 * @module
 */

/** `0x1c00`, or `-0x8`. */
export function hex(value: number | bigint): string {
  return value < 0 ? `-0x${(-value).toString(16)}` : `0x${value.toString(16)}`;
}

/** Escapes control and direction characters, so that a name from a file cannot drive a terminal or break a line. */
export function printable(text: string): string {
  return text.replace(/[\p{Cc}\p{Bidi_Control}\u2028\u2029]/gu, (character) => {
    const code = character.charCodeAt(0);
    return code < 0x100 ? `\\x${code.toString(16).padStart(2, "0")}` : `\\u${code.toString(16).padStart(4, "0")}`;
  });
}

/** The same for a line of JSON, which keeps its value. `JSON.stringify` escapes only the lowest control characters. */
export function printableJson(json: string): string {
  return json.replace(
    /[\x7f-\x9f\p{Bidi_Control}\u2028\u2029]/gu,
    (character) => `\\u${character.charCodeAt(0).toString(16).padStart(4, "0")}`,
  );
}

/** `1 site`, `2 sites`. */
export function counted(count: number, noun: string, plural: string = `${noun}s`): string {
  return `${count} ${count === 1 ? noun : plural}`;
}

/** Counts insertions, deletions, substitutions and swaps of neighbours. */
export function editDistance(a: string, b: string): number {
  const rows = [Array.from({ length: b.length + 1 }, (_, j) => j)];
  for (let i = 1; i <= a.length; i++) {
    const row = rows[i] = [i];
    for (let j = 1; j <= b.length; j++) {
      row[j] = Math.min(rows[i - 1][j] + 1, row[j - 1] + 1, rows[i - 1][j - 1] + Number(a[i - 1] !== b[j - 1]));
      if (i > 1 && j > 1 && a[i - 1] === b[j - 2] && a[i - 2] === b[j - 1]) {
        row[j] = Math.min(row[j], rows[i - 2][j - 2] + 1);
      }
    }
  }
  return rows[a.length][b.length];
}

/** `no such file or directory`, without the runtime's number, call and path. */
export function systemReason(error: unknown): string {
  const reason = (error instanceof Error ? error.message : String(error)).replace(/ \(os error \d+\).*/s, "");
  return printable(reason.charAt(0).toLowerCase() + reason.slice(1));
}

/** What every command says of a processor that it does not support. */
export function unsupportedProcessor(name: string, supported: readonly string[], tool: string = "hotswap"): string {
  return `unsupported processor "${printable(name.slice(0, 100))}"; ${tool} works on ${supported.join(", ")}`;
}

/** The first few, and a count of the rest. Fit for a terminal. */
export function listOf(names: readonly string[], most: number = 8): string {
  const rest = names.length > most ? ` and ${names.length - most} more` : "";
  return printable(names.slice(0, most).join(", ")) + rest;
}
