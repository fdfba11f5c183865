import { useLayoutEffect, useRef } from "preact/hooks";

/** A ref for a dialog, which is modal for as long as it is mounted. */
export function useModal() {
  const ref = useRef<HTMLDialogElement>(null);
  useLayoutEffect(() => {
    const dialog = ref.current!;
    dialog.showModal();
    // Closing, unlike removal, gives the focus back.
    return () => dialog.close();
  }, []);
  return ref;
}
