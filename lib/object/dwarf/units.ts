/**
 * Finds every address in `.debug_info` and `.debug_addr`, and every offset of a table that holds addresses.
 *
 * @module
 */

import { hex } from "../../support/text.ts";
import type { CodeObject } from "../types.ts";
import {
  type Abbreviation,
  ADDRESS_INDEX_FORMS,
  Attribute,
  findCodeAddress,
  Form,
  readAbbreviations,
  readValue,
  type Value,
} from "./forms.ts";
import { type ListEntry, type ListKind, listSection, readList } from "./lists.ts";
import { ADDRESS_SIZE, type DescribedRange, OFFSET_SIZE, type Range, rangeIn, type Reader } from "./reader.ts";

/** One address, in 8 bytes of a section. Several attributes may share an entry of `.debug_addr`. */
export interface Point {
  readonly section: ".debug_info" | ".debug_addr";
  readonly at: number;
  readonly address: number;
  /** Where the code for an instruction starts, a call instruction itself, or the end of one. */
  meaning: "start" | "call" | "return";
}

/** A `DW_AT_low_pc` with its `DW_AT_high_pc`. */
export interface Bounds extends DescribedRange {
  /** The offset of the DIE. */
  readonly owner: number;
  readonly low: Point;
  readonly high: Value;
}

export interface List {
  readonly owner: number;
  readonly kind: ListKind;
  readonly value: Value;
  /** Whether the value is an index into the unit's table of lists, rather than an offset. */
  readonly isIndexed: boolean;
  readonly entries: readonly ListEntry[];
}

export interface Unit {
  readonly version: number;
  readonly bounds: readonly Bounds[];
  readonly lists: readonly List[];
  /** Offsets into `.debug_line`. */
  readonly lineTables: readonly Value[];
  /** The offsets of its tables of lists. */
  readonly listBases: Readonly<Partial<Record<ListKind, Value>>>;
}

export interface Units {
  readonly units: readonly Unit[];
  readonly points: readonly Point[];
}

/** A reader of the section with this name, which is empty if there is none. */
export type OpenSection = (name: string) => Reader;

const UnitType = { Compile: 1, Type: 2, Partial: 3 } as const;
const TYPE_SIGNATURE_SIZE = 8;
const GNU_CALL_SITE = 0x4109;

const LOCATION_ATTRIBUTES: ReadonlySet<number> = new Set([
  Attribute.Location,
  Attribute.StringLength,
  Attribute.ReturnAddress,
  Attribute.MemberLocation,
  Attribute.FrameBase,
  Attribute.Segment,
  Attribute.StaticLink,
  Attribute.UseLocation,
  Attribute.VtableLocation,
]);
/** They hold offsets into sections that keep their layout. */
const FIXED_OFFSETS: ReadonlySet<number> = new Set([
  Attribute.MacroInfo,
  Attribute.StringOffsetsBase,
  Attribute.AddressBase,
]);
const MEANINGS = new Map<number, Point["meaning"]>([
  [Attribute.LowPc, "start"],
  [Attribute.EntryPc, "start"],
  [Attribute.CallPc, "call"],
  [Attribute.CallReturnPc, "return"],
]);

export function readUnits(object: CodeObject, open: OpenSection): Units {
  const addresses = readAddressTables(open(".debug_addr"));
  const shared: Shared = { object, open, addresses, points: [...addresses.values()], abbreviations: new Map() };
  const units: Unit[] = [];
  for (const section = open(".debug_info"); !section.isDone;) {
    units.push(new UnitReader(shared, section.record()).read());
  }
  const tables = [...shared.abbreviations.values()].sort((a, b) => a.start - b.start);
  const inside = tables.find(({ start }, n) => n > 0 && start < tables[n - 1].end);
  if (inside) throw open(".debug_abbrev").at(inside.start).unreadable("tables that overlap");
  return { units, points: shared.points };
}

/** By offset. */
function readAddressTables(section: Reader): Map<number, Point> {
  const points = new Map<number, Point>();
  while (!section.isDone) {
    const reader = section.record();
    reader.version(5, 5);
    reader.addressFormat();
    while (!reader.isDone) {
      const at = reader.position;
      points.set(at, { section: ".debug_addr", at, address: reader.u64(), meaning: "start" });
    }
  }
  return points;
}

