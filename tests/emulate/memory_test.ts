import assert from "node:assert/strict";
import { bitsOf, faultOf, fillWords, finish, lanes, ran, row, setRegisters, waveFor, wordsAt } from "./support.ts";

const UNSET = 0xdbdbdbdb;

/** Runs with word `n` of global memory holding `1000 + n`. */
function withData(text, registers = {}) {
  const wave = waveFor(text);
  fillWords(wave.global, 1024, (word) => 1000 + word);
  setRegisters(wave, registers);
  return finish(wave);
}

Deno.test("Wave scales and sign-extends a global offset", () => {
  const wave = withData("global_load_b64 v[2:3], v1, s[0:1] offset:-4 scale_offset", { s0: 1024, v1: (lane) => -lane });
  assert.deepEqual(row(wave, 2), lanes((lane) => 1255 - 2 * lane));
});

Deno.test("Wave rounds down each term of a scalar address", () => {
  assert.equal(withData("s_load_b32 s4, s[0:1], s2 offset:7", { s0: 3, s2: 11 }).sgprs[4], 1003);
});

Deno.test("Wave keeps the other half of a d16 load, and loads by lane and by block", () => {
  assert.equal(row(withData("global_load_d16_hi_i8 v2, v1, s[0:1]", { v2: 0x1234 }), 2)[0], 0xffe81234);
  assert.deepEqual(row(withData("global_load_addtid_b32 v2, s[0:1] offset:8"), 2), lanes((lane) => 1002 + lane));
  const wave = withData("s_mov_b32 m0, 5\nglobal_load_block v[2:33], v1, s[0:1]");
  assert.deepEqual([2, 3, 4].map((number) => row(wave, number)[0]), [1000, 0, 1002]);
});

Deno.test("Wave checks each word of a buffer access against the end, with soffset counted", () => {
  const descriptor = { s1: 20 << 25, s4: 8, v1: (lane) => 4 * lane };
  const wave = withData(
    "buffer_load_b64 v[2:3], v1, s[0:3], s4 offen\ns_buffer_load_b64 s[6:7], s[0:3], 16",
    descriptor,
  );
  assert.deepEqual([row(wave, 2).slice(0, 4), row(wave, 3).slice(0, 4)], [[1002, 1003, 1004, 0], [1003, 1004, 0, 0]]);
  assert.deepEqual([...wave.sgprs.subarray(6, 8)], [1004, 0]);
});

Deno.test("Wave indexes a buffer by its stride, plainly or swizzled", () => {
  const load = "buffer_load_b32 v2, v0, s[0:3], null idxen offset:20", strided = { s2: 100, s3: 8 << 12 | 1 << 26 };
  assert.deepEqual(row(withData(load, strided), 2), lanes((lane) => 1005 + 8 * lane));
  assert.deepEqual(row(withData(load, { ...strided, s3: strided.s3 | 1 << 28 }), 2), lanes((lane) => 1129 + 4 * lane));
});

Deno.test("Wave applies atomics lane by lane, and returns old values only when asked", () => {
  const wave = withData("global_atomic_dec_u32 v2, v1, v3, s[0:1] th:TH_ATOMIC_RETURN", { v3: 9 });
  assert.deepEqual(row(wave, 2), lanes((lane) => lane === 0 ? 1000 : 9 - (lane - 1) % 10));
  const quiet = withData("buffer_atomic_add_u32 v0, off, s[0:3], null", { s2: 1 });
  assert.deepEqual([quiet.global.load(0, 0, 4), row(quiet, 0)], [1496, lanes((lane) => lane)]);
});

