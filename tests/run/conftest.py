import pytest


@pytest.fixture(autouse=True)
def llm_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("RELIVE_LLM_CACHE", str(tmp_path / "llm"))
    return tmp_path / "llm"
