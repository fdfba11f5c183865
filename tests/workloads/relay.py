"""Two hosts take turns, so the order of their calls is known. 'south' serves first."""

import select
import socket

TURNS = 5


def serve():
    pass


def reply():
    pass


def pause():
    select.select([], [], [], 0.03)


def connect():
    while True:
        try:
            return socket.create_connection(("north", 7000))
        except ConnectionRefusedError:
            pause()


if socket.gethostname() == "south":
    peer, act = connect(), serve
else:
    peer, act = socket.create_server(("", 7000)).accept()[0], reply
for turn in range(TURNS):
    if turn or act is reply:
        peer.recv(1)
    pause()
    act()
    peer.send(b".")
peer.recv(1)