interface Shared {
  readonly object: CodeObject;
  readonly open: OpenSection;
  readonly addresses: ReadonlyMap<number, Point>;
  readonly points: Point[];
  /** By offset. */
  readonly abbreviations: Map<number, Range & { version: number; byCode: Map<number, Abbreviation> }>;
}

class UnitReader {
  readonly #version: number;
  readonly #abbreviations: Map<number, Abbreviation>;
  readonly #bounds: Bounds[] = [];
  readonly #lists: List[] = [];
  readonly #lineTables: Value[] = [];
  readonly #listBases: Partial<Record<ListKind, Value>> = {};
  #addressBase: number | undefined;
  #baseAddress = 0;

  constructor(private readonly shared: Shared, private readonly reader: Reader) {
    const version = this.#version = reader.version(2, 5);
    const type = version >= 5 ? reader.u8() : UnitType.Compile;
    if (!Object.values<number>(UnitType).includes(type)) throw reader.unreadable("a unit of split DWARF");
    if (version >= 5) reader.addressSize();
    const offset = reader.u32();
    if (version < 5) reader.addressSize();
    if (type === UnitType.Type) reader.skip(TYPE_SIGNATURE_SIZE + OFFSET_SIZE);

    this.#abbreviations = this.#abbreviationsAt(offset);
  }

