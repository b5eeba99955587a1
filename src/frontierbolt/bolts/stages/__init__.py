"""The work of the bolts, as plain objects. A bolt is its hooks, and a stage that it holds.

So one task can do the work of two bolts: `FetchingAndParsing` joins two stages, and a lone status
updater holds a `Regulating`. Start at `task.py`.
"""
