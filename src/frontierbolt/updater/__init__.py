"""The logic of `StatusUpdaterBolt`. Read the modules in this order.

- `tuples`: how tuples become items, and what happens on bad input or a hook error.
- `core`: when a tuple is acked or failed, and when the bolt reads another.
- `outbox`: how URLs are batched into writes, and when each write may be sent.
- `cache`: the URLs already confirmed.
- `items` and `wire`: what is stored for a URL, and how it is encoded.
- `streams`: gRPC streams and timers. It is the only module here that does I/O.

`model` defines the types that they share.
"""
