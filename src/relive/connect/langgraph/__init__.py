"""LangGraph, and the LangChain tools and chat models that run in its nodes."""
