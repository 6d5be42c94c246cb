"""`reply_facts`: an agent that looks something up still gives the answer."""
