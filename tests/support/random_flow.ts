/**
 * Seeded random kernels with edits that branch: local skips and loops, and branches that are added, flipped, retargeted
 * and removed. Beside each comes the same edited text as an assembler makes it, which shares nothing with the rewrite.
 *
 * Every new way leads forwards and into no loop, or goes back a counted number of times, so each kernel ends.
 *
 * @module
 */

import { Random } from "../../lib/support/random.ts";
import { editedText, programWithEdits } from "./edits.ts";
import { buildProgram } from "./program.ts";

const MAX_DEPTH = 2;
/** s[0:1] is the output, s2 and v4 are hashes, s3 to s5 count loops, and s6 counts the trips round new ones. */
const FIRST_FREE = 8;
const BUSY = [8, 9, 10, 11, 28, 29];

const DIALECTS = {
  gfx12: {
    add: "s_add_co_u32",
    sub: "s_sub_co_u32",
    vadd: "v_add_nc_u32",
    load: "ds_load_b32",
    loadTwo: "ds_load_2addr_b32",
    store: "ds_store_b64",
    scalarLoad: "s_load_b64",
    output: "global_store_b64",
    waitLds: "s_wait_dscnt 0",
    waitScalar: "s_wait_kmcnt 0",
    settle: "s_wait_alu depctr_va_sdst(0)",
  },
  gfx9: {
    add: "s_add_u32",
    sub: "s_sub_u32",
    vadd: "v_add_u32",
    load: "ds_read_b32",
    loadTwo: "ds_read2_b32",
    store: "ds_write_b64",
    scalarLoad: "s_load_dwordx2",
    output: "global_store_dwordx2",
    waitLds: "s_waitcnt lgkmcnt(0)",
    waitScalar: "s_waitcnt lgkmcnt(0)",
    settle: "s_nop 4",
  },
};

