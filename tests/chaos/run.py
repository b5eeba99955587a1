"""Crawl a known site on real Storm while killing its processes, and check that nothing is lost.

The seed fixes who is killed and after how many pages. What each process is doing at that instant
is up to the machine.
"""

import argparse
import random
import re
import sys
import tempfile
import threading
import time
from collections import Counter
from contextlib import ExitStack, suppress
from pathlib import Path

import psutil

sys.path.insert(0, str(Path(__file__).parents[1]))

from frontierbolt.runner.target import Target
from support.crawls import COMPONENTS, Command, is_alive, records, until
from support.sites import Tree, serve

VICTIMS = ("frontier", *COMPONENTS, "jvm", "crawl")
HOSTS = 4
IN_FLIGHT = 200  # topology.max.spout.pending
SECOND_KILL_CHANCE = 0.2  # during the restart


class Site:
    """A tree of pages on each host. New pages wait at `gate`, so the kills cannot be outrun."""

    def __init__(self, pages, stack):
        self.visits = []
        self.seen = set()
        self.gate = 0
        self._tree = Tree(pages // HOSTS, padding=3000)
        self._lock = threading.Lock()
        hosts = [f"127.0.0.{n + 1}" for n in range(HOSTS)]
        servers = [stack.enter_context(serve(self._answer, host=host)) for host in hosts]
        self.seeds = [f"{server.url}/0" for server in servers]
        self.urls = set().union(*map(self._tree.urls, servers))

    def _answer(self, path, headers):
        if path != "/robots.txt":
            url = f"http://{headers['Host']}{path}"
            with self._lock:
                self.visits.append(url)
                self.seen.add(url)
            while len(self.seen) > self.gate:
                time.sleep(0.01)
        return self._tree(path, headers)


class Chaos:
    def __init__(self, site, folder, chance, stack):
        self.kills = Counter()
        self.settled = []  # what the frontier had as done, and how many visits there had been
        self.unexplained = 0  # deaths that `crawl` reported, beyond those that a kill accounts for
        self._site, self._folder, self._chance, self._stack = site, folder, chance, stack
        self._start()

    def run(self, kills):
        step = len(self._site.urls) // (kills + 1)
        victims = []
        while len(victims) < kills:
            victims += self._chance.sample(VICTIMS, len(VICTIMS))
        for number, victim in enumerate(victims[:kills]):
            self._crawl.until(lambda: all(map(self._find, VICTIMS)), "every process")
            # The upper part of the step, so that the topology is at full speed by then.
            moment = int(step * (number + self._chance.uniform(0.4, 1)))
            self._site.gate = step * (number + 1)
            self._await_page(moment)
            self._kill(victim)
            if self._chance.random() < SECOND_KILL_CHANCE:
                time.sleep(self._chance.uniform(0, 1 if victim == "frontier" else 4))
                self._kill(self._chance.choice(["frontier", "jvm", "crawl"]))
            if victim != "frontier":
                self._note_settled()
        self._site.gate = len(self._site.urls)
        self._finish(0)

    def stored(self):
        target = Target(self._folder, [])
        return target.ask(lambda admin: {each.url: each.due for each in admin.urls()})

    def _start(self):
        flags = "--delay", 0, "--concurrency", 4, "--set", f"topology.max.spout.pending={IN_FLIGHT}"
        command = Command("crawl", *self._site.seeds, "--dir", self._folder, *flags)
        self._crawl = self._stack.enter_context(command)
        self._expected = Counter()

    def _finish(self, code):
        said = self._crawl.finish(code).err
        if surplus := Counter(re.findall(r"The (\w+) died", said)) - self._expected:
            print(said)
            self.unexplained += surplus.total()

    def _find(self, victim):
        return self._crawl.process if victim == "crawl" else self._crawl.find(victim)

    def _await_page(self, number):
        self._crawl.until(lambda: len(self._site.seen) >= number, f"page {number}", poll=0.002)

    def _kill(self, victim):
        process = self._crawl.until(lambda: self._find(victim), victim)
        doomed = {"frontier": [process], "crawl": self._crawl.descendants()}.get(victim)
        if not doomed:
            jvm = self._crawl.until(lambda: self._find("jvm"), "the JVM")
            doomed = [jvm, *jvm.children()]
        with suppress(psutil.NoSuchProcess):
            process.kill()
        self.kills[victim] += 1
        print(f"kill {self.kills.total():3}: {victim} at page {len(self._site.seen):,}", flush=True)
        until(lambda: not any(map(is_alive, doomed)), f"what should follow {victim} to its end")
        if victim == "crawl":
            self._finish(-9)
            self._start()
        else:
            self._expected["frontier" if victim == "frontier" else "topology"] += 1

    def _note_settled(self):
        """No spout that could replay these is alive, so nothing excuses fetching one again."""
        self._crawl.until(lambda: self._find("jvm") and self._find("frontier"), "the restart")
        done = {url for url, due in self.stored().items() if not due}
        self.settled.append((done, len(self._site.visits)))


def report(site, chaos, folder):
    """Each figure, and the most that it may be."""
    found, stored = records(folder), chaos.stored()  # `records` raises on a torn line
    fetched = {record["url"] for record in found if record["status"] == "FETCHED"}
    refetched = {url for done, at in chaos.settled for url in done.intersection(site.visits[at:])}
    bound = IN_FLIGHT * chaos.kills.total()
    return {
        "pages missing from pages/": (len(site.urls - fetched), 0),
        "pages not completed in the frontier": (sum(stored.get(u, 1) > 0 for u in site.urls), 0),
        "URLs that the site does not have": (len((fetched | set(stored)) - site.urls), 0),
        "records of an error": (sum(record["status"] != "FETCHED" for record in found), 0),
        "completed pages fetched again": (len(refetched), 0),
        "deaths that no kill explains": (chaos.unexplained, 0),
        "requests repeated": (len(site.visits) - len(site.seen), bound),
        "records repeated": (len(found) - len(fetched), bound),
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--pages", type=int, default=20_000)
    parser.add_argument("--kills", type=int, default=56, help="not counting those during restarts")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--dir", type=Path, help="keep the crawl here, in a new folder")
    options = parser.parse_args()

    began_at = time.monotonic()
    with ExitStack() as stack:
        folder = options.dir or Path(stack.enter_context(tempfile.TemporaryDirectory()), "crawl")
        site = Site(options.pages, stack)
        chaos = Chaos(site, folder, random.Random(options.seed), stack)
        chaos.run(options.kills)
        figures = report(site, chaos, folder)

    kills = ", ".join(f"{victim} {chaos.kills[victim]}" for victim in VICTIMS)
    seconds = time.monotonic() - began_at
    print(f"\n{len(site.urls):,} pages, seed {options.seed}, {seconds:.0f} s, no torn line")
    print(f"{chaos.kills.total()} kills: {kills}")
    for name, (figure, most) in figures.items():
        print(f"{name:36} {figure:6,}  (at most {most:,}){'' if figure <= most else '  FAILED'}")
    return any(figure > most for figure, most in figures.values())


if __name__ == "__main__":
    sys.exit(main())
