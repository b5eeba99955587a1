"""The part of a page that a field's selector searches: all of it, or one item."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

from selectolax.lexbor import LexborNode

from frontierbolt.settings.selectors import SCOPE_MARK, Query, Selector

_SPACES = re.compile(r"\s+")


@dataclass
class Region:
    """An element in which to search. The element itself can match too, as in Scrapy."""

    _element: LexborNode
    # An item is searched in a copy that has no parent. Otherwise `ul li` would match by way of the
    # list around the item.
    _inside: LexborNode
    _item_ids: frozenset[int] = frozenset()  # of all the page's items

    @classmethod
    def of_page(cls, root: LexborNode) -> Self:
        return cls(root, root)

    def items(self, selector: Selector) -> Iterator["Region"]:
        elements = {node.mem_id: node for query in selector.queries for node in self.find(query)}
        item_ids = frozenset(elements)
        for element in elements.values():
            yield Region(element, element.clone(), item_ids)

    def find(self, query: Query) -> list[LexborNode]:
        """Return the elements that match. One that matches several alternatives is repeated."""
        region = self._element if query.is_beside else self._inside
        roots = self._following() if query.is_beside else [region]
        region.attrs[SCOPE_MARK] = ""
        found = [node for root in roots for node in root.css(query.css)]
        del region.attrs[SCOPE_MARK]
        return found

    def _following(self) -> Iterator[LexborNode]:
        """Yield the item's later siblings, up to the next item, whose values are its own."""
        node = self._element.next
        while node is not None and node.mem_id not in self._item_ids:
            if node.is_element_node:
                yield node
            node = node.next


def mark_contained(root: LexborNode, selector: Selector) -> None:
    """Mark the elements that each `:contains()` matches. Any white space counts as one space."""
    for mark, text in selector.contained.items():
        wanted = re.compile(r"\s+".join(map(re.escape, _SPACES.split(text))))
        elements = [root]
        while elements:
            element = elements.pop()
            if element.is_element_node and wanted.search(element.text()):
                element.attrs[mark] = ""
                elements += element.iter()
