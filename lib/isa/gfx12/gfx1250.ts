/**
 * The gfx1250 instruction set, which has only wave32.
 *
 * @module
 */

import type { Table } from "../schema.ts";
import { TableIsa } from "../table.ts";
import type { Isa } from "../types.ts";
import table from "./tables/gfx1250.json" with { type: "json" };

let isa: Isa | undefined;

export function gfx1250(): Isa {
  return isa ??= new TableIsa(table as unknown as Table);
}
