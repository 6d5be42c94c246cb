"""Traces made of spans: each span is read on its own, then the spans of a trace become a turn."""
