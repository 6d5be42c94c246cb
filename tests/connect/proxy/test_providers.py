"""Which provider a request goes to. No request is sent here."""

from urllib.parse import urlsplit

import pytest

from relive.connect.listener import HttpError
from relive.connect.proxy import providers
from relive.connect.proxy.environment import for_recorded_model, no_proxy
from relive.connect.proxy.providers import Providers

BEDROCK = "AWS_ENDPOINT_URL_BEDROCK_RUNTIME"
SIGNED = {"authorization": "AWS4-HMAC-SHA256 Credential=id/20250101/eu-west-3/bedrock/aws4_request, Sign"}


@pytest.fixture(autouse=True)
def _empty_folders(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HOME", str(tmp_path))


def reached(env, variable, path, headers=None):
    known = Providers(env)
    base = urlsplit(known.base_urls("http://relive")[variable]).path if variable else ""
    target = known.target(base.rstrip("/") + path, headers or {})
    return target.origin + target.path


@pytest.mark.parametrize(
    ("env", "variable", "path", "url"),
    [
        ({}, "OPENAI_BASE_URL", "/responses", "https://api.openai.com/v1/responses"),
        ({"OPENAI_BASE_URL": ""}, "OPENAI_API_BASE", "/files", "https://api.openai.com/v1/files"),
        ({"OPENAI_API_BASE": "http://a:1/x/"}, "OPENAI_BASE_URL", "/files", "http://a:1/x/files"),
        ({"OPENAI_API_BASE": "http://a", "OPENAI_BASE_URL": "http://b"}, "OPENAI_API_BASE", "/f", "http://a/f"),
        ({"OPENAI_BASE_URL": "http://b"}, "ANTHROPIC_BASE_URL", "/v1/models", "https://api.anthropic.com/v1/models"),
        ({"AZURE_OPENAI_ENDPOINT": "https://z/"}, "AZURE_OPENAI_ENDPOINT", "/openai/x", "https://z/openai/x"),
        ({}, "ANTHROPIC_VERTEX_BASE_URL", "/locations/us-east5/m", "https://us-east5-aiplatform.googleapis.com/v1/locations/us-east5/m"),
        ({"GOOGLE_CLOUD_PROJECT": "p"}, "GOOGLE_VERTEX_BASE_URL", "/locations/global/m", "https://aiplatform.googleapis.com/locations/global/m"),
        ({"AWS_PROFILE": "p"}, BEDROCK, "/model/m", "https://bedrock-runtime.eu-west-3.amazonaws.com/model/m"),
        ({"OPENAI_BASE_URL": "http://a/x"}, None, "/v1/responses", "http://a/x/responses"),
        ({"OPENAI_BASE_URL": "http://a/v1"}, None, "/threads/t/messages", "http://a/v1/threads/t/messages"),
        ({"ANTHROPIC_BASE_URL": "http://c/v1"}, None, "/v1/messages", "http://c/v1/messages"),
        ({}, None, "/v1beta/models/g:generateContent", "https://generativelanguage.googleapis.com/v1beta/models/g:generateContent"),
    ],
)  # fmt: skip
def test_a_request_goes_where_it_would_have_gone(env, variable, path, url):
    assert reached(env, variable, path, SIGNED if variable == BEDROCK else {}) == url


@pytest.mark.parametrize("path", ["/messages", "/v1/messages"])
@pytest.mark.parametrize("own", ["http://c/gate", "http://c/gate/", "http://c/gate/v1", "http://c/gate/v1/"])
def test_anthropics_version_is_there_once(own, path):
    assert reached({"ANTHROPIC_BASE_URL": own}, "ANTHROPIC_BASE_URL", path) == "http://c/gate/v1/messages"


def test_a_key_of_an_unknown_provider_does_not_go_to_the_usual_one():
    env = {"OPENAI_API_KEY": "mine"}
    assert reached(env, None, "/responses", {"authorization": "Bearer mine"}).startswith("https://api.openai")
    with pytest.raises(HttpError, match="set OPENAI_BASE_URL"):
        reached(env, None, "/responses", {"authorization": "Bearer another"})


def test_a_dotenv_file_names_the_provider_unless_the_environment_does(tmp_path):
    (tmp_path / ".env").write_text(
        "# OPENAI_BASE_URL=http://old\nexport OPENAI_BASE_URL='http://d/v1' # ours\n"
    )
    assert reached({}, "OPENAI_BASE_URL", "/files") == "http://d/v1/files"
    assert reached({"OPENAI_BASE_URL": "http://e"}, "OPENAI_BASE_URL", "/files") == "http://e/files"


def test_a_variable_is_left_alone_where_setting_it_would_break_the_client(monkeypatch):
    def variables(**env):
        return Providers(env).base_urls("http://relive")

    assert not {BEDROCK, "GOOGLE_VERTEX_BASE_URL", "AZURE_OPENAI_ENDPOINT"} & set(variables())
    assert variables(GOOGLE_CLOUD_PROJECT="p")["GOOGLE_VERTEX_BASE_URL"].endswith(".googleapis.com")
    azure = {"AZURE_OPENAI_ENDPOINT": "https://z"}
    assert "OPENAI_API_BASE" not in variables(**azure) | for_recorded_model("http://relive", azure)
    monkeypatch.setattr(providers, "find_spec", lambda name: None)
    assert BEDROCK not in variables(AWS_PROFILE="p")
    assert BEDROCK in variables(AWS_BEARER_TOKEN_BEDROCK="k", AWS_REGION="us-east-1")


def test_the_recorded_model_gets_no_real_key():
    real = dict.fromkeys(["OPENAI_API_KEY", "GOOGLE_API_KEY", "AWS_SECRET_ACCESS_KEY"], "real")
    env = real | for_recorded_model("http://relive", real)
    assert "real" not in env.values()
    # With this one too, OpenAI's module-level client cannot choose.
    assert "AZURE_OPENAI_API_KEY" not in env


def test_loopback_joins_the_hosts_that_take_no_proxy():
    both = no_proxy("http://gate:1/x", {"NO_PROXY": "inside,localhost"})
    assert both == dict.fromkeys(["no_proxy", "NO_PROXY"], "inside,localhost,127.0.0.1,gate")
    assert set(no_proxy("http://gate", {"no_proxy": "*"}).values()) == {"*"}
