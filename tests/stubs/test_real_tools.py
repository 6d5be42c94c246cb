import relive


def test_passthrough_runs_no_namesake_from_the_same_module():
    ran = []

    def stock(item):
        return 3

    def payroll(item):
        ran.append(item)

    look_up = relive.tool(name="look_up", writes=False)(stock)
    with relive.record("s") as session, session.turn("Any oak?") as turn:
        turn.output = str(look_up("oak"))
    relive.tool(name="look_up", writes=False)(payroll)
    case = relive.ReplayCase.from_recording(session.recording)
    check = case.run(lambda prompt, tools: tools["look_up"](item="elm"), miss_policy="passthrough")
    assert (check.status, ran) == ("DRIFT", [])
