from html.parser import HTMLParser


class Page(HTMLParser):
    """A report's tags, links, text and tables."""

    def __init__(self, file):
        super().__init__()
        self.tags, self.sources, self.alts, self.tables = set(), [], [], []
        self.text = ""
        self._in_table = False
        self.feed(file.read_text("utf-8"))

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.sources += [value for name, value in attributes if name in ("src", "href")]
        self.alts += [value for name, value in attributes if name == "alt"]
        if tag == "table":
            self.tables.append([])
            self._in_table = True
        elif tag == "tr":
            self.tables[-1].append([])
        elif tag in ("td", "th"):
            self.tables[-1][-1].append("")

    def handle_endtag(self, tag):
        self._in_table &= tag != "table"

    def handle_data(self, data):
        self.text += data
        if self._in_table and self.tables[-1] and self.tables[-1][-1]:
            self.tables[-1][-1][-1] += data.strip()
