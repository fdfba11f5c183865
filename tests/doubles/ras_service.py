"""A rank with a real NCCL loaded, and a double of the RAS service, which NCCL starts with a GPU.

ras_service.py LIBRARY FORMAT: FORMAT is the best that it knows, "text" or "json". It answers with
the file "answer", or not at all without one, and prints "asked" for each request for the status and
"breach" for what the real service refuses or suffers from.
"""

import ctypes
import os
import select
import socket
import sys
from pathlib import Path

library, best_format = sys.argv[1:]
ctypes.CDLL(library)
host, port = os.environ.get("NCCL_RAS_ADDR", "127.0.0.1:28028").rsplit(":", 1)
network = socket.create_server(("127.0.0.1", 0))  # whose address names the host in an answer
service = socket.create_server((host, int(port)), reuse_port=True)


def send_status(client, chosen_format):
    print("asked")
    if chosen_format != best_format:
        print("breach: text was asked for, although there is JSON")
    if not Path("answer").exists():
        client.recv(1)
    elif not select.select([client], [], [], 0)[0]:
        client.sendall(Path("answer").read_bytes())
    # It spins at the input's end too. That gets no answer, but may be a client that has given up.
    elif client.recv(1):
        print("breach: the service spins on input after STATUS")


def serve(client):
    chosen_format = "text"
    for line in client.makefile("rb", buffering=0):
        command = line.decode().rstrip("\r\n").lower()
        if command.startswith("client protocol "):
            client.sendall(b"SERVER PROTOCOL 2\n")
        elif command.startswith("timeout ") and int(command.split()[1]) > 0:
            client.sendall(b"OK\n")
        elif command == "set format json" and best_format == "json":
            chosen_format = "json"
            client.sendall(b"OK\n")
        elif command == "set format json":
            client.sendall(b"ERROR: Unknown command " + line)
        elif command in ("status", "verbose status"):
            send_status(client, chosen_format)
            return
        else:
            print("breach:", command)


print("ready")
while True:
    if sys.stdin in select.select([sys.stdin, service], [], [])[0]:
        print(input())
        continue
    print("connected")
    with service.accept()[0] as connection:
        try:
            serve(connection)
        except ConnectionError:
            print("hung up")
