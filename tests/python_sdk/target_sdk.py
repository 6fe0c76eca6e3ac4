"""Reads {options, calls}, makes the calls with Adobe's SDK, and prints their results."""

import json
import os
import re
import sys
import threading
from types import SimpleNamespace

from delivery_api_client import ApiClient, Configuration
from target_python_sdk import TargetClient


def stay_on_this_machine(event, arguments):
    """The SDK's own addresses are Adobe's."""
    if event == "socket.getaddrinfo" and arguments[0] != "127.0.0.1":
        print(f"The SDK tried to reach {arguments[0]}", file=sys.stderr, flush=True)
        os._exit(1)


def snake_case(name):
    return re.sub("([A-Z])", r"_\1", name).lower()


def make(client, codec, request, method="getOffers", **options):
    options = {snake_case(name): value for name, value in options.items()}
    options["request"] = codec.deserialize(SimpleNamespace(data=json.dumps(request)), "DeliveryRequest")
    result = getattr(client, snake_case(method))(options)
    for thread in set(threading.enumerate()) - {threading.current_thread()}:
        if not thread.daemon:
            thread.join()  # it is sending a notification
    return codec.sanitize_for_serialization(result["response"])


def main():
    sys.addaudithook(stay_on_this_machine)
    given = json.load(sys.stdin)
    # The first configuration that a process makes is the one that all its clients get.
    codec = ApiClient(Configuration(host=f"http://{given['options']['serverDomain']}"))
    client = TargetClient.create({snake_case(name): value for name, value in given["options"].items()})
    json.dump({"results": [make(client, codec, **call) for call in given["calls"]]}, sys.stdout)


main()
