"""On PYTHONPATH, this notes each host that Python turns to, and allows only loopback."""

import os
import sys

HOST_OF = {
    "socket.getaddrinfo": lambda host, *_: host,
    "socket.gethostbyname": lambda host: host,
    "socket.connect": lambda _, address: isinstance(address, tuple) and address[0],
    "socket.sendto": lambda _, address: isinstance(address, tuple) and address[0],
}


def watch(event, arguments):
    if event in HOST_OF and (host := HOST_OF[event](*arguments)):
        host = host.decode() if isinstance(host, bytes) else host
        with open(os.environ["WATCHED_HOSTS"], "a") as log:  # noqa: PTH123
            print(host, file=log)
        if host != "127.0.0.1":
            raise OSError(f"{host} is not loopback")


sys.addaudithook(watch)
