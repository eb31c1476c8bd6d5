/**
 * `hazards`, which runs after every rewrite's last pass and before `hints`.
 *
 * Trigger: added code that breaks a rule of the processor's table of hazards, as its first or its second instruction, or
 * source code that does so now that something between the two is gone. For `check --fix`, any code that breaks one.
 * Rewrite: the weakest wait or the shortest gap that suffices, before the second instruction. The engine works that out.
 *
 * @module
 */

import type { NamedPass } from "./pass.ts";

export const hazards: NamedPass = {
  name: "hazards",
  summary: "adds the waits and wait states that new code needs",
  plan: () => [],
};
