"""One request to a weather or price service, bounded in size and time."""

import time

import requests

_EXPLANATION_BYTES = 2000


class DownloadError(OSError):
    """Its text never quotes the query, which says where the house is. `explanation` may."""

    def __init__(self, cause: str, status: int | None = None, explanation: bytes = b"") -> None:
        super().__init__(cause)
        self.status, self.explanation = status, explanation


def rounded_deg(degrees: float) -> str:
    """Two decimals are about a kilometre: enough for weather, and no address."""
    return f"{degrees:.2f}"


def download(url: str, query: dict[str, str], most_bytes: int, timeout_s: float) -> bytes:
    deadline_s, content = time.monotonic() + timeout_s, bytearray()
    try:
        with requests.get(url, query, timeout=timeout_s, stream=True) as reply:
            if not reply.ok:
                cause = f"the server answered {reply.status_code} {reply.reason:.60}"
                explanation = next(reply.iter_content(_EXPLANATION_BYTES), b"")
                raise DownloadError(cause, reply.status_code, explanation)
            for chunk in reply.iter_content(4096):
                content += chunk
                if len(content) > most_bytes or time.monotonic() > deadline_s:
                    raise DownloadError("the reply is too large or too slow")
    except requests.RequestException as error:
        raise DownloadError(type(error).__name__) from None
    return bytes(content)
