/**
 * Vector loads and stores: global, flat, scratch, buffer and LDS. Nothing is assumed about their alignment.
 *
 * @module
 */

import { M0 } from "../../isa/registers.ts";
import { allocatedLds } from "../entry.ts";
import { PRIVATE_POINTER, type Type, type Value, vectorOf } from "../ir/graph.ts";
import type { Handler, Handlers, Operation } from "../operands.ts";
import { bufferPlaces, inFlat, inGlobal, inLds, inScratch, ldsPlace, type Locate, type Place } from "./addresses.ts";

/** What a mnemonic says of the data. */
interface Shape {
  readonly bytes: number;
  readonly isSigned: boolean;
  /** The half of the register that it fills or comes from; undefined if it is not confined to one. */
  readonly half?: 0 | 1;
}

function typeOf(bytes: number): Type {
  return bytes < 4 ? `i${8 * bytes}` : vectorOf(bytes / 4, "i32");
}

/** An access with a scope wider than its own compute unit is meant for others to see, which `volatile` ensures. */
function access(operation: Operation, op: "load" | "store", type: Type, { pointer, on }: Place, data?: Value): Value {
  const isShared = pointer.type !== PRIVATE_POINTER, isCoherent = isShared && operation.field("scope") > 0;
  const form = `${op} ${isCoherent ? "volatile " : ""}${data ? "$1" : type}, $0, align 1`;
  const value = data
    ? operation.b.emit(op, "void", [pointer, data], form, "effect")
    : operation.b.emit(op, type, [pointer], form, "read");
  value.guard = on;
  if (isShared) value.access = { writes: data !== undefined, isCoherent, isDeviceWide: isCoherent };
  return value;
}

function load(operation: Operation, place: Place, bytes: number): Value {
  return access(operation, "load", typeOf(bytes), place);
}

function store(operation: Operation, place: Place, data: Value): void {
  access(operation, "store", data.type, place, data);
}

function writeLoaded(operation: Operation, value: Value, { bytes, isSigned, half }: Shape): void {
  const { b } = operation;
  if (half !== undefined) operation.writePart(b.resize(value, "i16", isSigned), 16 * half);
  else operation.write(bytes < 4 ? b.resize(value, "i32", isSigned) : value);
}

function dataToStore(operation: Operation, { bytes, half = 0 }: Shape, name?: string): Value {
  const { b } = operation,
    operand = name ? operation.named(name) : operation.named("vdata") ?? operation.named("data0");
  const words = operation.registers(operand!);
  return bytes < 4 ? b.resize(b.shift("lshr", words[0], 16 * half), typeOf(bytes)) : b.vector(words);
}

function loading(locate: Locate, shape: Shape): Handler {
  return (operation) => writeLoaded(operation, load(operation, locate(operation, shape.bytes), shape.bytes), shape);
}

function storing(locate: Locate, shape: Shape): Handler {
  return (operation) => store(operation, locate(operation, shape.bytes), dataToStore(operation, shape));
}

/** Each dword of a buffer access is checked alone. */
function bufferParts(operation: Operation, { bytes }: Shape): Place[] {
  const locate = bufferPlaces(operation);
  return Array.from({ length: Math.ceil(bytes / 4) }, (_, n) => locate(Math.min(bytes, 4), 4 * n));
}

function bufferLoad(shape: Shape): Handler {
  return (operation) => {
    const { b } = operation;
    const parts = bufferParts(operation, shape).map((place) => {
      const value = load(operation, place, Math.min(shape.bytes, 4));
      return b.merge(place.on, value, b.number(value.type, 0));
    });
    writeLoaded(operation, b.vector(parts), shape);
  };
}

function bufferStore(shape: Shape): Handler {
  return (operation) => {
    const data = dataToStore(operation, shape), words = shape.bytes > 4 ? operation.b.split(data) : [data];
    bufferParts(operation, shape).forEach((place, n) => store(operation, place, words[n]));
  };
}

/** Each kind of load or store, by what follows `load_` or `store_` outside LDS and in it. */
function* shapes(): Generator<[name: string, ldsName: string, shape: Shape]> {
  for (const kind of ["b8", "u8", "i8", "b16", "u16", "i16", "b32", "b64", "b96", "b128"]) {
    const shape = { bytes: Number(kind.slice(1)) / 8, isSigned: kind[0] === "i" };
    yield [kind, kind, shape];
    if (shape.bytes > 2) continue;
    yield [`d16_${kind}`, `${kind}_d16`, { ...shape, half: 0 }];
    yield [`d16_hi_${kind}`, `${kind}_d16_hi`, { ...shape, half: 1 }];
  }
}

