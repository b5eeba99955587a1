"""A frontier that only acks, so that the bolt is what a run measures.

It keeps each message as it came, and looks at the URLs only when GetStats asks how many there are.
"""

import asyncio

import grpc

from frontierbolt.client.stubs import urlfrontier_pb2 as pb

items: list[bytes] = []
batches: list[bytes] = []


async def put_urls(_, context):
    while (message := await context.read()) is not grpc.aio.EOF:
        items.append(message)
        await context.write(pb.AckMessage(ID=pb.URLItem.FromString(message).ID).SerializeToString())


async def put_discovered(_, context):
    while (message := await context.read()) is not grpc.aio.EOF:
        batches.append(message)
        batch = pb.DiscoveredBatch.FromString(message)
        ack = pb.BatchAck(ID=batch.ID, statuses=[pb.AckMessage.OK] * len(batch.items))
        await context.write(ack.SerializeToString())


async def get_stats(*_):
    urls = {
        info.url for batch in map(pb.DiscoveredBatch.FromString, batches) for info in batch.items
    }
    for item in map(pb.URLItem.FromString, items):
        urls.add(item.known.info.url or item.discovered.info.url)
    return pb.Stats(size=len(urls)).SerializeToString()


async def serve():
    handlers = {
        "PutURLs": grpc.stream_stream_rpc_method_handler(put_urls),
        "PutDiscovered": grpc.stream_stream_rpc_method_handler(put_discovered),
        "GetStats": grpc.unary_unary_rpc_method_handler(get_stats),
    }
    service = grpc.method_handlers_generic_handler("urlfrontier.URLFrontier", handlers)
    server = grpc.aio.server(handlers=[service])
    port = server.add_insecure_port("127.0.0.1:0")
    await server.start()
    print(f"127.0.0.1:{port}", flush=True)
    await server.wait_for_termination()


if __name__ == "__main__":
    asyncio.run(serve())