Deno.test("Wave runs the LDS atomics that compilers do not emit", () => {
  const cases = [
    ["ds_mskor_b32 v1, v3, v4", 0xabcd, 0xff0, 0x100, 0xa10d],
    ["ds_cmpstore_b32 v1, v3, v4", 7, 8, 7, 8],
    ["ds_rsub_u32 v1, v3", 3, 10, 0, 7],
    ["ds_cond_sub_u32 v1, v3", 3, 10, 0, 3],
    ["ds_sub_clamp_u32 v1, v3", 3, 10, 0, 0],
    ["ds_min_i32 v1, v3", 3, -2, 0, 0xfffffffe],
    ["ds_max_num_f32 v1, v3", bitsOf(NaN), bitsOf(-1), 0, bitsOf(-1)],
    ["ds_pk_add_bf16 v1, v3", 0x3f804000, 0x3f803f80, 0, 0x40004040],
    ["ds_append v5", 4, 0, 0, 5],
  ];
  for (const [text, v2, v3, v4, expected] of cases) {
    assert.equal(
      ran(`s_mov_b32 exec_lo, 1\nds_store_b32 v1, v2\n${text}`, { v2, v3, v4 }).lds.load(0, 0, 4),
      expected,
      text,
    );
  }
});

Deno.test("Wave reads both addresses and both values of a pair before it writes", () => {
  const text = `ds_store_2addr_stride64_b32 v1, v2, v3 offset1:1
    ds_storexchg_2addr_stride64_rtn_b32 v[2:3], v1, v3, v2 offset1:1
    ds_load_2addr_stride64_b32 v[4:5], v4 offset1:1`;
  const wave = ran(text, { v1: (lane) => 4 * lane, v4: (lane) => 4 * lane, v2: 20, v3: 30 });
  assert.deepEqual([2, 3, 4, 5].map((number) => row(wave, number)[9]), [20, 30, 30, 20]);
});

Deno.test("Wave stores the second value last when a pair's offsets are equal", () => {
  assert.equal(ran("ds_store_2addr_b32 v1, v2, v3", { v2: 20, v3: 30 }).lds.load(0, 0, 4), 30);
});

Deno.test("Wave uses 20 bits of M0 in an addtid address", () => {
  const wave = ran("s_mov_b32 m0, 0x110000\nds_store_addtid_b32 v0 offset:8");
  assert.deepEqual(wordsAt(wave.lds, 0x10008, 32), lanes((lane) => lane));
});

Deno.test("Wave transposes 8-bit elements among 16 lanes", () => {
  const wave = waveFor("ds_load_tr8_b64 v[2:3], v1");
  for (let byte = 0; byte < 256; byte++) wave.lds.store(0, byte, 1, byte);
  setRegisters(wave, { v1: (lane) => 8 * lane });
  finish(wave);
  assert.deepEqual([row(wave, 2)[1], row(wave, 3)[1], row(wave, 2)[24]], [0x19110901, 0x59514941, 0xb8b0a8a0]);
});

Deno.test("Wave adds an asynchronous copy's offset on both sides, and drops what misses LDS", () => {
  const registers = { v1: (lane) => lane === 1 ? -64 : 4 * lane, v2: (lane) => 4 * lane };
  const wave = withData("global_load_async_to_lds_b32 v1, v2, s[0:1] offset:16", registers);
  assert.deepEqual(wordsAt(wave.lds, 12, 4), [UNSET, 1004, UNSET, 1006]);
});

const LDS_END = 0x20000;

Deno.test("Wave fetches nothing for an asynchronous load that misses LDS", () => {
  const masks = [0x7fffffff, -1, LDS_END];
  const registers = { v1: (lane) => lane === 0 ? 64 : masks[lane % 3], v2: (lane) => lane === 0 ? 0 : 1 << 30 };
  const { lds } = withData("global_load_async_to_lds_b128 v1, v2, s[0:1]", registers);
  assert.deepEqual(wordsAt(lds, 0, 21), [...Array(16).fill(UNSET), 1000, 1001, 1002, 1003, UNSET]);
});

