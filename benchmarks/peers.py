import json
import subprocess
from pathlib import Path

from tests.support.peers import peer_python

ROOT = Path(__file__).parents[1]


def gateway_python():
    return peer_python("gatewaysdk==0.3.6")


def on_gateway(*arguments):
    command = [gateway_python(), "-m", "benchmarks.gateway_peer", *map(str, arguments)]
    return json.loads(subprocess.run(command, cwd=ROOT, check=True, stdout=subprocess.PIPE).stdout)
