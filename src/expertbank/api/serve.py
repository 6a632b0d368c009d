"""The command `serve`, which answers over HTTP as `mlflow models serve` does."""

import threading
from pathlib import Path

from expertbank import progress
from expertbank.errors import UsageError
from expertbank.registry.references import find_model, load_copy
from expertbank.registry.served import ServedBank
from expertbank.serving import server
from expertbank.serving.follower import Follower
from expertbank.settings import CHAMPION, DEFAULT_BANK


def serve(
    *,
    model: Path | str | int = CHAMPION,
    host: str = "127.0.0.1",
    port: int = 5001,
    interval: float = 1,
    bank: str = DEFAULT_BANK,
    home: Path | str | None = None,
) -> None:
    """Serve a version until the process is stopped. An alias is looked up every `interval` seconds.

    It also starts before the bank has a champion, and answers 503 until then.
    """
    if not 0 < interval < float("inf"):
        raise UsageError(f"--interval must be over 0 seconds, not {interval}.")
    found = find_model(model, bank, home)
    with server.listen(host, port) as listener:
        progress.announce(f"Listening on {host}, port {listener.getsockname()[1]}")
        if isinstance(found, Path):
            server.run(ServedBank(*load_copy(found)), lambda: True, listener)
            return
        (follower := Follower(found)).look()
        threading.Thread(target=follower.follow, args=(interval,), daemon=True).start()
        server.run(follower, lambda: follower.is_ready, listener)
