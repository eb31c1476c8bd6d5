/**
 * The part of probing that every family spells alike.
 *
 * @module
 */

import type { Probing } from "../probing.ts";

export function commonProbing(waveSize: 32 | 64): Pick<Probing, "keepScc" | "setLanes" | "parkSgprs"> {
  const [move, exec] = waveSize === 32 ? ["s_mov_b32", "exec_lo"] : ["s_mov_b64", "exec"];
  return {
    keepScc: (sgpr) => ({ setup: `s_cselect_b32 s${sgpr}, 1, 0`, cleanup: `s_cmp_lg_u32 s${sgpr}, 0` }),
    setLanes(lanes, saved) {
      const mask = waveSize === 32 ? `s${saved}` : `s[${saved}:${saved + 1}]`;
      return {
        setup: [`${move} ${mask}, ${exec}`, `${move} ${exec}, ${lanes === "first" ? 1 : -1}`],
        cleanup: `${move} ${exec}, ${mask}`,
      };
    },
    parkSgprs: (sgprs, vgpr) => ({
      setup: sgprs.map((sgpr, lane) => `v_writelane_b32 v${vgpr}, s${sgpr}, ${lane}`),
      cleanup: sgprs.map((sgpr, lane) => `v_readlane_b32 s${sgpr}, v${vgpr}, ${lane}`),
    }),
  };
}