  /** The writer changes abbreviations in place, in a way that depends on the version. */
  #abbreviationsAt(start: number): Map<number, Abbreviation> {
    const { open, abbreviations } = this.shared;
    let table = abbreviations.get(start);
    if (table === undefined) {
      const reader = open(".debug_abbrev").at(start);
      table = { start, byCode: readAbbreviations(reader), end: reader.position, version: this.#version };
      abbreviations.set(start, table);
    }
    if (table.version !== this.#version) throw this.reader.unreadable("two versions that share abbreviations");
    return table.byCode;
  }

  read(): Unit {
    const { reader } = this;
    for (let isRoot = true; !reader.isDone; isRoot = false) {
      const owner = reader.position;
      const code = reader.uleb();
      if (code === 0) continue;
      const abbreviation = this.#abbreviations.get(code);
      if (abbreviation === undefined) throw reader.unreadable(`the unknown abbreviation ${code}`);
      const values = abbreviation.specifications.map((specification) =>
        readValue(reader, specification, this.#version)
      );
      if (isRoot) this.#readBases(values);
      this.#readEntry(owner, abbreviation.tag, values);
    }
    return {
      version: this.#version,
      bounds: this.#bounds,
      lists: this.#lists,
      lineTables: this.#lineTables,
      listBases: this.#listBases,
    };
  }

  /** These may come after the attributes that need them. */
  #readBases(values: readonly Value[]): void {
    if (valueOf(values, Attribute.GnuDwoName)) throw this.reader.unreadable("a unit of split DWARF");
    this.#addressBase = valueOf(values, Attribute.AddressBase)?.number;
    for (const [kind, attribute] of LIST_BASES) {
      const base = this.#listBases[kind] = valueOf(values, attribute);
      if (base && (base.form !== Form.SectionOffset || this.#version < 5)) throw this.#unexpected(base);
    }
    const low = valueOf(values, Attribute.LowPc);
    if (low) this.#baseAddress = ADDRESS_INDEX_FORMS.has(low.form) ? this.#indexed(low.number).address : low.number;
  }

  #readEntry(owner: number, tag: number, values: readonly Value[]): void {
    let low: Point | undefined;
    for (const value of values) {
      const { form, specification: { attribute } } = value;
      const meaning = MEANINGS.get(attribute);
      if (meaning !== undefined) {
        const point = this.#point(value);
        if (tag === GNU_CALL_SITE) point.meaning = "return";
        else if (meaning !== "start" && point.meaning !== "return") point.meaning = meaning;
        if (attribute === Attribute.LowPc) low = point;
      } else if (attribute === Attribute.HighPc) {
        continue;
      } else if (value.block !== undefined) {
        this.#readExpression(value, value.block);
      } else if (form === Form.Address || ADDRESS_INDEX_FORMS.has(form) || attribute === Attribute.StartScope) {
        throw this.#unexpected(value);
      } else {
        this.#readOffset(owner, value);
      }
    }
    const high = valueOf(values, Attribute.HighPc);
    if (high === undefined) return;
    // The writer may have to put the offset of a range list in its place.
    const { form, size } = high.specification;
    const isWideEnough = form === Form.Address || form === Form.Data4 || form === Form.Data8;
    if (!low || !isWideEnough || size !== 2 || valueOf(values, Attribute.Ranges)) throw this.#unexpected(high);
    const end = form === Form.Address ? high.number : low.address + high.number;
    this.#bounds.push({ ...rangeIn(this.shared.object, this.reader, low.address, end), owner, low, high });
  }

  #readExpression({ at }: Value, expression: Uint8Array): void {
    const { object, points } = this.shared;
    const isAddress = findCodeAddress(object, expression) === 1;
    if (findCodeAddress(object, expression, isAddress ? 1 + ADDRESS_SIZE : 0) >= 0) {
      throw this.reader.unreadable("an address of code inside an expression");
    }
    if (!isAddress) return;
    points.push({ section: ".debug_info", at: at + 1, address: this.reader.at(at + 1).u64(), meaning: "start" });
  }

  /** Does nothing with a constant, a reference or a string. */
  #readOffset(owner: number, value: Value): void {
    const { form, specification: { attribute } } = value;
    const kind = attribute === Attribute.Ranges
      ? "ranges"
      : LOCATION_ATTRIBUTES.has(attribute)
      ? "locations"
      : undefined;
    const isIndexed = form === Form.RangeListIndex || form === Form.LocationListIndex;
    const needsOffset = attribute === Attribute.LineTable || attribute === Attribute.Ranges;
    // Before version 4, an offset had the form of a constant.
    const mayBeOffset = this.#version < 4 && (needsOffset || kind !== undefined);
    const isOffset = form === Form.SectionOffset || (mayBeOffset && form === Form.Data4);
    if (kind !== undefined && (isOffset || isIndexed)) this.#readList(owner, kind, value, isIndexed);
    else if (isOffset && attribute === Attribute.LineTable) this.#lineTables.push(value);
    else if (FIXED_OFFSETS.has(attribute) || Object.values(this.#listBases).includes(value)) return;
    else if (isOffset || isIndexed || needsOffset || (mayBeOffset && form === Form.Data8)) {
      throw this.#unexpected(value);
    }
  }

  #readList(owner: number, kind: ListKind, value: Value, isIndexed: boolean): void {
    const section = this.shared.open(listSection(kind, this.#version));
    let offset = value.number;
    if (isIndexed) {
      const base = this.#listBases[kind]?.number;
      // The header ends with the number of lists.
      if (base === undefined || base < OFFSET_SIZE || value.number >= section.at(base - OFFSET_SIZE).u32()) {
        throw this.reader.unreadable("the index of a list that is missing");
      }
      offset = base + section.at(base + value.number * OFFSET_SIZE).u32();
    }
    const entries = readList(section.at(offset), kind, {
      object: this.shared.object,
      version: this.#version,
      baseAddress: this.#baseAddress,
      addressAt: (index) => this.#indexed(index).address,
    });
    this.#lists.push({ owner, kind, value, isIndexed, entries });
  }

  #point(value: Value): Point {
    if (ADDRESS_INDEX_FORMS.has(value.form)) return this.#indexed(value.number);
    if (value.form !== Form.Address) throw this.#unexpected(value);
    const point: Point = { section: ".debug_info", at: value.at, address: value.number, meaning: "start" };
    this.shared.points.push(point);
    return point;
  }

  #indexed(index: number): Point {
    const point = this.shared.addresses.get((this.#addressBase ?? NaN) + index * ADDRESS_SIZE);
    if (point === undefined) throw this.reader.unreadable("the index of an address that is missing");
    return point;
  }

  #unexpected({ specification, form }: Value): Error {
    return this.reader.unreadable(`attribute ${hex(specification.attribute)} in form ${hex(form)}`);
  }
}

const LIST_BASES = [["ranges", Attribute.RangeListsBase], ["locations", Attribute.LocationListsBase]] as const;

function valueOf(values: readonly Value[], attribute: number): Value | undefined {
  return values.find(({ specification }) => specification.attribute === attribute);
}
