"""Reading an examiner's report."""

from html.parser import HTMLParser


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.html, self.tags, self.attributes, self.texts = html, set(), set(), []
        self.feed(html)
        self.text = " ".join("".join(self.texts).split())

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.attributes.update(name for name, _ in attributes)

    def handle_data(self, data):
        self.texts.append(data)

    def between(self, start, end):
        return Page(self.html.partition(start)[2].partition(end)[0]).text

    def row(self, name):
        return self.between(f'<th scope="row">{name}</th>', "</tr>")

    @property
    def summary(self):
        return self.between('<p class="summary">', "</p>")

    @property
    def cautions(self):
        return self.between('<ul class="cautions">', "</ul>")
