import { useState } from "preact/hooks";
import { SearchBox } from "../../components/controls";
import { formatCount } from "../../format";
import { matcher } from "../../search";

const MOST_SHOWN = 100;

export interface Item {
  name: string;
  detail: string;
}

interface ChecklistProps {
  /** The form's entry, and the plural noun for the items. */
  name: string;
  items: Item[];
  initial: string[];
  /** Shown if there are no items. */
  lack: string;
}

/** Chooses some of thousands. Those that were chosen at the start come first. */
export function Checklist({ name, items, initial, lack }: ChecklistProps) {
  const [chosen, setChosen] = useState(initial);
  const [search, setSearch] = useState("");
  const details = new Map(items.map(({ name, detail }) => [name, detail]));
  const matches = matcher(search);
  const found = [...new Set([...initial, ...details.keys()])].filter((item) =>
    matches(`${item} ${details.get(item) ?? ""}`),
  );
  const toggle = (item: string) =>
    setChosen(chosen.includes(item) ? chosen.filter((other) => other !== item) : [...chosen, item]);

  return (
    <div class="checklist">
      <div class="toolbar">
        <SearchBox
          label={`Search ${name}`}
          value={search}
          onChange={setSearch}
          onEnter={(event) => event.preventDefault()}
        />
        <span class="spacer" />
        <span class="note" role="status">
          {formatCount(chosen.length)} chosen
        </span>
        <button
          type="button"
          class="link"
          onClick={() => setChosen([...new Set([...chosen, ...found])])}
        >
          {search ? "All found" : "All"}
        </button>
        <button type="button" class="link" onClick={() => setChosen([])}>
          None
        </button>
      </div>
      <ul>
        {found.slice(0, MOST_SHOWN).map((item) => (
          <li key={item}>
            <label>
              <input
                type="checkbox"
                checked={chosen.includes(item)}
                onChange={() => toggle(item)}
              />
              <bdi class="clipped">{item}</bdi>
              <span class="note clipped">{details.get(item) ?? "not reported now"}</span>
            </label>
          </li>
        ))}
        {found.length > MOST_SHOWN && (
          <li class="note">{formatCount(found.length - MOST_SHOWN)} more; search to find them</li>
        )}
        {!found.length && (
          <li class="note">{items.length ? "Nothing matches the search." : lack}</li>
        )}
      </ul>
      {chosen.map((item) => (
        <input key={item} type="hidden" name={name} value={item} />
      ))}
    </div>
  );
}
