import { useMemo } from "preact/hooks";
import { type Answer, useAnswer } from "../../use-answer";
import type { OfProcess } from "./host-rows";
import { deviceKey, type OnDevice } from "./rows";

function useRowsLike<Key, Row extends Key>(
  report: string,
  chosen: Key,
  keyOf: (row: Key) => unknown,
): Answer<Row[]> {
  const answer = useAnswer<Row[]>("stats", { report });
  const key = keyOf(chosen);
  const data = useMemo(() => answer.data?.filter((row) => keyOf(row) === key), [answer.data, key]);
  return { ...answer, data };
}

/** One device's rows of a report. */
export const useRows = <Row extends OnDevice>(report: string, device: OnDevice) =>
  useRowsLike<OnDevice, Row>(report, device, deviceKey);

/** One process's. */
export const useRowsOf = <Row extends OfProcess>(report: string, owner: OfProcess) =>
  useRowsLike<OfProcess, Row>(report, owner, ({ process }) => process);