Deno.test("Wave masks a lane whose LDS address is out of range, in stores, loads and atomics", () => {
  const wave = ran(
    "ds_store_b32 v1, v0\nds_add_rtn_u32 v2, v1, v0\nds_load_b32 v3, v1\ns_wait_dscnt 0",
    { v1: (lane) => lane < 20 ? 4 * lane : 0x7fffffff, v2: 9, v3: 9 },
  );
  assert.deepEqual(row(wave, 2), lanes((lane) => lane < 20 ? lane : 0));
  assert.deepEqual(row(wave, 3), lanes((lane) => lane < 20 ? 2 * lane : 0));
  assert.deepEqual(wordsAt(wave.lds, 76, 2), [38, UNSET]);
});

Deno.test("Wave checks the end of LDS for each byte of a store, and each word of a load", () => {
  const text = "ds_store_b64 v1, v[2:3]\nds_load_b64 v[4:5], v1\ns_wait_dscnt 0";
  const wave = ran(text, { v1: LDS_END - 6, v2: 0x44332211, v3: 0x88776655, v5: 9 });
  assert.deepEqual(wordsAt(wave.lds, LDS_END - 4, 1), [0x66554433]);
  assert.deepEqual([row(wave, 4)[0], row(wave, 5)[0]], [0x44332211, 0]);
});

Deno.test("Wave flushes denormals in a DS float atomic as MODE says, and in no other", () => {
  const cell = (text, denormals, old, data) => {
    const stores = "ds_store_b32 v1, v2\nglobal_store_b32 v1, v2, s[0:1]";
    const wave = ran(`s_mov_b32 exec_lo, 1\ns_denorm_mode ${denormals}\n${stores}\n${text}`, { v2: old, v3: data });
    return (text.startsWith("ds") ? wave.lds : wave.global).load(0, 0, 4);
  };
  const byMode = (text, old, data) => [0, 5, 10, 15].map((denormals) => cell(text, denormals, old, data));
  assert.deepEqual(byMode("ds_add_f32 v1, v3", 1, 2), [0, 0, 0, 3]);
  assert.deepEqual(byMode("ds_add_f32 v1, v3", 0x800000, 2), [0x800000, 0x800002, 0x800000, 0x800002]);
  assert.deepEqual(byMode("ds_max_num_f32 v1, v3", 1, 2), [0, 2, 0, 2]);
  assert.deepEqual(byMode("ds_pk_add_f16 v1, v3", 0x3c000001, 0x3c000002), [0, 0, 0, 3].map((low) => 0x40000000 + low));
  assert.deepEqual(byMode("global_atomic_add_f32 v1, v3, s[0:1]", 1, 2), [3, 3, 3, 3]);

  assert.equal(cell("ds_add_f32 v1, v3", 15, 0xff800005, 0x7fc00007), 0xffc00005);
  assert.equal(cell("ds_add_f32 v1, v3", 15, bitsOf(1), 0x7f800007), 0x7fc00007);
  assert.equal(cell("ds_add_f32 v1, v3", 15, bitsOf(Infinity), bitsOf(-Infinity)), 0xffc00000);
});

Deno.test("Wave's flat pointers to scratch memory are as aligned as their offsets", () => {
  const [low] = ran("s_mov_b32 s0, src_flat_scratch_base_lo").sgprs;
  assert.equal(low & 0x7fffff, 0);
});

/** A tensor load of words from address 0 to LDS address 0. `fields` are the words of groups 1 to 3. */
function tensorLoad(first, fields) {
  const registers = {
    s0: 1 | first,
    s3: 2 << 30,
    ...Object.fromEntries(fields.map((word, at) => [`s${4 + at}`, word])),
  };
  return withData("tensor_load_to_lds s[0:3], s[4:11], s[12:15], s[16:19]", registers).lds;
}

const WORDS = 2 << 16;

