"""Sends requests until it is ended, or for half an hour: `client.py URL OUTPUT KIND...`.

Each KIND is one client. `new` opens a connection for every request and never retries. `kept` keeps its
connection, and tries once more on a new one if that was closed. Every request adds a line of JSON to OUTPUT.
"""

import json
import sys
import threading
import time
from http.client import HTTPConnection, HTTPException
from pathlib import Path
from urllib.parse import urlsplit

PAUSE, TIMEOUT, LIFETIME = 0.05, 60, 1800


def ask(connection):
    connection.request("GET", "/")
    response = connection.getresponse()
    body = response.read().decode()
    return json.loads(body) if response.status == 200 else {"error": f"{response.status} {body}"}


def keep_asking(kind, address, output):
    connection, end = HTTPConnection(address, timeout=TIMEOUT), time.monotonic() + LIFETIME
    while time.monotonic() < end:
        record = {"kind": kind, "retried": False, "at": time.time()}
        try:
            try:
                record |= ask(connection)
            except ConnectionError:
                if kind == "new":
                    raise
                connection.close()
                record["retried"] = True
                record |= ask(connection)
        except (OSError, HTTPException) as error:
            record["error"] = repr(error)
        if kind == "new" or "error" in record:
            connection.close()
        output.write(f"{json.dumps(record)}\n".encode())
        time.sleep(PAUSE)


if __name__ == "__main__":
    url, path, *kinds = sys.argv[1:]
    with Path(path).open("ab", buffering=0) as output:
        clients = [
            threading.Thread(target=keep_asking, args=(kind, urlsplit(url).netloc, output)) for kind in kinds
        ]
        for client in clients:
            client.start()
        for client in clients:
            client.join()
