import { hazardsAside } from "./pairs.ts";

const { accepts, rejects } = hazardsAside;

const INVERT = "s_sub_nc_u64 exec, -1, exec";
const STORE = "scratch_store_b32 off, v5, off offset:16";
const LOAD = "scratch_load_b32 v5, off, off offset:16";
const ROOM = { kernel: { scratchBytes: 16 }, changes: { scratchBytes: 20 } };

const added = (...lines) => lines.flat().map((line) => `+user ${line}`).join("\n");
const inBothHalves = (line) => [line, INVERT, line, INVERT];

Deno.test("verifyRewrite() wants both halves of a spill under inverted EXEC", () => {
  const spill = (save, restore) =>
    `${added(save, "v_writelane_b32 v5, s0, 0", restore, "s_wait_loadcnt 0")}\nv_mov_b32 v0, v5\ns_endpgm`;
  accepts(spill(inBothHalves(STORE), inBothHalves(LOAD)), ROOM);
  rejects(spill([STORE, STORE], inBothHalves(LOAD)), /^clobber .* v5/, ROOM);
  rejects(spill(inBothHalves(STORE), [LOAD, LOAD]), /^clobber .* v5/, ROOM);
  rejects(spill(inBothHalves(STORE), [LOAD, INVERT, LOAD]), /^clobber .* exec/, ROOM);
});

Deno.test("verifyRewrite() sees past a site that puts EXEC back, but not what it reads meanwhile", () => {
  const program = (between) => `
    ${added("v_writelane_b32 v5, s0, 0")}
    s_nop 0
    v_mov_b32 v5, 0
    ${between}
    s_nop 1
    v_mov_b32 v0, v5
    s_endpgm`;
  accepts(program(added(INVERT, INVERT)));
  rejects(program(added(INVERT, "v_mov_b32 v6, v5", INVERT)), /^clobber .* v5/);
  rejects(program(INVERT), /^clobber .* v5/);
});

Deno.test("verifyRewrite() takes the read of a lane for harmless only if its site parked it", () => {
  const program = (lane) => `
    ${added("v_mov_b32 v5, 0")}
    s_nop 0
    ${added("v_writelane_b32 v5, s4, 2", `v_readlane_b32 s4, v5, ${lane}`)}
    s_nop 1
    s_endpgm`;
  accepts(program(2));
  rejects(program(3), /^clobber .* v5/);
});
