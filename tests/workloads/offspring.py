"""Starts a child in each of the ways named. Each child calls a function named by_WAY."""

import multiprocessing
import os
import shlex
import subprocess
import sys
import threading


def source(way):
    return f"def by_{way}(): pass\nby_{way}()"


def command(way):
    return [sys.executable, "-S", "-c", source(way)]


def work(way):
    exec(source(way), {})


def in_fork(*actions):
    if pid := os.fork():
        assert os.waitpid(pid, 0)[1] == 0
        return
    for action in actions:
        action()
    os._exit(0)


def start(way):
    if way == "fork_exec":
        in_fork(lambda: os.execv(sys.executable, command(way)))
    elif way == "posix_spawn":
        os.waitpid(os.posix_spawn(sys.executable, command(way), os.environ), 0)
    elif way == "vfork":
        subprocess.run(command(way), check=True)
    elif way == "system":
        os.system(shlex.join(command(way)))
    elif way == "fork":  # and a grandchild
        in_fork(lambda: work(way), lambda: in_fork(lambda: work(way)))
    elif way == "thread_fork":
        thread = threading.Thread(target=in_fork, args=[lambda: work(way)])
        thread.start()
        thread.join()
    else:
        child = multiprocessing.get_context(way).Process(target=work, args=[way])
        child.start()
        child.join()


if __name__ == "__main__":
    for name in sys.argv[1:]:
        start(name)