Deno.test("Wave copies a three-dimensional tile, with zeros outside the tensor", () => {
  const lds = tensorLoad(0, [WORDS, 9 << 16, 1 << 16, 2 << 16, 2 | 2 << 16, 10, 100 << 16, 0, 9]);
  assert.deepEqual(wordsAt(lds, 0, 9), [1000, 1001, 0, 0, 1100, 1101, 0, 0, UNSET]);
});

Deno.test("Wave pads, gathers and iterates a tensor load", () => {
  const padded = tensorLoad(0, [WORDS | 1 << 20 | 1 << 25, 9 << 16, 0, 3 << 16]);
  assert.deepEqual(wordsAt(padded, 0, 5), [1000, 1001, UNSET, UNSET, 1002]);
  const gathered = tensorLoad(1 << 31, [WORDS, 9 << 16, 8 << 16, 1 << 16, 3, 10, 0, 0, 2 | 7 << 16, 8]);
  assert.deepEqual(wordsAt(gathered, 0, 3), [1020, 1070, 0]);
  const iterated = tensorLoad(0, [WORDS | 1 << 19, 9 << 16, 8 << 16, 1 << 16, 1, 10, 0, 0, 0, 2, 30, 1 << 16]);
  assert.deepEqual(wordsAt(iterated, 0, 3), [1000, UNSET, 1030]);
});

Deno.test("Wave steps an LDS barrier's phase on the last arrival, and reloads its count", () => {
  const arrive = "ds_atomic_async_barrier_arrive_b64 v1\n", start = "s_mov_b32 exec_lo, 1\nds_store_b64 v1, v[2:3]\n";
  assert.deepEqual(wordsAt(ran(start + arrive, { v2: 1, v3: 1 }).lds, 0, 2), [0, 1]);
  assert.deepEqual(wordsAt(ran(start + arrive + arrive, { v2: 1, v3: 1 }).lds, 0, 2), [0xe0000001, 1]);
});

Deno.test("Wave ignores a tensor load whose descriptor has a buffer's type", () => {
  const text = "tensor_load_to_lds s[0:3], s[4:11]", oneWord = { s0: 1, s4: 2 << 16, s5: 1 << 16, s7: 1 << 16 };
  assert.deepEqual([2, 0].map((type) => withData(text, { ...oneWord, s3: type << 30 }).lds.load(0, 0, 4)), [
    1000,
    UNSET,
  ]);
  assert.match(faultOf(`s_mov_b32 s0, 1\ns_mov_b32 s3, 0x40000000\n${text}`).reason, /not a tensor's/);
});

Deno.test("Wave refuses a multicast mask outside a cluster", () => {
  const text = "s_mov_b32 s0, 1\ns_mov_b32 s3, 0x80000000\ns_mov_b32 s4, 3\ntensor_load_to_lds s[0:3], s[4:11]";
  assert.match(faultOf(text).reason, /mask is 0x3, but the wave is in no cluster/);
});

Deno.test("Wave reaches another lane's scratch memory through a flat pointer", () => {
  const wave = ran(`scratch_store_b32 off, v0, off offset:16
    s_add_nc_u64 s[0:1], src_flat_scratch_base_lo, 16
    v_xor_b32 v3, 1, v0
    v_lshl_add_u32 v3, v3, 20, s1
    v_mov_b32 v2, s0
    flat_load_b32 v4, v[2:3]`);
  assert.deepEqual(row(wave, 4), lanes((lane) => lane ^ 1));
});

Deno.test("Wave applies C's modifiers and a scalar's scale to a product", () => {
  const [ONES, TWO] = [0x38383838, 128], registers = { s0: TWO };
  for (let number = 16; number < 48; number++) registers[`v${number}`] = ONES;
  const text =
    "v_wmma_scale_f32_16x16x128_f8f6f4 v[8:15], v[16:31], v[32:47], -4.0, s0, 0 neg_lo:[0,0,1] neg_hi:[0,0,1]";
  assert.deepEqual(row(ran(text, registers), 15), lanes(() => bitsOf(252)));
});