function addLdsPairs(handlers: Handlers): void {
  for (const bytes of [4, 8]) {
    for (const [infix, stride] of [["", bytes], ["stride64_", 64 * bytes]] as const) {
      const places = (operation: Operation): Place[] => {
        const address = operation.read(operation.named("addr")!);
        return [0, 1].map((n) => ldsPlace(operation, address, stride * operation.field(`offset${n}`)));
      };
      handlers.set(`ds_load_2addr_${infix}b${8 * bytes}`, (operation) => {
        operation.writeRegisters(
          places(operation).flatMap((place) => operation.b.split(load(operation, place, bytes))),
        );
      });
      handlers.set(`ds_store_2addr_${infix}b${8 * bytes}`, (operation) => {
        // With equal offsets the second value is stored last, as in the ISA guide's pseudocode.
        for (const [n, place] of places(operation).entries()) {
          store(operation, place, dataToStore(operation, { bytes, isSigned: false }, `data${n}`));
        }
      });
    }
  }
}

/** Moves those of 32 registers that M0 has a bit for. Each keeps its place in memory. */
function block(locate: Locate, isStore: boolean): Handler {
  return (operation) => {
    const { b, context, mask } = operation, chosen = context.registers.read(M0);
    if (operation.field("scale_offset")) operation.unsupported("it scales the offset of a block");
    const { pointer } = locate(operation, 4), first = operation.vgpr(operation.named(isStore ? "vdata" : "vdst")!)!;
    for (let n = 0; n < 32; n++) {
      if (chosen.constant === undefined) operation.mask = b.and(mask, b.sub(b.i32(0), b.field(chosen, n, 1)));
      else if ((chosen.constant >> BigInt(n) & 1n) === 0n) continue;
      const place = { pointer: b.offset(pointer, 4 * n), on: context.on(operation.mask) };
      if (isStore) store(operation, place, operation.inOwnLanes(context.registers.read(first + n)));
      else operation.writeVgpr(first + n, load(operation, place, 4));
    }
  };
}

/** A copy that is over at once is one of the ways in which an asynchronous one may go. */
function addCopies(handlers: Handlers): void {
  for (const bytes of [1, 4, 8, 16]) {
    const copy = (toLds: boolean): Handler => (operation) => {
      const { b, context } = operation, offset = operation.signedField("offset");
      const address = operation.read(operation.named(toLds ? "vdst" : "vdata")!);
      // Kernels mask a lane by an address past the end of LDS. It fetches nothing, so its pointer may be wild.
      if (toLds) {
        operation.mask = b.ballot(b.compare("ult", b.add(address, offset), allocatedLds(context)), operation.mask);
      }
      const places = [inGlobal(operation, bytes), ldsPlace(operation, address, offset)];
      const [from, to] = toLds ? places : places.reverse();
      store(operation, to, load(operation, from, bytes));
    };
    for (const space of ["global", "cluster"]) handlers.set(`${space}_load_async_to_lds_b${8 * bytes}`, copy(true));
    handlers.set(`global_store_async_from_lds_b${8 * bytes}`, copy(false));
  }
}

export function addTransfers(handlers: Handlers): void {
  // A cluster's load only shares the fetch with other workgroups that ask for the same data.
  const spaces = { global: inGlobal, cluster: inGlobal, flat: inFlat, scratch: inScratch };
  for (const [name, ldsName, shape] of shapes()) {
    for (const [space, locate] of Object.entries(spaces)) {
      handlers.set(`${space}_load_${name}`, loading(locate, shape)).set(
        `${space}_store_${name}`,
        storing(locate, shape),
      );
    }
    handlers.set(`buffer_load_${name}`, bufferLoad(shape)).set(`buffer_store_${name}`, bufferStore(shape));
    handlers.set(`ds_load_${ldsName}`, loading(inLds, shape)).set(`ds_store_${ldsName}`, storing(inLds, shape));
  }
  for (const [space, locate] of Object.entries({ global: inGlobal, ds: inLds })) {
    const word = { bytes: 4, isSigned: false };
    handlers.set(`${space}_load_addtid_b32`, loading(locate, word)).set(
      `${space}_store_addtid_b32`,
      storing(locate, word),
    );
  }
  for (const [space, locate] of Object.entries({ global: inGlobal, scratch: inScratch })) {
    handlers.set(`${space}_load_block`, block(locate, false)).set(`${space}_store_block`, block(locate, true));
  }
  // A monitor only shortens `s_monitor_sleep`, which is dropped.
  for (
    const name of ["global", "flat"].flatMap((space) => [32, 64, 128].map((size) => `${space}_load_monitor_b${size}`))
  ) {
    handlers.set(name, handlers.get(name.replace("_monitor", ""))!);
  }
  addLdsPairs(handlers);
  addCopies(handlers);
}
