import re
from pathlib import Path

from ruamel.yaml import YAML

from frontierbolt.settings.fetcher import FetcherSettings

PAGE = (Path(__file__).parents[2] / "docs" / "politeness.md").read_text()


def test_the_example_gives_the_agent_that_the_page_says():
    (example,) = re.findall(r"```yaml\n(.*?)```", PAGE, re.DOTALL)
    settings = FetcherSettings.read(YAML().load(example))
    assert f"That sends `{settings.user_agent}`" in PAGE
    assert settings.robots_names == {"examplebot"}
    assert f"calls itself `{FetcherSettings().user_agent}`" in PAGE