export function randomFlowText(seed, { processor, waveSize }) {
  const random = Random.of(seed, waveSize, Number(processor.slice(3)));
  const [below, pick] = [(limit) => random.below(limit), (list) => random.pick(list)];
  const isCdna = processor.startsWith("gfx9");
  const op = DIALECTS[isCdna ? "gfx9" : "gfx12"];
  const [changesFlow, isCrowded, hasFullVgprs] = [below(4) > 0, below(3) === 0, below(2) === 0];
  const sgprs = isCrowded ? isCdna ? 102 : 106 : 40;
  // A workgroup of 1,024 allows no more, so a loan is dead, parked or spilled.
  const vgprs = hasFullVgprs ? 128 * (processor === "gfx1201" && waveSize === 32 ? 1.5 : 1) : 8;
  const range = (prefix, first, end) => Array.from({ length: end - first }, (_, n) => `${prefix}${first + n}`);
  const [scalars, vectors] = [range("s", FIRST_FREE, sgprs), range("v", 5, vgprs)];
  let labels = 0;
  const label = () => `l${labels++}`;
  const [sgpr, vgpr] = [() => `s${pick(BUSY)}`, () => `v${5 + below(3)}`];
  const hash = (register) => `${op.add} s2, s2, ${register}\ns_mul_i32 s2, s2, 5`;
  const hashVector = (register) => `v_lshl_add_u32 v4, v4, 2, ${register}`;
  const test = () => `s_bitcmp1_b32 s2, ${below(20)}`;
  const ifScc = () => `s_cbranch_scc${below(2)}`;
  const marked = (mark, code) => code.split("\n").map((line) => `${mark} ${line.trim()}`).join("\n");
  const [before, instead, after] = ["<", "=", ">"].map((mark) => (code) => marked(mark, code));

  /** One instruction that does not read SCC, and may be skipped or repeated. */
  const single = () =>
    pick([
      () => "s_mul_i32 s2, s2, 7",
      () => `s_mov_b32 ${sgpr()}, s2`,
      () => `${op.vadd} ${vgpr()}, s2, v0`,
      () => hashVector(vgpr()),
      () => `v_mul_lo_u32 v4, v4, 3`,
    ])();
  const plain = () =>
    pick([
      single,
      () => hash(sgpr()),
      () => `s_mov_b64 s[${pick(["8:9", "10:11", "28:29"])}], ${below(60)}`,
      () => `${op.loadTwo} v[2:3], v1 offset1:1\n${op.waitLds}\n${hashVector("v3")}`,
    ])();
  const junk = () => pick(["v_mov_b32 $v, s2", "s_mov_b32 $s, s2", "s_nop 1", "s_nop 0\ns_nop 0"]);
  const counted = (
    body,
    top = label(),
  ) => [`s_mov_b32 $s, ${below(3)}\n${top}:\n${body}`, `${op.sub} $s, $s, 1\ns_cbranch_scc0 ${top}`];

  const local = [
    (skip = label()) => `${before(`${test()}\n${ifScc()} ${skip}\n${junk()}\n${skip}:`)}\n${single()}`,
    (skip = label()) => `${single()}\n${after(`${test()}\n${ifScc()} ${skip}\n${junk()}\n${skip}:`)}`,
    (skip = label()) => `${before(`${test()}\n${ifScc()} ${skip}`)}\n${single()}\n${after(`${skip}:`)}`,
    ([head, tail] = counted(junk().replace("$s, s2", "$s, $s"))) => `${before(`${head}\n${tail}`)}\n${single()}`,
    ([head, tail] = counted("s_nop 0")) => `${before(head)}\n${single()}\n${after(tail)}`,
    (other = label(), end = label()) =>
      `${op.vadd} v4, 0x12345, v4\n${
        instead(`${test()}\n${ifScc()} ${other}\nv_mov_b32 $v, 3\ns_branch ${end}\n${other}:\nv_mov_b32 $v, s2\n${end}:
          ${op.vadd} v4, $v, v4`)
      }`,
    // An erratum's replacement, a load that a later wait counts on, and a wait itself.
    ([head, tail] = counted("s_nop 0"), skip = label()) =>
      `${before(`${test()}\n${ifScc()} ${skip}\n${head}`)}\n${op.loadTwo} v[2:3], v1 offset1:1
        ${after(`${tail}\n${skip}:`)}\n${op.waitLds}\n${hashVector("v2")}`,
    (skip = label()) =>
      `${op.load} v2, v1\n${before(`${test()}\n${ifScc()} ${skip}`)}\n${op.waitLds}\n${after(`${skip}:`)}\n${
        hashVector("v2")
      }`,
  ];
  /** Each is given a label further on. */
  const leaving = [
    (to) => `${before(`${test()}\n${ifScc()} ${to}`)}\n${single()}`,
    (to) => `${single()}\n${after(`${junk()}\n${test()}\n${ifScc()} ${to}\n${junk()}`)}`,
    (to) => `${test()}\ns_nop 0\n${instead(`${ifScc()} ${to}`)}`,
    (to) => `${before(`s_branch ${to}`)}\n${single()}`,
    (to, own = label()) =>
      `${test()}\n${ifScc()} ${own}\n${instead(`${ifScc()} ${pick([to, own])}`)}\n${plain()}\n${own}:`,
    (to, own = label()) => `${test()}\n${ifScc()} ${own}\n${after(`${test()}\n${ifScc()} ${to}`)}\n${plain()}\n${own}:`,
    (_, own = label()) => `${test()}\n${ifScc()} ${own}\n=\n${plain()}\n${own}:`,
    (to, other = label(), end = label()) =>
      `${test()}\n${ifScc()} ${other}\n${plain()}\ns_branch ${end}\n${
        pick(["=", instead(`s_branch ${to}`), instead(`${ifScc()} ${end}`)])
      }
        ${other}:\n${plain()}\n${end}:`,
    // A way past the wait states between a lane's read and the use of its result.
    (_, past = label()) =>
      `${test()}\ns_nop 1\nv_readfirstlane_b32 s7, v0\n${after(`${ifScc()} ${past}`)}\n${op.settle}
        ${past}:\nv_readlane_b32 s7, v1, s7\n${op.settle}\n${hash("s7")}`,
    // A way past a wait, and a way back.
    (_, past = label()) =>
      `${op.load} v2, v1\n${before(`${test()}\n${ifScc()} ${past}`)}\ns_nop 0\n${op.waitLds}\n${past}:\n${
        hashVector("v2")
      }`,
    (_, top = label()) =>
      `s_mov_b32 s6, 2\n${top}:\n${plain()}\n${op.sub} s6, s6, 1\n${after(`s_cbranch_scc0 ${top}`)}`,
    // An end that is added, and one that is removed.
    (_, on = label()) =>
      `${before(`s_cmp_lg_u32 s2, 1\ns_cbranch_scc1 ${on}\n${junk()}\ns_endpgm\n${on}:`)}\n${single()}`,
    (_, on = label()) =>
      `s_cmp_lg_u32 s2, 1\ns_cbranch_scc0 ${on}\n${op.output} v1, v[2:3], s[0:1]\ns_endpgm\n=\n${on}:`,
    ...processor !== "gfx1250" ? [] : [
      // The two ends are in different banks.
      (to) => `s_set_vgpr_msb 0x10\n${before(`${test()}\n${ifScc()} ${to}`)}\ns_nop 0\ns_set_vgpr_msb 0x1000`,
    ],
  ];
  const nested = [
    (depth, end = label()) => `${test()}\n${ifScc()} ${end}\n${sequence(depth + 1)}\n${end}:`,
    (depth, top = label()) =>
      `s_mov_b32 s${3 + depth}, ${below(3)}\n${top}:\n${sequence(depth + 1)}
        ${op.sub} s${3 + depth}, s${3 + depth}, 1\ns_cbranch_scc0 ${top}`,
  ];
  function sequence(depth) {
    const places = Array.from({ length: 3 + below(5) }, label);
    return places.map((place, n) => {
      const roll = below(10);
      const to = places[n + below(places.length - n)];
      const code = roll < 3
        ? plain()
        : roll < 4 && depth < MAX_DEPTH
        ? pick(nested)(depth)
        : roll < 7 && changesFlow
        ? pick(leaving)(to)
        : pick(local)();
      return `${code}\n${place}:`;
    }).join("\n");
  }

  const unread = BUSY.filter(() => below(3) === 0).map((n) => `s${n}`).concat(below(2) === 0 ? ["v6"] : []);
  const read = (registers) => registers.filter((register) => !unread.includes(register));
  const text = `
    ${op.scalarLoad} s[0:1], s[0:1], 0
    ${op.waitScalar}
    v_lshlrev_b32 v1, 3, v0
    ${["v2", "v3", "v4", ...vectors].map((register, n) => `${op.vadd} ${register}, ${7 + 11 * n}, v0`).join("\n")}
    ${op.store} v1, v[2:3]
    ${op.waitLds}
    ${range("s", 2, sgprs).map((register, n) => `s_movk_i32 ${register}, ${1000 + 37 * n + seed % 1000}`).join("\n")}
    ${sequence(0)}
    ${sequence(0)}
    ${read(scalars).map(hash).join("\n")}
    ${read(["v2", "v3", ...vectors]).map(hashVector).join("\n")}
    v_mov_b32 v5, s2
    ${op.output} v1, v[4:5], s[0:1]
    s_endpgm
    ${pick(["", ".function filler\n.repeat 17000, v_fma_f32 v1, v2, v3, v3\ns_endpgm"])}
  `;
  const header = (vgprs, workgroup) =>
    `.kernel k sgprs=${sgprs + (isCdna ? 6 : 2)} vgprs=${vgprs} ${
      isCdna ? `accum=${vgprs}` : ""
    } workgroup=${workgroup} lds=1024`;
  // An assembler switches no banks, adds no waits, and borrows nothing.
  const byHand = editedText(text.replaceAll(/s_set_vgpr_msb .*/g, "s_nop 0"), { sgpr: "m0", vgpr: `v${vgprs}` })
    .replaceAll(/^ds_.*/gm, `$&\n${op.waitLds}`);
  return {
    text: `${header(vgprs, 1024)}\n${text}`,
    byHand: `${header(vgprs + 8, 64)}\n${byHand}`,
    changes: changesFlow ? ["flow", "results"] : ["results"],
    isCrowded,
  };
}

export function randomFlow(seed, machine) {
  const { text, byHand, changes, isCrowded } = randomFlowText(seed, machine);
  const kernel = { arguments: [{}] };
  return {
    ...programWithEdits(text, { changes }, kernel, machine),
    assembled: buildProgram(byHand, kernel, machine),
    isCrowded,
  };
}
