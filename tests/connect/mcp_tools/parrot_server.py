"""Sends the bytes that a test chose. Usage: parrot_server.py FOLDER [linger | die]

After the line numbered N it sends the file `N` of the folder, if there is one. What it gets goes to `heard`.
"""

import sys
import time
from pathlib import Path

folder = Path(sys.argv[1])
with (folder / "heard").open("wb") as heard:
    for number, line in enumerate(sys.stdin.buffer, 1):
        heard.write(line)
        if (reply := folder / str(number)).exists():
            sys.stdout.buffer.write(reply.read_bytes())
            sys.stdout.buffer.flush()
        elif "die" in sys.argv[2:]:
            sys.exit(7)
if "linger" in sys.argv[2:]:
    time.sleep(300)
