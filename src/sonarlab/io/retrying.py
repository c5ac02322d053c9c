"""Asking a web server again after a passing fault."""

import asyncio
from typing import Any

from ..model.errors import InputError

_PAUSES = (0.2, 1.0, 3.0)  # s before each further try.
_PASSING = (408, 429, 500, 502, 503, 504)


class ServerError(InputError):
    """A server is failing, which says nothing of its files."""


async def retrying(request: Any, send: Any) -> Any:
    """Send a request as a middleware of aiohttp's client, which fsspec uses."""
    import aiohttp

    for pause in (*_PAUSES, None):
        try:
            response = await send(request)
        except (aiohttp.ServerDisconnectedError, aiohttp.ClientOSError, TimeoutError) as error:
            fault = f"did not answer ({type(error).__name__})"
        else:
            if response.status not in _PASSING:
                return response
            fault = f"answered {response.status} {response.reason}"
            response.release()
        if pause is not None:
            await asyncio.sleep(pause)
    address = request.url.with_user(None).with_query(None)
    raise ServerError(
        f"The server of {address} {fault}, {len(_PAUSES) + 1} times. Try again later."
    )
