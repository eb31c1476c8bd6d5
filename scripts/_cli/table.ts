/**
 * Aligned columns.
 *
 * @module
 */

/** A column that holds numbers is aligned to the right. One overlong cell does not push its whole column wide. */
export function table(rows: readonly (readonly (string | number)[])[], indent: string = ""): string[] {
  const widths: number[] = [];
  const isNumeric: boolean[] = [];
  for (const row of rows) {
    row.forEach((cell, column) => {
      widths[column] = Math.max(widths[column] ?? 0, Math.min(String(cell).length, 100));
      isNumeric[column] ||= typeof cell === "number";
    });
  }
  const pad = (cell: string | number, column: number): string =>
    isNumeric[column] ? String(cell).padStart(widths[column]) : String(cell).padEnd(widths[column]);
  return rows.map((row) => (indent + row.map(pad).join("  ")).trimEnd());
}
