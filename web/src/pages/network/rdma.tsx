import {
  bytesColumn,
  type Column,
  countColumn,
  shareColumn,
  textColumn,
} from "../../components/columns";
import type { Counter } from "../../components/counters";
import { DevicePanel } from "../../components/device-panel";

/** A row of the `rdma` report. */
interface Port {
  host: string | null;
  port: string;
  link_layer: string | null;
  speed_gbps: number | null;
  sent_bytes: number | null;
  received_bytes: number | null;
  peak_share: number | null;
  rx_read_requests: number | null;
  rx_write_requests: number | null;
  link_errors: number | null;
  packet_losses: number | null;
  transmit_wait_ticks: number | null;
  congestion_notices: number | null;
}

const COLUMNS: Column<Port>[] = [
  textColumn("host", "Host", { width: 70 }),
  textColumn("port", "Port", { width: 116 }),
  textColumn("link_layer", "Link", { width: 88, grow: 0 }),
  countColumn("speed_gbps", "Gb/s", { width: 58 }),
  bytesColumn("sent_bytes", "Sent"),
  bytesColumn("received_bytes", "Received"),
  shareColumn("peak_share", "Peak", { hint: "The busiest 100 ms, against the link's speed" }),
  countColumn("rx_read_requests", "Reads", { width: 108, hint: "Read requests received" }),
  countColumn("rx_write_requests", "Writes", { width: 108, hint: "Write requests received" }),
  countColumn("link_errors", "Errors", { width: 66, hint: "Of the physical link" }),
  countColumn("packet_losses", "Losses", { width: 72, hint: "Packets dropped or sent again" }),
  countColumn("transmit_wait_ticks", "Wait", { width: 108, hint: "Ticks without a credit" }),
  countColumn("congestion_notices", "Notices", { hint: "Congestion notices acted on" }),
];

/** Leaves out the charts that would be flat at zero. */
const eventful = (all: Counter[]) =>
  all.filter(({ name }) => all.some((other) => other.name === name && other.max > 0));

export function Rdma() {
  return (
    <DevicePanel
      title="RDMA"
      source="rdma"
      label="RDMA ports"
      columns={COLUMNS}
      maxRows={10}
      sortKey="ports"
      charted={eventful}
    />
  );
}
