import type { ComponentChildren } from "preact";
import { Await } from "../../components/states";
import { sentence } from "../../format";
import type { Polled } from "../calls";

export function Problem({ error, children }: { error?: Error; children?: ComponentChildren }) {
  if (!error) return null;
  return (
    <p class="problem" role="alert">
      {sentence(error.message)} {children}
    </p>
  );
}

interface LiveProps<T> {
  answer: Polled<T>;
  children: (data: T) => ComponentChildren;
}

/** Like Await, but an answer that cannot be refreshed stays on show, and says so. */
export function Live<T>({ answer, children }: LiveProps<T>) {
  return (
    <>
      <Problem error={answer.staleness}>This is as last read.</Problem>
      <Await answer={answer}>{children}</Await>
    </>
  );
}
