"""Reading the server's pages and the HTML report with no browser."""

import re
from html.parser import HTMLParser

import httpx

from relive.remote.connection import Connection
from relive.remote.uploads import store_session

# If any of this were taken as markup, the page would have an element or an attribute called "intruder".
MARKUP = "'\"></title></textarea></script><intruder intruder=1>{{7*7}}' intruder='1\" intruder=\"1"


class Document(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.elements, self._texts = [], []
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.elements.append((tag, dict(attributes)))

    def handle_data(self, data):
        if self.lasttag not in ("style", "script"):
            self._texts.append(data)

    @property
    def text(self):
        return " ".join(" ".join(self._texts).split())

    @property
    def is_inert(self):
        return not any("intruder" in (tag, *attributes) for tag, attributes in self.elements)

    @property
    def hidden_fields(self):
        return {each["name"]: each["value"] for _, each in self.elements if each.get("type") == "hidden"}

    def links(self, start="/"):
        addresses = (attributes["href"] for tag, attributes in self.elements if tag == "a")
        return [address.partition("#")[0] for address in addresses if address.startswith(start)]


class Visitor(httpx.Client):
    """Inside `with`, it is signed in to a project of `tests.support.server`."""

    def __init__(self, project):
        super().__init__(base_url=project.url, timeout=120, trust_env=False, verify=False)
        self.project = project
        self.keys = {"public_key": project.keys[0], "secret_key": project.keys[1]}

    def __enter__(self):
        super().__enter__()
        self.signed_in = self.post("/sign-in", data=self.keys)
        self.token = re.search(r'name="token" value="(\w+)"', self.get("/sets").text)[1]
        return self

    def read(self, address, **query):
        response = self.get(address, params=query or None)
        assert response.status_code == 200, response.text
        return Document(response.text)

    def submit(self, address, fields):
        return self.post(address, data={"token": self.token, **fields})

    def open_editor(self, address):
        """The fields of the TOML editor on a case's or a set's page."""
        elements = self.read(address).elements
        (base,) = (each["value"] for _, each in elements if each.get("name") == "base")
        return {"base": base, "toml": base}

    def edit(self, address, text):
        return self.submit(address, self.open_editor(address) | {"toml": text})

    def upload(self, recording):
        store_session(Connection(**self.project.connection), recording)

    def file(self, path, **body):
        """Post to the API."""
        return self.project.api.post(path, json=body).raise_for_status().json()
