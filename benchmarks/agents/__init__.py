"""Five small agents, each with a scripted model that varies from run to run.

Each module has:

- `MESSAGES`, one for each session;
- `REGRESSIONS`, which maps a name to a test of whether it touches a message;
- `model(chat, rng, regression)`, the script;
- `build(server, regression)`, which gives the agent as a function of the message;
- `LIVE`, the tools that get `live = true`, or `sandbox`, or neither;
- `recording`, if a session needs a world of its own to be recorded in.
"""
