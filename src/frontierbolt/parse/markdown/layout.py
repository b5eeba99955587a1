"""Rewrites the layouts that Markdown has no form for: tabs, and tables that hold whole blocks."""

from selectolax.lexbor import LexborNode

from frontierbolt.parse.markdown.main_content import HEADINGS, remove, rename

_MULTILINE = f"table, pre, {HEADINGS}"
_TABLE_PARTS = frozenset({"caption", "thead", "tbody", "tfoot", "tr", "th", "td"})
_TAB_LISTS = "[role=tablist], .tabbed-labels"
_TABS = "[role=tab], label"
_PANELS = "[role=tabpanel], .tabbed-block"


def label_tabs(root: LexborNode) -> None:
    """Show every panel of a set of tabs, each below its own label."""
    for tab_list in root.css(_TAB_LISTS):
        tabs = tab_list.css(_TABS)
        holder = tab_list.parent
        while holder is not None and holder.css_first(_PANELS) is None:
            holder = holder.parent if len(holder.css(_TAB_LISTS)) == 1 else None
        first = holder.css_first(_PANELS) if holder else None
        if first is None or first.parent is None:
            continue
        panels = [node for node in first.parent.iter() if _is(node, _PANELS)]
        if len(panels) != len(tabs):
            continue
        for tab, panel in zip(tabs, panels, strict=True):
            label = root.parser.create_node("p")
            label.insert_child(tab.text())
            panel.insert_before(label)
            for name in {"hidden", "style", "aria-hidden"}.intersection(panel.attrs):
                del panel.attrs[name]
        remove([tab_list])
    for label in root.css(f":is({_TABS}, button):has(+ :is({_TABS}, button, input))"):
        label.insert_after(" ")


def _is(node: LexborNode, selector: str) -> bool:
    match = node.css_first(selector) if node.is_element_node else None
    return match is not None and match.mem_id == node.mem_id


def unwrap_layout(root: LexborNode) -> None:
    """Turn the elements that only position their content into plain blocks.

    A Markdown cell holds one line. A table of data keeps its columns, and its code goes on that
    line. Any other table with code blocks, headings or tables in it is taken apart.
    """
    for table in root.css("table"):
        blocks = table.css(_MULTILINE)[1:]  # the first is `table`
        if table.attrs.get("role") == "presentation" or (blocks and not _is_data(table, blocks)):
            _rename_with_parts(table)
        else:
            for block in blocks:
                _put_on_one_line(block)
    for node in root.css(f"blockquote:has(pre, table), summary:has({_MULTILINE}, p, div, section)"):
        rename(node, "div")
    for node in root.css("tt"):
        rename(node, "code")
    for node in root.css("font"):  # old pages leave thousands unclosed
        node.unwrap(delete_empty=True)


def _is_data(table: LexborNode, blocks: list[LexborNode]) -> bool:
    tags = {block.tag for block in blocks}
    rows = len(table.css("tr:has(> * + *)"))
    indented = sum(block.tag == "pre" and "\n " in block.text().strip() for block in blocks)
    if "table" in tags or rows < 2 or indented > 1:  # one line would lose that code's structure
        return False
    return table.css_first("th") is not None or (tags == {"pre"} and len(blocks) <= rows)


def _put_on_one_line(block: LexborNode) -> None:
    if block.tag != "pre":
        rename(block, "b")
        return
    for line in filter(str.strip, block.text().splitlines()):
        block.insert_before(" ")
        code = block.parser.create_node("code")
        code.insert_child(line)
        block.insert_before(code)
    remove([block])


def _rename_with_parts(node: LexborNode) -> None:
    one_line = node.tag == "tr" and node.css_first(_MULTILINE) is None
    for part in [child for child in node.iter() if child.tag in _TABLE_PARTS]:
        if one_line:
            part.insert_after(" ")
            part.unwrap(delete_empty=True)
        else:
            _rename_with_parts(part)
    rename(node, "div")
