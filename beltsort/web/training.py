"""Trains in a process of its own, and then has the line load the new model."""

import os
import threading
import time
from typing import Any

from beltsort.config import Config
from beltsort.service.client import ask
from edge.child import BackgroundChild, parent
from models.base.errors import BeltsortError


class Training:
    def __init__(self) -> None:
        self._started_t: float | None = None
        self._result: dict[str, str] = {}

    def start(self, config: Config) -> None:
        if self._started_t is not None:
            raise BeltsortError("A training is under way.", "Wait until it ends.")
        self._started_t, self._result = time.monotonic(), {}
        threading.Thread(target=self._train, args=(config,), daemon=True).start()

    def progress(self) -> dict[str, Any]:
        started_t = self._started_t
        return {"running_s": None if started_t is None else time.monotonic() - started_t, **self._result}

    def _train(self, config: Config) -> None:
        spare_cores = max(len(os.sched_getaffinity(0)) - 1, 1)
        child = BackgroundChild(__name__, spare_cores)
        child.tell(config)
        try:
            child.run()
            self._result = child.answer or {"error": "The training stopped. The line's log says why."}
            if "report" in self._result:
                ask(config.data_dir, "reload")
        except (BeltsortError, OSError) as error:
            self._result = {**self._result, "error": f"The line keeps its old model. {error}"}
        finally:
            self._started_t = None


def main() -> None:
    page = parent()
    config = next(page.receive(wait=True))

    def end_with_the_page() -> None:
        next(page.receive(wait=True), None)
        os._exit(1)

    threading.Thread(target=end_with_the_page, daemon=True).start()
    from beltsort.jobs.train import train_from

    try:
        page.send({"report": str(train_from(config))}, wait=True)
    except (BeltsortError, OSError) as error:
        page.send({"error": str(error)}, wait=True)
    os._exit(0)


if __name__ == "__main__":
    main()
