import { change, path } from "../calls";
import { fileLink, goTo, progressPage, reportPage } from "../links";
import { hasReport, isActive, MERGED_FILE, targetOf } from "../records";
import type { ConsoleRecord } from "../rows";
import { useRights } from "../session";
import type { Ask } from "./dialog";

interface ActionsProps {
  record: ConsoleRecord;
  start: (action: () => Promise<unknown>) => void;
  ask: Ask;
  onDeleted?: () => void;
  areButtons?: boolean;
}

export function RecordActions({ record, start, ask, onDeleted, areButtons }: ActionsProps) {
  const { id, kind } = record;
  const { operates } = useRights();
  const look = areButtons ? "button" : "link";
  const cancel = () => change("POST", path`records/${id}/cancel`);
  const rerun = async () =>
    goTo(progressPage((await change<ConsoleRecord>("POST", path`records/${id}/rerun`)).id));
  const remove = () =>
    ask({
      verb: "Delete",
      subject: `record ${id}`,
      consequence: `The report and traces of this ${kind} (${targetOf(record)}) are deleted for everyone.`,
      action: () => change("DELETE", path`records/${id}`).then(onDeleted),
    });
  return (
    <span class="actions">
      {hasReport(record) && (
        <>
          <a class={`${look} primary`} href={reportPage(id)}>
            Report
          </a>
          <a class={look} href={fileLink(id, MERGED_FILE)} download>
            Download
          </a>
        </>
      )}
      {operates && isActive(record) && (
        <button class={look} onClick={() => start(cancel)}>
          Cancel
        </button>
      )}
      {operates && !isActive(record) && kind !== "upload" && (
        <button class={look} onClick={() => start(rerun)}>
          Rerun
        </button>
      )}
      {operates && !isActive(record) && (
        <button class={look} onClick={remove}>
          Delete
        </button>
      )}
    </span>
  );
}
