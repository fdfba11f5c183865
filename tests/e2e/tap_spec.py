"""A second implementation of .tap, from docs/internals/format.md. It shares no code with gputap."""

import ctypes
import io
import struct
from pathlib import Path

HEADER = b"\x89TAP\r\n\x1a\n" + struct.pack("<Q", 1)
CHUNK = struct.Struct("<QIIIIQqq")
DICTIONARY, METADATA, EVENTS, END, DERIVED = 1, 2, 3, 4, 5

zstd, xxhash = ctypes.CDLL("libzstd.so.1"), ctypes.CDLL("libxxhash.so.0")
zstd.ZSTD_decompress.argtypes = [ctypes.c_char_p, ctypes.c_size_t] * 2
xxhash.XXH3_64bits.argtypes = [ctypes.c_char_p, ctypes.c_size_t]
xxhash.XXH3_64bits.restype = xxhash.XXH3_64bits_withSeed.restype = ctypes.c_uint64
xxhash.XXH3_64bits_withSeed.argtypes = [ctypes.c_char_p, ctypes.c_size_t, ctypes.c_uint64]


def zigzag(number):
    return 2 * number if number >= 0 else -2 * number - 1


def unzigzag(code):
    return code >> 1 ^ -(code & 1)


def to_signed(bits):
    return (bits + 2**63) % 2**64 - 2**63


class Fields(io.BytesIO):
    def more(self):
        return self.tell() < len(self.getbuffer())

    def uint(self):
        byte = self.read(1)[0]
        return byte if byte < 128 else byte - 128 + (self.uint() << 7)

    def int(self):
        return unzigzag(self.uint())

    def real(self):
        return struct.unpack("<d", self.read(8))[0]

    def text(self):
        return b"".join(iter(lambda: self.read(1).strip(b"\0"), b"")).decode()

    def block(self):
        return self.read(self.uint())

    def args(self):
        found = {}
        while self.more():
            key = self.text()
            found[key] = [self.int, self.real, self.text, self.text][self.uint()]()
        return found

    def inline_args(self):
        return Fields(self.block()).args()


def chunks(path):
    """Yields each chunk's offset, header and columns."""
    data, offset = Path(path).read_bytes(), len(HEADER)
    assert data.startswith(HEADER)
    while offset < len(data):
        header = CHUNK.unpack_from(data, offset)
        whole = data[offset : offset + CHUNK.size + header[2]]
        assert header[0] == xxhash.XXH3_64bits(whole[8:], len(whole) - 8)
        body, columns = Fields(whole[CHUNK.size :]), {}
        while body.more():
            id, size, stored = body.uint(), body.uint(), body.block()
            if len(stored) != size:
                room = ctypes.create_string_buffer(size)
                assert zstd.ZSTD_decompress(room, size, stored, len(stored)) == size
                stored = room.raw
            columns[id] = stored
        yield offset, header, columns
        offset += len(whole)


def records(columns):
    fields = Fields(columns[0])
    while fields.more():
        yield fields.uint(), Fields(fields.block())


def decode_events(header, columns):
    _, _, _, track, count, _, clock, _ = header
    fields = {id: Fields(data) for id, data in columns.items()}
    events, stack, last = [], [], {11: 0, 12: 0}

    def take(id):
        return fields[id].uint() if id in fields else 0

    def tick(low):
        nonlocal clock
        clock += take(low) + 128 * unzigzag(take(low + 1))
        return clock

    def sparse(id):
        code = take(id)
        if code:
            last[id] = to_signed(last[id] + unzigzag(code - (code <= zigzag(to_signed(-last[id])))))
        return last[id] if code else 0

    for _ in range(count):
        for _ in range(take(0)):
            stack.pop()["end"] = tick(3)
        event = {"track": track, "start": tick(1), "value": sparse(11), "link": sparse(12) % 2**64}
        for id, name in enumerate(["kind", "flags", "symbol", "site", "stack", "args"], 5):
            event[name] = take(id)
        events.append(event)
        stack.append(event)
    while stack:
        stack.pop()["end"] = tick(3)
    assert not any(column.more() for column in fields.values())
    return events


RECORDS = {
    (DICTIONARY, 1): ("text", "text"),
    (DICTIONARY, 2): ("symbol", "uint uint uint uint uint"),
    (DICTIONARY, 3): ("frame", "uint uint"),
    (DICTIONARY, 4): ("args", "args"),
    (METADATA, 1): ("host", "uint text"),
    (METADATA, 2): ("anchor", "uint int int"),
    (METADATA, 3): ("process", "uint uint int int int text inline_args"),
    (METADATA, 4): ("device", "uint int text inline_args"),
    (METADATA, 5): ("track", "uint uint uint int int text"),
    (METADATA, 6): ("source", "uint text uint text uint"),
    (METADATA, 7): ("window", "int int text"),
    (METADATA, 8): ("lost", "uint text"),
}


def read(path):
    """The file's events, and its records by name, in the order stored."""
    found = {"event": [], **{name: [] for name, _ in RECORDS.values()}}
    for _, header, columns in chunks(path):
        if header[1] == EVENTS:
            found["event"] += decode_events(header, columns)
        elif header[1] != END:
            for tag, fields in records(columns):
                name, types = RECORDS[header[1], tag]
                found[name].append(tuple(getattr(fields, type)() for type in types.split()))
                assert not fields.more()
    return found


def encode_uint(number):
    return bytes([number] if number < 128 else [number % 128 + 128, *encode_uint(number >> 7)])


def encode_chunk(header, columns):
    """Uncompressed, with a size and checksum to match."""
    body = b"".join(
        encode_uint(id) + 2 * encode_uint(len(column)) + column for id, column in columns.items()
    )
    return seal(header, body)


def seal(header, body):
    _, type, _, *rest = header
    covered = CHUNK.pack(0, type, len(body), *rest)[8:] + body
    return struct.pack("<Q", xxhash.XXH3_64bits(covered, len(covered))) + covered


def rewrite(path, change):
    """Without an index, and with the columns that change(type, columns) gives. Blobs stay valid."""
    data, fingerprint = HEADER, 0
    for _, header, columns in chunks(path):
        if header[1] == DERIVED:
            own = xxhash.XXH3_64bits(struct.pack("<Q", fingerprint), 8)
            header = (*header[:-1], to_signed(own))
        chunk = encode_chunk(header, {} if header[1] == END else change(header[1], columns))
        if header[1] not in (DERIVED, END):
            fingerprint = xxhash.XXH3_64bits_withSeed(chunk, 8, fingerprint)
        data += chunk
    Path(path).write_bytes(data)


def substitute(path, old, new):
    """Rewrites the file with bytes that gputap would never write."""
    assert len(old) == len(new)
    rewrite(path, lambda _, columns: {id: data.replace(old, new) for id, data in columns.items()})
    assert new in Path(path).read_bytes()
