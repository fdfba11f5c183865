"""Threads and TCP transfers of known sizes. It evaluates each line of input."""

import ctypes
import json
import resource
import socket
import struct
import sys
import threading
import time

PR_SET_NAME, PR_GET_NAME = 15, 16
sockets, kept = {}, []


def in_thread(name, work):
    """Leaves the thread alive, and returns its id and the kernel's account of it."""
    account, done = {}, threading.Event()

    def run():
        work()
        usage = resource.getrusage(resource.RUSAGE_THREAD)
        account.update(id=threading.get_native_id(), cpu=time.thread_time(), slept=usage.ru_nvcsw)
        done.set()
        threading.Event().wait()

    # It inherits the name, since a trace keeps the one that a thread had when first seen.
    prctl, own = ctypes.CDLL(None).prctl, ctypes.create_string_buffer(16)
    prctl(PR_GET_NAME, own)
    prctl(PR_SET_NAME, name.encode())
    threading.Thread(target=run, daemon=True).start()
    prctl(PR_SET_NAME, own)
    done.wait()
    return account


def spin(seconds):
    end = time.thread_time() + seconds
    while time.thread_time() < end:
        pass


def nap(count):
    for _ in range(count):
        time.sleep(0.002)


def idle(count):
    for _ in range(count):
        threading.Thread(target=threading.Event().wait, daemon=True).start()


def brief_thread(seconds):
    thread = threading.Thread(target=time.sleep, args=[seconds])
    began = time.monotonic()
    thread.start()
    thread.join()
    return {"id": thread.native_id, "sleep": seconds, "lifetime": time.monotonic() - began}


def allocate(size):
    kept.append(b"x" * size)


def listen(name, host):
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    sockets[name] = socket.create_server((host, 0), family=family)
    return sockets[name].getsockname()[1]


def connect(name, host, port):
    sockets[name] = socket.create_connection((host, port))
    return sockets[name].getsockname()[1]


def accept(name, listener):
    sockets[name] = sockets[listener].accept()[0]


def send(name, size):
    block = bytes(1 << 20)
    for done in range(0, size, len(block)):
        sockets[name].sendall(memoryview(block)[: size - done])


def receive(name, size):
    block = bytearray(1 << 20)
    while size:
        size -= sockets[name].recv_into(block, min(size, len(block)))


def close(name):
    sockets.pop(name).close()


def retransmits(name):
    """tcpi_total_retrans"""
    info = sockets[name].getsockopt(socket.IPPROTO_TCP, socket.TCP_INFO, 104)
    return struct.unpack_from("I", info, 100)[0]


def lose_packets(name, share):
    """A socket filter that draws a random number for each packet that arrives."""
    load_random, jump_if_above, give = (0x20, 0, 0, 0xFFFFF038), 0x25, 0x06
    steps = [
        load_random,
        (jump_if_above, 0, 1, int(share * 2**32)),
        (give, 0, 0, 2**32 - 1),
        (give, 0, 0, 0),
    ]
    code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *step) for step in steps))
    program = struct.pack("HP", len(steps), ctypes.addressof(code))
    sockets[name].setsockopt(socket.SOL_SOCKET, 26, program)  # SO_ATTACH_FILTER


print("ready")
for line in sys.stdin:
    print("done", json.dumps(eval(line)))
