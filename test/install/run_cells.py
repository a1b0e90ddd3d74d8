"""Runs cells in the kernel that a command starts, and prints what each one displays, as JSON."""

import json
import sys

from jupyter_client import KernelManager
from jupyter_client.kernelspec import KernelSpec

command, cells = json.loads(sys.argv[1])
manager = KernelManager()
manager._kernel_spec = KernelSpec(argv=command)
manager.start_kernel(stdout=sys.stderr)
client = manager.client()
try:
    client.start_channels()
    client.wait_for_ready(timeout=120)
    shown = []
    for cell in cells:
        messages = []
        reply = client.execute_interactive(cell, timeout=120, output_hook=messages.append)
        assert reply["content"]["status"] == "ok", [message["content"] for message in messages]
        shown.append(next((each["content"]["data"] for each in messages if "data" in each["content"]), None))
    print(json.dumps(shown))
finally:
    client.stop_channels()
    manager.shutdown_kernel(now=True)
