"""Every rule of `StatusUpdaterBolt`, in the order in which to read them.

- `tuples`: what a tuple becomes, including when it is invalid or a hook raises.
- `core`: when a tuple is acked or failed, and when the bolt reads another.
- `outbox`: how writes are batched and matched with their answers.
- `cache`: the URLs that need no second write.
- `items` and `wire`: what is stored for a URL, and how it is encoded.
- `streams`: gRPC streams and timers. It is the only module here that does I/O.

`model` defines the types that they share.
"""
