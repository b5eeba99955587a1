"""Sites with traps, and sites that only look like them. Each maps a path to its HTML."""

import calendar
import random
import re
import zlib
from datetime import datetime
from urllib.parse import parse_qsl, quote, urlencode

MENU = '<a href="/">Home</a> <a href="/about">About us</a> '
GERMAN = "- Januar Februar März April Mai Juni Juli August September Oktober November Dezember"


def link(href, text="more"):
    return f'<a href="{href}">{text}</a> '


def word(number):
    """A word without digits that is different for each number."""
    return "".join(chr(ord("a") + int(digit)) for digit in str(number)) + "x"


class Calendar:
    """Endless in both directions, with a time stamp, a rotating sidebar and an event each year."""

    def __init__(self, form, *, days=False, names=calendar.month_name):
        self._form, self._days, self._names = form, days, names
        self._months = {}
        self._random = random.Random(1)
        self.real = {f"/event/{word(year)}" for year in range(2024, 2031)}

    def _link(self, month, text):
        path = self._form.format(y=month // 12, m=month % 12 + 1, n=month - 2026 * 12)
        self._months[path] = month
        return link(path, text)

    def __call__(self, path, headers=None):
        if path == "/":
            return MENU + self._link(2026 * 12, "Calendar")
        stamp = datetime.fromtimestamp(1.8e9 + self._random.random() * 1e5)
        tips = " ".join(f"Tip {word(n)}." for n in self._random.sample(range(12), 3))
        frame = f"{MENU}<aside>{tips}</aside><p>Made at {stamp} ({stamp.timestamp()})<p>"
        if path not in self._months:
            return f"{frame}Nothing is planned for {path}"
        year, month = divmod(number := self._months[path], 12)
        days = [link(f"/day/{year}-{month + 1:02}-{d:02}", d) for d in range(1, 29) if self._days]
        event = f"/event/{word(year)}"
        return (
            f"{frame}<h1>{self._names[month + 1]} {year}</h1>{''.join(days)}"
            + (link(event, "Annual fair") if month == 5 and event in self.real else "")
            + self._link(number - 1, "Earlier")
            + self._link(number + 1, "Later")
        )


class Shop:
    """Filters and sort orders that combine. The last item is only on the plain list's last page."""

    def __init__(self, items=30, filters=5, values=4, *, in_path=False):
        self._items, self._in_path = items, in_path
        self._options = [(word(f), word(10 + v)) for f in range(filters) for v in range(values)]
        self._options += [("sort", "name"), ("sort", "price")]
        self.real = {f"/item/{n}" for n in range(items + 1)}

    def _path(self, chosen):
        if self._in_path:
            return "/shop" + "".join(f"/{name}-{value}" for name, value in chosen.items())
        return f"/shop?{urlencode(chosen)}"

    def __call__(self, path, headers=None):
        if not path.startswith("/shop"):
            return f"{MENU}{link('/shop')}<h1>{path}</h1>"
        chosen = dict(parse_qsl(path.partition("?")[2]) or re.findall(r"/(\w+)-(\w+)", path))
        page = int(chosen.pop("page", 1))
        items = list(range(self._items))
        for name, value in chosen.items():
            if name != "sort":
                items = [n for n in items if zlib.crc32(f"{n}{name}{value}".encode()) % 7 < 3]
        items.sort(key=lambda n: zlib.crc32(f"{chosen.get('sort')}{n}".encode()))
        items += [] if chosen else [self._items]
        html = f"{MENU}<h1>{len(items)} results for {' '.join(chosen.values())}, page {page}</h1>"
        html += "".join(link(f"/item/{n}", f"Item {n}") for n in items[page * 10 - 10 : page * 10])
        html += "".join(link(self._path(chosen | {k: v}), v) for k, v in self._options)
        if len(items) > page * 10:
            html += link(self._path(chosen | {"page": page + 1}), "Next")
        return html + link(f"/login?next={quote(path, safe='')}", "Log in")
