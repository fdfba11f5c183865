import type { ComponentChildren } from "preact";
import { useState } from "preact/hooks";
import { useModal } from "../../components/use-modal";
import { useAction } from "../calls";
import { Problem } from "./problem";

interface DialogProps {
  title: string;
  onClose: () => void;
  children: ComponentChildren;
}

export function Dialog({ title, onClose, children }: DialogProps) {
  return (
    <dialog class="console-dialog" ref={useModal()} aria-label={title} onCancel={onClose}>
      <h2>{title}</h2>
      {children}
    </dialog>
  );
}

export interface Question {
  /** On the button, and before `subject` in the title. */
  verb: string;
  subject: string;
  consequence: string;
  action: () => Promise<unknown>;
}

export type Ask = (question: Question) => void;

/** The dialog belongs to the page and not to a row, since rows move while it is open. */
export function useConfirmation(): [ComponentChildren, Ask] {
  const [question, ask] = useState<Question | null>(null);
  return [question && <Confirmation {...question} onClose={() => ask(null)} />, ask];
}

function Confirmation(props: Question & { onClose: () => void }) {
  const { verb, subject, consequence, action, onClose } = props;
  const { start, isBusy, error } = useAction();
  return (
    <Dialog title={`${verb} ${subject}?`} onClose={onClose}>
      <p>{consequence}</p>
      <Problem error={error} />
      <footer>
        <button class="button" onClick={onClose}>
          Keep it
        </button>
        <button
          class="button danger"
          aria-busy={isBusy}
          onClick={() => start(() => action().then(onClose))}
        >
          {verb}
        </button>
      </footer>
    </Dialog>
  );
}
