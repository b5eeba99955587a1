"""The options that `frontierbolt crawl` and `frontierbolt.crawl` share, and the setting of each."""

import os
from collections.abc import Callable, Iterable, Mapping
from typing import Annotated, Any, Literal, TypeAlias, TypedDict, get_origin, get_type_hints

from frontierbolt.errors import SettingsError
from frontierbolt.settings.catalogue import definition_for
from frontierbolt.settings.layers import Layer, checked_layer

PathName: TypeAlias = str | os.PathLike[str]
Texts: TypeAlias = str | Iterable[str]
NamedTexts: TypeAlias = Texts | Mapping[str, str]
Hook: TypeAlias = Callable[..., Any] | str


class CrawlOptions(TypedDict, total=False):
    """Each option that stands for a setting, with its type in Python and the setting's key."""

    frontier: Annotated[Texts | None, "urlfrontier.address"]
    crawl_id: Annotated[str | None, "urlfrontier.crawlid"]
    delay: Annotated[float | None, "fetcher.server.delay"]
    concurrency: Annotated[int | None, "fetcher.threads.per.queue"]
    max_pages: Annotated[int | None, "frontierbolt.max.pages"]
    max_pages_per_host: Annotated[int | None, "frontierbolt.max.pages.per.host"]
    max_depth: Annotated[int | None, "frontierbolt.max.depth"]
    scope: Annotated[Literal["host", "domain", "any"] | None, "frontierbolt.scope"]
    include: Annotated[Texts | None, "frontierbolt.include"]
    exclude: Annotated[Texts | None, "frontierbolt.exclude"]
    strip_param: Annotated[Texts | None, "frontierbolt.strip.params"]
    field: Annotated[NamedTexts | None, "frontierbolt.fields"]
    each: Annotated[str | None, "frontierbolt.each"]
    json_ld: Annotated[bool | None, "frontierbolt.json.ld"]
    markdown: Annotated[bool | None, "frontierbolt.markdown"]
    parser: Annotated[type | str | None, "frontierbolt.crawl.parser"]
    fetcher: Annotated[type | str | None, "frontierbolt.crawl.fetcher"]
    indexer: Annotated[type | Hook | None, "frontierbolt.crawl.indexer"]
    extract: Annotated[Hook | None, "frontierbolt.hooks.extract"]
    follow: Annotated[Hook | None, "frontierbolt.hooks.follow"]
    discover: Annotated[Hook | None, "frontierbolt.hooks.discover"]
    user: Annotated[str | tuple[str, str] | None, "http.basicauth.user"]
    login: Annotated[str | None, "frontierbolt.login.url"]
    header: Annotated[NamedTexts | None, "http.custom.headers"]
    cookies: Annotated[PathName | None, "frontierbolt.cookies.file"]
    proxy: Annotated[str | None, "http.proxy"]
    cacert: Annotated[PathName | None, "frontierbolt.cacert.file"]
    continuous: Annotated[bool | None, "frontierbolt.crawl.continuous"]
    pages: Annotated[PathName | None, "frontierbolt.pages.dir"]
    warc: Annotated[bool | None, "frontierbolt.warc"]
    render: Annotated[bool | None, "frontierbolt.render"]
    wait_for: Annotated[str | None, "frontierbolt.browser.wait.for"]
    scroll: Annotated[bool | None, "frontierbolt.browser.scroll"]
    check_links: Annotated[bool | None, "frontierbolt.check.links"]
    accept: Annotated[int | str | Iterable[int | str] | None, "frontierbolt.check.accept"]


SETTING_KEYS: dict[str, str] = {
    name: hint.__metadata__[0]
    for name, hint in get_type_hints(CrawlOptions, include_extras=True).items()
}
# The options that also take a dict, and what joins each name to its value.
_SEPARATORS = {"header": ": ", "field": "="}


def option_layers(options: Mapping[str, Any], spell: Callable[[str], str]) -> list[Layer]:
    """Return a checked layer for each option that is not None. `spell` names one in a message."""
    layers = []
    for name, key in SETTING_KEYS.items():
        if (value := options.get(name)) is not None:
            try:
                values = _login(value) if name == "user" else {key: _setting_value(name, value)}
            except ValueError as error:
                raise SettingsError(f"{spell(name)} {error}") from None
            layers.append(checked_layer(spell(name), values))
    return layers


def _setting_value(name: str, value: object) -> object:
    definition = definition_for(SETTING_KEYS[name])
    takes_list = definition is not None and get_origin(definition.type) is tuple
    match value:
        case os.PathLike():
            return os.fspath(value)
        case str() if value.startswith("__main__:"):
            raise ValueError(
                f"{value} is in the main script or a notebook, which Storm's workers cannot "
                "import: give the object itself, and not its name"
            )
        case str() if name == "frontier":
            return value.split(",")
        case str() if takes_list:
            return [value]
        case Mapping() if name in _SEPARATORS:
            if not all(isinstance(text, str) for text in value.values()):
                raise ValueError("needs a str for each value in its dict")
            return [f"{key}{_SEPARATORS[name]}{text}" for key, text in value.items()]
        case Mapping():
            raise ValueError("takes no dict")
        case Iterable() if takes_list and not isinstance(value, bytes):
            return list(value)
    return value


def _login(value: object) -> dict[str, str]:
    match value.split(":", 1) if isinstance(value, str) else value:
        case [str(user), str(password)]:
            return {"http.basicauth.user": user, "http.basicauth.password": password}
    raise ValueError("needs a colon: write it as USER:PASSWORD")
