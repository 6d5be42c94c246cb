"""Recording a live agent. A package named `record` would hide the function `relive.record`."""
