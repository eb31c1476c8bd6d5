/**
 * Lets a command's recipes and scripts import the whole toolkit, and is where its worker threads start.
 *
 * @module
 */

import { registerHost } from "../../lib/toolkit/entry.ts";

registerHost({ url: import.meta.url, toolkit: () => import("../../mod.ts") });
