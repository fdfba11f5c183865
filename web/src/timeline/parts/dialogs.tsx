// The list of keys, and the pickers of a track and of a command.
import { useModal } from "../../components/use-modal";
import type { ComponentChildren } from "preact";
import { useLayoutEffect, useState } from "preact/hooks";
import type { Command } from "../input/commands";
import type { Timeline } from "../model/timeline";
import { laneTitle, laneWords, textFilter } from "../model/tracks";
import { IconButton } from "./icon";
import "./dialogs.css";

const MOST_CHOICES = 200;
const GESTURES: [string, string[]][] = [
  ["Zoom in and out", ["W", "S"]],
  ["Pan", ["A", "D"]],
  ["Zoom at the pointer", ["Ctrl+wheel", "pinch"]],
  ["Pan with the mouse", ["Shift+drag", "Alt+drag", "Alt+wheel"]],
  ["Select an area", ["drag"]],
  ["Fit an event", ["double click"]],
  ["Search events", ["/"]],
];

interface Choice extends Command {
  words?: string;
}

function Keys({ keys }: { keys: string[] }) {
  return (
    <span class="tl-keys">
      {keys.map((key) => (
        <kbd key={key}>{key}</kbd>
      ))}
    </span>
  );
}

function Dialog({
  label,
  close,
  children,
}: {
  label: string;
  close: () => void;
  children: ComponentChildren;
}) {
  const ref = useModal();
  return (
    <dialog
      class="tl-dialog"
      ref={ref}
      aria-label={label}
      onCancel={close}
      onClick={(event) => event.target === ref.current && close()}
    >
      {children}
    </dialog>
  );
}

function Picker({
  label,
  choices,
  close,
}: {
  label: string;
  choices: Choice[];
  close: () => void;
}) {
  const [text, setText] = useState("");
  const [index, setIndex] = useState(0);
  const passes = textFilter(text);
  const found = choices.filter(({ title, words }) => passes(words ?? title)).slice(0, MOST_CHOICES);
  useLayoutEffect(
    () => document.getElementById(`tl-choice-${index}`)?.scrollIntoView({ block: "nearest" }),
    [index],
  );

  function choose(choice: Choice | undefined) {
    close();
    choice?.run();
  }

  function onKeyDown(event: KeyboardEvent) {
    const move = { ArrowDown: 1, ArrowUp: found.length - 1 }[event.key];
    if (event.key === "Enter") choose(found[index]);
    else if (move !== undefined) setIndex((index + move) % found.length || 0);
    else return;
    event.preventDefault();
  }

  function onInput(value: string) {
    setText(value);
    setIndex(0);
  }

  return (
    <Dialog label={label} close={close}>
      <div class="tl-picker">
        <input
          type="text"
          role="combobox"
          aria-label={label}
          aria-expanded
          aria-controls="tl-choices"
          aria-activedescendant={`tl-choice-${index}`}
          placeholder={label}
          spellcheck={false}
          value={text}
          onInput={(event) => onInput(event.currentTarget.value)}
          onKeyDown={onKeyDown}
        />
        <ul id="tl-choices" role="listbox" aria-label={label}>
          {found.map((choice, i) => (
            <li
              key={i}
              id={`tl-choice-${i}`}
              role="option"
              aria-selected={i === index}
              onClick={() => choose(choice)}
            >
              {choice.title}
              <Keys keys={choice.keys} />
            </li>
          ))}
        </ul>
        {!found.length && <p class="muted">Nothing matches.</p>}
      </div>
    </Dialog>
  );
}

export function Dialogs({ timeline, commands }: { timeline: Timeline; commands: Command[] }) {
  const close = () => timeline.change({ dialog: undefined });
  const { dialog } = timeline.state;
  if (dialog === "commands")
    return <Picker key={dialog} label="Run a command" choices={commands} close={close} />;
  if (dialog === "tracks") {
    const tracks = timeline.layout.lanes.map((lane): Choice => {
      const process = timeline.process(lane.process)!;
      const run = () => timeline.showTrack(lane.id);
      return { title: laneTitle(lane, process), words: laneWords(lane, process), keys: [], run };
    });
    return <Picker key={dialog} label="Find a track" choices={tracks} close={close} />;
  }
  if (!dialog) return null;
  const rows = [...GESTURES, ...commands.map(({ title, keys }) => [title, keys] as const)];
  return (
    <Dialog label="Keys" close={close}>
      <div class="tl-help">
        <header>
          <h2>Keys</h2>
          <IconButton icon="close" label="Close" keys="Esc" onClick={close} />
        </header>
        <ul>
          {rows
            .filter(([, keys]) => keys.length)
            .map(([title, keys]) => (
              <li key={title}>
                {title}
                <Keys keys={keys} />
              </li>
            ))}
        </ul>
      </div>
    </Dialog>
  );
}
