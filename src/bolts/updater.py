"""Customising the status updater: a schedule that depends on the URL."""

import re
from datetime import datetime

from frontierbolt import Metadata, Status
from frontierbolt.bolts import StatusUpdaterBolt

DATED_PATH = re.compile(r"/(19|20)\d\d/[01]\d/")


class ArchiveAwareUpdater(StatusUpdaterBolt):
    """An article filed under a date, such as /2024/05/, seldom changes, so it is fetched once."""

    def next_fetch(self, url: str, status: Status, metadata: Metadata) -> datetime | None:
        if status is Status.FETCHED and DATED_PATH.search(url):
            return None
        return super().next_fetch(url, status, metadata)
