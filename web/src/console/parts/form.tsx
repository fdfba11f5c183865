// Fields keep their own text, and a form reads it when it is sent.
import type { ComponentChildren, InputHTMLAttributes } from "preact";
import { useId } from "preact/hooks";
import { numberParam } from "../../router";
import { useAction } from "../calls";
import { listIn } from "../fleet";
import { Problem } from "./problem";
import "./form.css";

/** What is empty is undefined, which JSON leaves out, so that the server's default holds. */
export class Entries {
  constructor(private readonly data: FormData) {}

  all(name: string): string[] {
    return this.data.getAll(name) as string[];
  }

  text(name: string): string | undefined {
    return this.all(name)[0]?.trim() || undefined;
  }

  number(name: string): number | undefined {
    return numberParam(this.text(name));
  }

  list(name: string): string[] | undefined {
    const items = listIn(this.text(name) ?? "");
    return items.length ? items : undefined;
  }
}

interface FormProps {
  /** On the button. */
  verb: string;
  onSubmit: (entries: Entries) => Promise<unknown>;
  onCancel?: () => void;
  children: ComponentChildren;
}

export function Form({ verb, onSubmit, onCancel, children }: FormProps) {
  const { start, isBusy, error } = useAction();
  return (
    <form
      class="form"
      onSubmit={(event) => {
        event.preventDefault();
        const entries = new Entries(new FormData(event.currentTarget));
        start(() => onSubmit(entries));
      }}
    >
      {children}
      <footer>
        <button class="button primary" aria-busy={isBusy}>
          {verb}
        </button>
        {onCancel && (
          <button type="button" class="button" onClick={onCancel}>
            Cancel
          </button>
        )}
        <Problem error={error} />
      </footer>
    </form>
  );
}

export function Group({ title, children }: { title: string; children: ComponentChildren }) {
  return (
    <div class="form-group" role="group" aria-label={title}>
      <h3>{title}</h3>
      <div class="fields">{children}</div>
    </div>
  );
}

interface Labelled {
  name: string;
  label: string;
  hint?: ComponentChildren;
}

function Captioned({
  label,
  hint,
  children,
}: Labelled & { children: (ids: object) => ComponentChildren }) {
  const id = useId();
  return (
    <div class="field">
      <label for={id}>{label}</label>
      {children({ id, "aria-describedby": hint ? `${id}-hint` : undefined })}
      {hint && (
        <span class="note" id={`${id}-hint`}>
          {hint}
        </span>
      )}
    </div>
  );
}

type InputProps = Pick<
  InputHTMLAttributes<HTMLInputElement>,
  "min" | "max" | "step" | "required" | "placeholder" | "pattern" | "readOnly" | "onInput" | "title"
>;

type FieldProps = Labelled &
  InputProps & { initial?: string | number | null; suggestions?: string[] };

/** With `min` it takes a number. */
export function Field({ label, hint, initial, suggestions, ...input }: FieldProps) {
  const list = useId();
  const shared = { ...input, defaultValue: String(initial ?? ""), autocomplete: "off" };
  return (
    <Captioned name={input.name} label={label} hint={hint}>
      {(ids) =>
        suggestions ? (
          <>
            <input type="text" spellcheck={false} list={list} {...ids} {...shared} />
            <datalist id={list}>
              {suggestions.map((text) => (
                <option key={text} value={text} />
              ))}
            </datalist>
          </>
        ) : input.min === undefined ? (
          <input type="text" spellcheck={false} {...ids} {...shared} />
        ) : (
          <input type="number" {...ids} {...shared} />
        )
      }
    </Captioned>
  );
}

interface ChoiceProps extends Labelled {
  value: string;
  options: string[];
  onChange: (value: string) => void;
}

export function ChoiceField({ value, options, onChange, ...caption }: ChoiceProps) {
  return (
    <Captioned {...caption}>
      {(ids) => (
        <select
          {...ids}
          name={caption.name}
          value={value}
          onChange={(event) => onChange(event.currentTarget.value)}
        >
          {options.map((option) => (
            <option key={option} value={option}>
              {option}
            </option>
          ))}
        </select>
      )}
    </Captioned>
  );
}

interface ChecksProps {
  name: string;
  /** Each value, with what it means. */
  options: Record<string, string>;
  initial: string[];
}

export function Checks({ name, options, initial }: ChecksProps) {
  return (
    <div class="checks">
      {Object.entries(options).map(([value, meaning]) => (
        <label key={value}>
          <input
            type="checkbox"
            name={name}
            value={value}
            defaultChecked={initial.includes(value)}
          />
          {value} <span class="note">{meaning}</span>
        </label>
      ))}
    </div>
  );
}

type Entry = { entry_module?: string | null; entry_function?: string | null };

export function EntryFields({ entry_module, entry_function }: Entry) {
  return (
    <>
      <Field
        name="entry_module"
        label="Entry module"
        initial={entry_module}
        hint="Optional: training steps are found without it"
      />
      <Field
        name="entry_function"
        label="Entry function"
        initial={entry_function}
        hint="Each call is a step, as in Engine.generate"
      />
    </>
  );
}

export const entryIn = (entries: Entries) => ({
  entry_module: entries.text("entry_module"),
  entry_function: entries.text("entry_function"),
});
