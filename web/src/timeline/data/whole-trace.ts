// A saved page that holds every event answers searches and areas as the server would.
import { type Span, toNs, toUs } from "../model/span";
import type { AreaRow, EventDetails, Matches, Place, Position, TileAnswer } from "./answers";
import { matchingNames } from "./matching";
import type { Area, SearchStart } from "./source";
import { decodeTile, type LaneTile } from "./tile";

const compare = (a: Position, b: SearchStart) =>
  a.start_us - b.start_us || a.lane - (b.lane ?? -1) || a.row - (b.row ?? -1);

/** The index of the row's slice at that time, or else of the nearest within reach. */
export function sliceAt(tile: LaneTile, at: Position, within: number): number | undefined {
  const { start, end } = tile.slices;
  const time = toNs(at.start_us);
  const distance = (i: number) => Math.max(start[i]! - time, time - end[i]!, 0);
  const [first, last] = tile.slices.within(at.row, { from: time - within, to: time + within });
  let best: number | undefined;
  for (let i = first; i < last; i++)
    if (best === undefined || distance(i) <= distance(best)) best = i;
  return best;
}

export function withNeighbours(tile: LaneTile, index: number): EventDetails {
  const { slices } = tile;
  const inRow = (i: number) => (slices.row[i] === slices.row[index] ? tile.place(slices, i) : null);
  return { ...tile.place(slices, index), previous: inRow(index - 1), next: inRow(index + 1) };
}

const GPU_WORK = new Set(["kernel", "copy", "set"]);

/** The time that any of the spans covers, so that a call within itself counts once. */
function covered(spans: Span[]): number {
  let [total, reach] = [0, -Infinity];
  for (const { from, to } of spans.toSorted((a, b) => a.from - b.from)) {
    total += Math.max(to - Math.max(from, reach), 0);
    reach = Math.max(reach, to);
  }
  return total;
}

export class WholeTrace {
  readonly lanes: Map<number, LaneTile>;

  constructor(private readonly answer: TileAnswer) {
    this.lanes = new Map(decodeTile(answer).map((tile) => [tile.lane, tile]));
  }

  selfTimes(lane: number): number[] {
    return this.answer.lanes.find((answer) => answer.lane === lane)?.slices?.self ?? [];
  }

  search(text: string, start: SearchStart): Matches {
    const isMatch = matchingNames(this.answer, text);
    let [first, last, next, previous]: (Place | null)[] = [];
    let [count, before, after] = [0, 0, 0];
    for (const tile of this.lanes.values())
      for (const [index, name] of tile.slices.name.entries()) {
        if (!isMatch[name]) continue;
        const place = tile.place(tile.slices, index);
        const side = compare(place, start);
        count++;
        if (side < 0) before++;
        if (side > 0) after++;
        if (!first || compare(place, first) < 0) first = place;
        if (!last || compare(place, last) > 0) last = place;
        if (side > 0 && (!next || compare(place, next) < 0)) next = place;
        if (side < 0 && (!previous || compare(place, previous) > 0)) previous = place;
      }
    return {
      count,
      next: next ?? first ?? null,
      previous: previous ?? last ?? null,
      next_number: count ? ((count - after) % count) + 1 : null,
      previous_number: before || count || null,
    };
  }

  area({ from, to, lanes }: Area): AreaRow[] {
    const sums = new Map<number, Record<"count" | "lengths" | "total" | "self", number>>();
    for (const lane of lanes) {
      const slices = this.lanes.get(lane)?.slices;
      const selfTimes = this.selfTimes(lane);
      if (!slices) continue;
      const inside = (i: number) => Math.min(slices.end[i]!, to) - Math.max(slices.start[i]!, from);
      const calls = new Map<number, Span[]>();
      for (const [i, name] of slices.name.entries()) {
        const span = { from: slices.start[i]!, to: slices.end[i]! };
        if (span.from >= to || (span.to <= from && span.from < from)) continue;
        let self = selfTimes[i]!;
        if (inside(i) < span.to - span.from) {
          // A cut event keeps what its children leave of the part inside.
          const hasChildren = self < span.to - span.from;
          const [first, last] = hasChildren ? slices.within(slices.row[i]! + 1, span) : [0, 0];
          self = inside(i);
          for (let child = first; child < last; child++)
            if (slices.start[child]! >= span.from && slices.end[child]! <= span.to)
              self -= Math.max(inside(child), 0);
        }
        const sum = sums.get(name) ?? { count: 0, lengths: 0, total: 0, self: 0 };
        sums.set(name, sum);
        sum.count++;
        sum.lengths += inside(i);
        sum.self += self;
        if (!calls.has(name)) calls.set(name, []);
        calls.get(name)!.push({ from: Math.max(span.from, from), to: Math.min(span.to, to) });
      }
      for (const [name, spans] of calls)
        sums.get(name)!.total += GPU_WORK.has(this.answer.kinds[name]!)
          ? spans.reduce((total, span) => total + span.to - span.from, 0)
          : covered(spans);
    }
    return [...sums]
      .sort(([, a], [, b]) => b.total - a.total)
      .map(([name, { count, lengths, total, self }]) => ({
        name: this.answer.names[name]!,
        kind: this.answer.kinds[name]!,
        count,
        total_us: toUs(total),
        self_us: toUs(self),
        mean_us: toUs(Math.floor(lengths / count)),
        communicates: this.answer.communicates[name] === 1,
      }));
  }
}
