"""Record, pin and replay five kinds of agent that decide without a plain write."""

import tempfile
from collections import Counter
from pathlib import Path

from benchmarks.agents import answerer, classifier, router, shell, text_to_sql
from benchmarks.agents.harness import pin_suite, replay

HEADER = ["| Agent | Change | PASS | FAIL | DRIFT | Target |", "|---|---|---|---|---|---|"]
KINDS = {
    "Classifier": classifier,
    "Router": router,
    "Question answerer": answerer,
    "Text-to-SQL": text_to_sql,
    "Shell": shell,
}


def measure(data, quick):
    for name, kind in KINDS.items():
        with tempfile.TemporaryDirectory() as folder:
            suite = pin_suite(kind, Path(folder), kind.MESSAGES[: 8 if quick else None])
            for seed, regression in enumerate([None, *kind.REGRESSIONS], 1):
                tally = Counter(result.status for result in replay(kind, suite, seed, regression))
                counts = " | ".join(str(tally[status]) for status in ("PASS", "FAIL", "DRIFT"))
                target = "95% FAIL" if regression else "95% PASS"
                yield f"| {name} | {regression or 'None'} | {counts} | {target} |"
