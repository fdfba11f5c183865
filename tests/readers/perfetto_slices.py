"""Decodes a trace with Perfetto's own protos, and prints its slices and counters as JSON."""

import json
import sys
from collections import defaultdict
from pathlib import Path

from perfetto.protos.perfetto.trace.perfetto_trace_pb2 import Trace, TrackEvent

trace = Trace.FromString(Path(sys.argv[1]).read_bytes())
size = trace.ByteSize()
trace.DiscardUnknownFields()
assert trace.ByteSize() == size, "fields that Perfetto does not know"
assert trace.packet[0].sequence_flags == trace.packet[0].SEQ_INCREMENTAL_STATE_CLEARED

tracks, names, files, events = {}, {}, {0: None}, []
for packet in trace.packet:
    assert packet.trusted_packet_sequence_id
    names |= {name.iid: name.name for name in packet.interned_data.event_names}
    files |= {place.iid: place.file_name for place in packet.interned_data.source_locations}
    if packet.HasField("track_descriptor"):
        track = packet.track_descriptor
        parent = tracks[track.parent_uuid] if track.parent_uuid else {}
        assert track.uuid not in tracks
        tracks[track.uuid] = {
            "pid": parent.get("pid") or track.process.pid or track.thread.pid,
            "track": track.name or track.thread.thread_name,
            "lane": track.uuid,
        }
    else:
        events.append(packet)

# As the trace processor does: by time, and an end closes the innermost slice of its track.
slices, counters, running = [], [], defaultdict(list)
for packet in sorted(events, key=lambda packet: packet.timestamp):
    event, time = packet.track_event, packet.timestamp
    if event.type == TrackEvent.TYPE_SLICE_END:
        running[event.track_uuid].pop()["end"] = time
    elif event.type == TrackEvent.TYPE_COUNTER:
        value = getattr(event, event.WhichOneof("counter_value_field"))
        counters.append([tracks[event.track_uuid]["track"], time, value])
    else:
        slices.append(
            {
                **tracks[event.track_uuid],
                "name": event.name or names[event.name_iid],
                "kind": event.categories[0],
                "file": files[event.source_location_iid],
                "start": time,
                "end": time,
                "flows": list(event.flow_ids),
                "args": {
                    a.name: getattr(a, a.WhichOneof("value")) for a in event.debug_annotations
                },
            }
        )
        if event.type == TrackEvent.TYPE_SLICE_BEGIN:
            running[event.track_uuid].append(slices[-1])
assert not any(running.values()), "slices that never end"
json.dump({"slices": slices, "counters": counters}, sys.stdout)
