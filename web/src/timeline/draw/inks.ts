// The colours of events: a hue for what an event is, and a shade for its name.
import { themeValue } from "../../theme";
import type { Names } from "../data/answers";
import { matcher } from "../data/matching";

type Rgb = [number, number, number];

const MOST_SHARED = 10_000;

export const LEGEND = {
  python: "Python",
  operator: "Operator",
  api: "CUDA or native",
  marker: "Range",
  compute: "Kernel",
  communication: "Communication",
  memory: "Copy",
};

const HUES: Record<string, string | undefined> = {
  function: "python",
  builtin: "python",
  module: "python",
  frame: "python",
  native_frame: "api",
  kernel_frame: "api",
  gc: "input",
  operator: "operator",
  runtime: "api",
  driver: "api",
  kernel: "compute",
  copy: "memory",
  set: "memory",
  sync: "idle",
  os_call: "idle",
  step: "idle",
  mark: "warning",
  gap: "critical",
};

/** The theme's variable for an event. */
export function hueOf(kind: string, communicates: boolean): string {
  return communicates ? "communication" : (HUES[kind] ?? "marker");
}

/** Colours are little-endian RGB words without alpha, as ImageData holds them. */
export interface Ink {
  fill: number;
  /** For merged events, whose names are many. */
  plain: number;
  /** For rare events and specks that match the search. */
  strong: number;
  /** For merged events with a match among them. */
  lit: number;
  text: string;
  label: string;
  /** Undefined without a search. */
  matches?: boolean;
}

const mix = (a: Rgb, b: Rgb, part: number) =>
  a.map((value, i) => value + (b[i]! - value) * part) as Rgb;
const word = ([red, green, blue]: Rgb) => red | (green << 8) | (blue << 16);
const brightness = ([red, green, blue]: Rgb) => 0.3 * red + 0.59 * green + 0.11 * blue;

function rgbOf(variable: string): Rgb {
  const context = new OffscreenCanvas(1, 1).getContext("2d")!;
  // The canvas gives it back as #rrggbb, however the style sheet was minified.
  context.fillStyle = themeValue(`--${variable}`);
  const hex = context.fillStyle;
  return [1, 3, 5].map((at) => parseInt(hex.slice(at, at + 2), 16)) as Rgb;
}

function shadeOf(name: string): number {
  let hash = 0;
  for (let i = 0; i < name.length; i++) hash = Math.imul(hash ^ name.charCodeAt(i), 0x9e3779b1);
  return (hash >>> 24) / 128 - 1;
}

/** The start of a name is all that fits, so it must not be spent on namespaces. */
const labelOf = (name: string) => name.slice(0, 400).replace(/^aten::|^nn\.Module: /, "");

export class Inks {
  private readonly colours = new Map<string, Rgb>();
  private readonly byKind = new Map<string, Map<string, Ink>>();
  private readonly tables = new WeakMap<Names, Ink[]>();
  private readonly isMatch: ReturnType<typeof matcher> | undefined;
  private readonly faintText = themeValue("--text-faint");
  readonly font = `11px ${themeValue("--font")}`;

  constructor(search: string) {
    this.isMatch = search ? matcher(search) : undefined;
  }

  css(variable: string, alpha = 1): string {
    return `rgb(${this.rgb(variable).join(" ")} / ${alpha})`;
  }

  /** By the index of a tile's names. */
  of(names: Names): Ink[] {
    let table = this.tables.get(names);
    table ??= names.names.map((_, i) => this.shared(names, i));
    this.tables.set(names, table);
    return table;
  }

  private rgb(variable: string): Rgb {
    if (!this.colours.has(variable)) this.colours.set(variable, rgbOf(variable));
    return this.colours.get(variable)!;
  }

  /** Neighbouring tiles have much the same names. */
  private shared(names: Names, i: number): Ink {
    const [name, kind] = [names.names[i]!, names.kinds[i]!];
    const byName = this.byKind.get(kind) ?? new Map<string, Ink>();
    const ink =
      byName.get(name) ?? this.ink(name, names.short_names[i]!, kind, names.communicates[i] === 1);
    if (byName.size >= MOST_SHARED) byName.clear();
    this.byKind.set(kind, byName.set(name, ink));
    return ink;
  }

  private ink(name: string, shortName: string, kind: string, communicates: boolean): Ink {
    const [surface, text] = [this.rgb("surface"), this.rgb("text")];
    const matches = this.isMatch?.(name, shortName);
    const hue = this.rgb(hueOf(kind, communicates));
    const plain = matches === false ? mix(hue, surface, 0.75) : hue;
    const shade = kind === "step" || matches === false ? 0 : shadeOf(name);
    const fill = shade < 0 ? mix(plain, text, -0.06 * shade) : mix(plain, surface, 0.25 * shade);
    return {
      fill: word(fill),
      plain: word(matches === false ? plain : mix(hue, text, 0.06)),
      strong: word(matches === false ? plain : mix(hue, text, matches ? 0.35 : 0.45)),
      lit: word(mix(hue, text, 0.35)),
      text: matches === false ? this.faintText : brightness(fill) > 135 ? "#10141a" : "#ffffff",
      label: labelOf(kind === "kernel" ? shortName || name : name),
      matches,
    };
  }
}
