import asyncio
import time

import grpc
import pytest

from frontierbolt.client.deadlines import deadline


def test_a_call_that_outlives_its_deadline_ends_as_if_it_had_not():
    async def call():
        async with deadline(0.01):
            await asyncio.Event().wait()

    with pytest.raises(grpc.aio.AioRpcError) as raised:
        asyncio.run(call())
    assert raised.value.code() is grpc.StatusCode.DEADLINE_EXCEEDED


def test_an_answer_that_came_while_the_loop_was_blocked_is_not_late():
    async def call():
        async with deadline(0.01):
            time.sleep(0.3)  # noqa: ASYNC251 (as a slow hook does)
            for _ in range(5):
                await asyncio.sleep(0)
            return "answer"

    assert asyncio.run(call()) == "answer"
