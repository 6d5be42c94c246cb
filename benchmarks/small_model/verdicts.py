"""An unchanged agent on a real model, replayed live against what `pin` wrote.

    llama-server -m smol.gguf --host 127.0.0.1 --port 8080 --offline
    SMALL_MODEL_URL=http://127.0.0.1:8080/v1 python -m benchmarks.small_model.verdicts FOLDER

Sessions that FOLDER already holds are not recorded again. Every finding is printed, to be read.
"""

import shutil
import sys
from pathlib import Path

import relive
from benchmarks.small_model import agent
from relive.authoring.pin import pin


def recordings(folder):
    for number, prompt in enumerate(agent.PROMPTS):
        path = folder / f"refund-{number}.recording.json"
        if not path.exists():
            with relive.record(f"refund-{number}") as session, session.turn(prompt) as turn:
                turn.output = agent.answer(prompt)
            session.recording.to_fixture(path)
        yield relive.load_fixture(path)


if __name__ == "__main__":
    folder = Path(sys.argv[1])
    shutil.rmtree(folder / "suite", ignore_errors=True)
    pin(list(recordings(folder)), folder / "suite")
    print((folder / "suite" / "suite.toml").read_text())
    print(relive.suite(folder / "suite").run(agent.answer).explain())
