"""Read a page without a browser."""

import re
from html.parser import HTMLParser


class Page(HTMLParser):
    def __init__(self, response, status=200):
        super().__init__()
        assert response.status_code == status, response.text
        self.elements, self._texts = [], []
        self.feed(response.text)
        self.text = " ".join(" ".join(self._texts).split())

    def handle_starttag(self, tag, attributes):
        self.elements.append((tag, dict(attributes)))

    def handle_data(self, data):
        self._texts.append(data)

    def values(self, wanted, name):
        return [found[name] for tag, found in self.elements if tag == wanted and name in found]

    def addresses(self):
        names = ("href", "src", "action", "data-root", "data-source", "data-load")
        given = (found.get(name) for _, found in self.elements for name in names)
        return [address for address in given if address and not address.startswith("#")]

    def assert_inert(self):
        for tag, attributes in self.elements:
            assert not any(name == "style" or name.startswith("on") for name in attributes)
            assert tag != "script" or "src" in attributes
        assert all(re.match("/(?!/)", address) for address in self.addresses())
        assert not {"\u202e", "\x1b"} & set(self.text)
