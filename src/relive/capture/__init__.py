"""Recording a live agent, and the context that says who answers a tool call."""
