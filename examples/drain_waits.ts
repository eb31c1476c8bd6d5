// Makes every memory instruction finish before the next one starts. If a wrong result then goes away, suspect a missing
// wait, and narrow the rule to find it: hotswap rewrite --recipe examples/drain_waits.ts IN -o OUT
import { defineRecipe, eachSite } from "hotswap";

const MEMORY = ["SMEM", "DS", "VFLAT", "VGLOBAL", "VSCRATCH", "VBUFFER", "VIMAGE"];

export default defineRecipe({
  version: 1,
  extends: "gfx1250-b0-to-a0",
  define: {
    "drain-waits": {
      summary: "waits for everything after each memory instruction",
      matches: ({ format }) => MEMORY.includes(format),
      plan: eachSite((site) =>
        site.next?.name === "s_wait_idle" ? undefined : { kind: "edit", site, after: "s_wait_idle" }
      ),
    },
  },
  rules: [{ kernels: "*", passes: "drain-waits" }],
});
