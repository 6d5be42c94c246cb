"""The events of a Prompty turn, which both the reader and the writer of its traces need."""
