import relive
from relive.authoring.pin import pin


def test_a_failed_status_is_a_failed_write_unless_the_call_set_it(tmp_path):
    marked, charged = {"job": "J1", "status": "failed"}, {"card": "C2"}
    calls = [
        relive.Observation("1", "TOOL", "set_job", input=marked, output=marked),
        relive.Observation("2", "TOOL", "charge", input=charged, output={"status": "failed"}),
    ]
    turn = relive.Turn("t", input="Close J1", output="Done.", observations=calls)
    pin([relive.Recording("s", traces=[turn])], tmp_path)
    [case] = relive.suite(tmp_path)
    assert case.run(lambda prompt, tools: tools["set_job"](marked) and "Done.").passed
    assert case.run(lambda prompt: "Done.").status == "FAIL"
