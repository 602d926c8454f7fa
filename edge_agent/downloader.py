"""Downloads in a process of its own, so that the agent never holds an HTTP library."""

import json

from heatpilot.edge_agent.apart import Failure, run_apart, serve
from heatpilot.shared.download import DownloadError, download

_START_S = 60


def download_apart(url: str, query: dict[str, str], most_bytes: int, timeout_s: float) -> bytes:
    request = json.dumps([url, query, most_bytes, timeout_s]).encode()
    try:
        return run_apart(__name__, request, timeout_s + _START_S)
    except Failure as failure:
        raise DownloadError(str(failure)) from None


if __name__ == "__main__":
    serve(lambda request: download(*json.loads(request)), DownloadError)
