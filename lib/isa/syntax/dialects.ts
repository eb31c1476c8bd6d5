/**
 * The dialect of each generation of processors.
 *
 * @module
 */

import { GFX12_DIALECT } from "../gfx12/dialect.ts";
import { GFX9_DIALECT } from "../gfx9/dialect.ts";
import type { Isa } from "../types.ts";
import type { Dialect } from "./dialect.ts";

export const DIALECTS: Readonly<Record<Isa["generation"], Dialect>> = { 9: GFX9_DIALECT, 12: GFX12_DIALECT };
