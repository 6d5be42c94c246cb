"""The model that Relive itself asks, to play a user or to judge a conversation."""
