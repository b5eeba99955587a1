"""Notices that a crawl with credentials is sent to a login form, and fills that form in.

A *wall* is a login form that stands between the crawler and a page. `walls` decides whether there
is one and `forms` reads and fills in forms, both without I/O. `keeper` has the rules for what
happens next. It sends its requests through `visit`, and logs in with `submission`.
"""
