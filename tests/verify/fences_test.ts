import { accepts, rejects } from "./pairs.ts";

const RELEASE = "global_store_b32 v0, v1, s[0:1]\ns_wait_storecnt 0";
const flag = (scope) => `global_store_b32 v0, v1, s[2:3] scope:SCOPE_${scope}\ns_endpgm`;
const added = (...lines) => lines.map((line) => `+memory-fence ${line}`).join("\n");
const WAIT = "s_wait_storecnt 0";

Deno.test("verifyRewrite() wants a write-back of the flag's scope, waited for, on every path", () => {
  const missing = /^erratum .*memory-fence: global_store_b32 may release/;
  accepts(`${RELEASE}\n${added("global_wb scope:SCOPE_DEV", WAIT)}\n${flag("DEV")}`);
  rejects(`${RELEASE}\n${flag("DEV")}`, missing);
  rejects(`${RELEASE}\n${added("global_wb scope:SCOPE_DEV")}\n${flag("DEV")}`, missing);
  rejects(`${RELEASE}\n${added("global_wb scope:SCOPE_DEV", WAIT)}\n${flag("SYS")}`, missing);
  rejects(`${added("global_wb scope:SCOPE_DEV", WAIT)}\n${RELEASE}\n${flag("DEV")}`, missing);
  const bypassed = `s_cbranch_scc0 join\n${added("global_wb scope:SCOPE_DEV", WAIT)}\ns_nop 0\njoin:`;
  rejects(`${RELEASE}\n${bypassed}\n${flag("DEV")}`, missing);
});

Deno.test("verifyRewrite() wants an invalidate widened to the scope of the flags that are read", () => {
  const acquire = (replacement) =>
    `global_load_b32 v2, v0, s[2:3] scope:SCOPE_SYS
     s_wait_loadcnt 0
     - global_inv scope:SCOPE_SE
     ${added(replacement)}
     s_endpgm`;
  accepts(acquire("global_inv scope:SCOPE_SYS"));
  rejects(acquire("global_inv scope:SCOPE_DEV"), /may acquire from the system/);
  for (const wrong of ["global_inv", "global_wb scope:SCOPE_SYS", "s_nop 0"]) {
    rejects(acquire(wrong), /no wider invalidate|makes 0 accesses|may acquire/);
  }
});
