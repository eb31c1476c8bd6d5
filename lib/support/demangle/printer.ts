/**
 * The parts of a demangled name, and how they become text. A part is printed anew for each use, since what it says
 * depends on the pack that is being expanded. A short name can use a part exponentially often, so all work is counted.
 *
 * @module
 */

/** The name is damaged, uses grammar that is not known here, or would take too much work. */
export class NotReadable extends Error {}

export const MAX_DEPTH = 256;
const MAX_LENGTH = 1 << 18;
const MAX_STEPS = 1 << 18;

/** A declarator goes between `left` and `right`, as the star does in `void (*)(int)`. */
export interface Text {
  readonly left: string;
  readonly right?: string;
  readonly shape?: "array" | "function";
  /** Of a name: its last identifier, which its constructors are called by, and all but its last template arguments. */
  readonly base?: string;
  readonly template?: string;
  /** Of a reference: what it refers to, and how. */
  readonly referent?: { readonly text: Text; readonly sign: string };
  /** Of an expression: higher binds more loosely. */
  readonly precedence?: number;
}

export type Part = (printer: Printer) => Text;

export class Printer {
  #steps = 0;
  #depth = 0;
  /** The innermost expansion. Its length is known once a pack has been met in it. */
  #expansion: { index: number; length?: number } = { index: 0 };

  print(part: Part): Text {
    if (++this.#steps > MAX_STEPS || ++this.#depth > 2 * MAX_DEPTH) throw new NotReadable();
    const text = part(this);
    this.#depth--;
    if (text.left.length + (text.right?.length ?? 0) > MAX_LENGTH) throw new NotReadable();
    return text;
  }

  whole(part: Part): string {
    const { left, right = "" } = this.print(part);
    return left + right;
  }

  /** An empty pack leaves no comma behind. */
  list(parts: readonly Part[]): string {
    return parts.reduce((text, part) => withItem(text, this.whole(part)), "");
  }

  elementOf(pack: readonly Part[]): Text {
    this.#expansion.length ??= pack.length;
    const element = pack[this.#expansion.index];
    return element === undefined ? { left: "" } : this.print(element);
  }

  expand(pattern: Part): string {
    const outer = this.#expansion;
    const expansion: { index: number; length?: number } = this.#expansion = { index: 0 };
    let text = this.whole(pattern);
    while (++expansion.index < (expansion.length ?? 0)) text = withItem(text, this.whole(pattern));
    this.#expansion = outer;
    return expansion.length === undefined ? `${text}...` : expansion.length === 0 ? "" : text;
  }
}

function withItem(list: string, item: string): string {
  if (list.length > MAX_LENGTH) throw new NotReadable();
  return list === "" || item === "" ? list + item : `${list}, ${item}`;
}

export function word(left: string): Part {
  return () => ({ left, base: left });
}

/** A tag for templates, which prints parts whole and arrays of them as lists. */
export function spell(strings: TemplateStringsArray, ...items: (string | Part | readonly Part[])[]): Part {
  return (printer) => ({
    left: items.reduce<string>((text, item, n) => {
      const spelt = typeof item === "string"
        ? item
        : typeof item === "function"
        ? printer.whole(item)
        : printer.list(item);
      return text + spelt + strings[n + 1];
    }, strings[0]),
  });
}

export function scoped(scope: Part | undefined, name: Part): Part {
  if (scope === undefined) return name;
  return (printer) => {
    const [prefix, { left, base, template }] = [`${printer.whole(scope)}::`, printer.print(name)];
    return { left: prefix + left, base, template: template && prefix + template };
  };
}

export function instance(name: Part, args: readonly Part[]): Part {
  return (printer) => {
    const { left, base } = printer.print(name);
    return { left: `${left}<${printer.list(args)}>`, base, template: left };
  };
}

export function expansion(pattern: Part): Part {
  return (printer) => ({ left: printer.expand(pattern) });
}

export function qualified(type: Part, qualifiers: string): Part {
  return (printer) => {
    const { left, right, shape } = printer.print(type);
    return { left: left + qualifiers, right, shape };
  };
}

function declared({ left, right = "", shape }: Text, declarator: string): Text {
  if (shape === undefined) return { left: left + declarator, right };
  return { left: `${left}${shape === "array" ? " " : ""}(${declarator}`, right: `)${right}` };
}

export function pointer(type: Part): Part {
  return (printer) => declared(printer.print(type), "*");
}

export function memberPointer(owner: Part, type: Part): Part {
  return (printer) => {
    const text = printer.print(type);
    return declared(text, `${text.shape === undefined ? " " : ""}${printer.whole(owner)}::*`);
  };
}

/** A reference to a reference is one reference, and `&` wins. */
export function reference(type: Part, outerSign: string): Part {
  return (printer) => {
    const inner = printer.print(type);
    const referent = { text: inner.referent?.text ?? inner, sign: inner.referent?.sign === "&" ? "&" : outerSign };
    return { ...declared(referent.text, referent.sign), referent };
  };
}

export function array(length: Part, element: Part): Part {
  return (printer) => {
    const { left, right = "", shape } = printer.print(element);
    return { left, right: ` [${printer.whole(length)}]${shape === "array" ? right.slice(1) : right}`, shape: "array" };
  };
}

/** A function's type, or with a name its declaration. */
export function callable(result: Part | undefined, name: Part | undefined, parameters: Part, tail: Part): Part {
  return (printer) => {
    const { left = "", right = "" } = result === undefined ? {} : printer.print(result);
    const space = result !== undefined && (name === undefined || right === "") ? " " : "";
    return {
      left: left + space + (name === undefined ? "" : printer.whole(name)),
      right: `(${printer.whole(parameters)})${right}${printer.whole(tail)}`,
      shape: "function",
    };
  };
}
