"""Puts content where a browser shows it, for the markup that is written somewhere else."""

import re

from selectolax.lexbor import LexborHTMLParser, LexborNode

_SHADOW_ROOTS = "template[shadowrootmode=open i], template[shadowrootmode=closed i]"
# React streams a part as <div hidden id="S:1">, after a <template id="B:1"> that marks its place.
_STREAMED = "template[id*=':'], body > [hidden][id*='S:'], body > [hidden] [id*='S:']"
_STREAM_ID = re.compile(r"(.*)([BPS]):([0-9a-f]+)")
_MAX_STREAMED = 2000  # elements; each part can nest in the one before


def compose(tree: LexborHTMLParser) -> None:
    """Move shadow roots, the content of their slots and streamed parts to their places."""
    if tree.tags("template"):  # a faster search than any selector
        _place_streamed_parts(tree)
        _inline_shadow_roots(tree)


def _inline_shadow_roots(tree: LexborHTMLParser) -> None:
    templates = tree.css(_SHADOW_ROOTS)
    filled: list[LexborNode] = []
    hosts = set()
    while templates:
        template = templates.pop()
        host = template.parent
        if host is None or template.first_child is not None:  # inside SVG it is an ordinary element
            continue
        for fragment in template.template_fragments():
            templates += fragment.css(_SHADOW_ROOTS)
            slots = fragment.css("slot")
            children = [] if host.mem_id in hosts else list(host.iter(include_text=True))
            hosts.add(host.mem_id)
            _move_children(fragment, before=template)
            _fill(slots, children)
            filled += slots
    for slot in filled:  # only now, since a slot can be passed on to another
        slot.unwrap(delete_empty=True)


def _fill(slots: list[LexborNode], children: list[LexborNode]) -> None:
    """Move a host's children into their slots. One that has no slot stays, so nothing is lost."""
    by_name = {slot.attrs.get("name") or "": slot for slot in reversed(slots)}
    assigned: dict[str, list[LexborNode]] = {}
    for child in children:
        if child.is_text_node or (child.is_element_node and child.tag != "template"):
            name = "" if child.is_text_node else child.attrs.get("slot") or ""
            assigned.setdefault(name, []).append(child)
    for name, nodes in assigned.items():
        slot = by_name.get(name)
        if slot is not None and not all(node.is_empty_text_node for node in nodes):
            for fallback in list(slot.iter(include_text=True)):
                fallback.decompose(recursive=False)
            for node in nodes:
                slot.insert_child(node, move=True)


def _place_streamed_parts(tree: LexborHTMLParser) -> None:
    places: dict[tuple[str, str], LexborNode] = {}
    for node in tree.css(_STREAMED)[:_MAX_STREAMED]:
        if match := _STREAM_ID.fullmatch(node.id or ""):
            prefix, kind, number = match.groups()
            if kind != "S":
                places[prefix, number] = node
            elif place := places.pop((prefix, number), None):
                _remove_fallback(place)
                _move_children(node, before=place)


def _remove_fallback(place: LexborNode) -> None:
    """Remove what is shown while a part loads. It lies between <!--$?--> and <!--/$-->."""
    if place.prev is None or place.prev.comment_content != "$?":
        return
    depth = 1
    while depth and (node := place.next):
        comment = node.comment_content or ""
        depth += comment.startswith("$") - (comment == "/$")
        node.decompose(recursive=False)


def _move_children(parent: LexborNode, *, before: LexborNode) -> None:
    for node in list(parent.iter(include_text=True)):
        before.insert_before(node, move=True)
