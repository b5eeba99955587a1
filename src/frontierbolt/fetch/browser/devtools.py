"""The DevTools protocol's connection to one page."""

import asyncio
import json
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from playwright.async_api import CDPSession


class DevTools:
    def __init__(self, session: "CDPSession") -> None:
        self.send = session.send
        self.on = session.on

    async def call(self, function: str, *arguments: object) -> Any:
        """Call a function of page.js or scrolling.js. Return None if it throws."""
        expression = f"__frontierbolt.{function}(...{json.dumps(arguments)})"
        options = {"expression": expression, "awaitPromise": True, "returnByValue": True}
        reply = await self.send("Runtime.evaluate", options)
        return None if "exceptionDetails" in reply else reply["result"].get("value")

    async def stop_scripts(self, *, by_force: bool) -> None:
        stopped = asyncio.gather(
            self.send("Emulation.setScriptExecutionDisabled", {"value": True}),
            self.send("Runtime.evaluate", {"expression": "0"}),
            return_exceptions=True,
        )
        # A script that never returns holds up every command except this one.
        while by_force and not (await asyncio.wait([stopped], timeout=0.3))[0]:
            await self.send("Runtime.terminateExecution")
        await stopped
