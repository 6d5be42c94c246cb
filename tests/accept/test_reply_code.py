"""A meant change to the code that makes the reply."""

import relive
from tests.support.accepting import command


def test_accept_takes_a_reply_that_the_code_has_changed(desk, folder):
    def shouting(prompt, history):
        return desk(prompt, history).upper()

    def findings():
        results = relive.suite(folder).run(shouting, model="recorded").results
        return {each.code for check in results.values() for each in check.findings if each.status}

    assert "changed_reply" in findings()
    assert command("accept", folder, "--yes", agent=shouting).exit_code == 0
    assert findings() == set()
