import { accepts, rejects } from "./pairs.ts";

const RELEASE = "s_sendmsg sendmsg(MSG_DEALLOC_VGPRS)";
const INTERRUPT = "s_sendmsg sendmsg(MSG_INTERRUPT)";

const added = (code) => code.replace(/^/gm, "+user ");
const USE = `${added("ds_store_b32 v7, v7")}\ns_sleep 1`;

for (
  const [processor, call, back] of [
    ["gfx1250", "s_call_i64 s[30:31], f", "s_set_pc_i64 s[30:31]"],
    ["gfx1201", "s_call_b64 s[30:31], f", "s_setpc_b64 s[30:31]"],
  ]
) {
  const options = { processor, declares: ["memory"] };

  Deno.test(`${processor}: a use of released VGPRs is found if a pass added either end`, () => {
    for (
      const listing of [
        `${RELEASE}\n${USE}\ns_endpgm`,
        `${RELEASE}\ns_branch on\ns_endpgm\non:\n${USE}\ns_endpgm`,
        `again:\n${USE}\n${RELEASE}\ns_cbranch_scc0 again\ns_endpgm`,
        `${RELEASE}\n${call}\ns_endpgm\n.function f\ns_wait_idle\n${USE}\n${back}`,
        `${call}\n${USE}\ns_endpgm\n.function f\ns_wait_idle\n${RELEASE}\n${back}`,
        `${added(`s_nop 0\n${RELEASE}`)}\ns_sleep 1\nds_store_b32 v1, v1\ns_endpgm`,
      ]
    ) {
      rejects(listing, /^released-vgprs.*ds_store_b32 at \w+ uses a VGPR after/, options);
      accepts(listing.replace(RELEASE, INTERRUPT), options);
    }
    accepts(`${USE}\n${RELEASE}\ns_endpgm`, options);
    accepts(`${RELEASE}\nds_store_b32 v1, v1\ns_endpgm`, options);
  });
}

Deno.test("gfx1201 needs the nop before a release, and gfx1250 does not", () => {
  for (
    const listing of [
      `s_nop 0\n${added("s_sleep 1")}\n${RELEASE}\ns_endpgm`,
      `- s_nop 0\n${added("s_sleep 1")}\n${RELEASE}\ns_endpgm`,
      `s_nop 0\n> s_branch on\non:\n${RELEASE}\ns_endpgm`,
      `${added(RELEASE)}\ns_endpgm`,
    ]
  ) {
    rejects(listing, /^hazard.*release-nop/, { processor: "gfx1201" });
    accepts(listing);
  }
  // The source has no nop, though its literal has the bits of one.
  accepts(`s_mov_b32 s0, lit(0xbf800000)\n> s_branch on\non:\n${RELEASE}\ns_endpgm`, { processor: "gfx1201" });
});
