"""What the page shows and does beyond the line's own commands. Its code is the command line's."""

import asyncio
import math
import socket
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import Field, validate_call

from beltsort.config import Config
from beltsort.service.client import ask
from beltsort.web.live import Live, as_data_url
from beltsort.web.shared import Shared
from beltsort.web.training import Training
from edge.journal.reader import JournalReader
from edge.journal.settings import line_name
from edge.vision.geometry import Box
from models.base.errors import BeltsortError
from models.parts import View
from models.samples.store import SampleStore

Answer = dict[str, Any]
Period = Literal["1h", "8h", "today"]
Index = dict[str, dict[str, list[Path]]]
Seq = Annotated[int, Field(ge=1, lt=2**63)]
REJECTS_SHOWN = 24
SHEET_PARTS = 60
CHART_STEPS = 60
CHART_STEPS_S = (2, 5, 10, 30, 60)


class PageActions:
    def __init__(self, config: Callable[[], Config]) -> None:
        self._config = config
        self._live = Live(config().data_dir)
        self.training = Training()
        self._listed: tuple[dict[Path, float] | None, Index] = None, {}
        self._reports = {since: Shared(partial(self._report, since), 2) for since in ("1h", "8h", "today")}
        self.setup = Shared(self._setup, 0.5)
        questions: dict[str, Callable[..., Any]] = {
            "name": Shared(self._name, math.inf).get,
            "frame": self._live.frame,
            "meters": self._live.meters.get,
            "history": Shared(self._history, 1.5).get,
            "report": self._shared_report,
            "rejects": Shared(self._rejects, 0.5).get,
            "picture": self._picture,
            "setup": self.setup.get,
            "sheet": Shared(self._sheet, 0.5).get,
        }
        commands: dict[str, Callable[..., Answer]] = {
            "teach": self._teach_reject,
            "forget": self._forget,
            "roi": self._save_roi,
            "train": self._train,
        }
        self.questions = {name: validate_call(function) for name, function in questions.items()}
        self.commands = {name: validate_call(function) for name, function in commands.items()}

    @property
    def _store(self) -> SampleStore:
        return SampleStore(self._config().samples_dir)

    def _journal(self) -> JournalReader:
        return JournalReader(self._config().journal_dir)

    def _ask(self, command: str) -> Answer:
        return ask(self._config().data_dir, command)

    def _name(self) -> Answer:
        return {"name": f"{line_name(self._config().data_dir)} on {socket.gethostname()}"}

    def _history(self) -> Answer:
        """The chart widens from two minutes to an hour, as the journal grows."""
        now_s = time.time() - 1  # the journal is a moment behind
        with self._journal() as journal:
            age_s = now_s - (journal.span_s() or [now_s])[0]
            step_s = next((s for s in CHART_STEPS_S if s * CHART_STEPS >= age_s), CHART_STEPS_S[-1])
            steps = journal.history(now_s - now_s % step_s - step_s * CHART_STEPS, step_s, CHART_STEPS)
            window_s = min(max(age_s, 5), 60)
            [(recent, _)] = journal.history(now_s - window_s, window_s, 1)
        return {"step_s": step_s, "steps": steps, "per_minute": recent * 60 / window_s}

    async def _shared_report(self, since: Period) -> Answer:
        return await self._reports[since].get()

    def _report(self, since: str) -> Answer:
        with self._journal() as journal:
            return journal.summary(*journal.period(since)).as_json()

    def _rejects(self) -> Answer:
        with self._journal() as journal:
            return {"rejects": journal.rejects(REJECTS_SHOWN)}

    async def _picture(self, seq: Seq) -> Answer:
        image = (await asyncio.to_thread(self._kept, seq))[1][0].image
        return {"size": image.shape[1::-1], "picture": as_data_url(image)}

    def _kept(self, seq: int) -> tuple[Answer, list[View]]:
        with self._journal() as journal:
            if views := journal.views(seq):
                return journal.parts_after(seq - 1, 1)[0], views
        raise BeltsortError("The journal no longer has that picture.", "Choose a newer one.")

    def _teach_reject(self, seq: Seq, label: str) -> Answer:
        from beltsort.sinks.lesson import Lesson  # watching can do without the models' geometry

        record, views = self._kept(seq)
        lesson = Lesson(self._store, label)
        reason = (
            None if record["reason"] in ("defect", "size") else record["reason"]
        )  # the user says that it is good
        lesson.add(views, reason, f"line-{record['id']}")
        if not lesson.parts:
            raise BeltsortError("That picture may not show one whole part.", "Choose another.")
        return {"label": lesson.label, "names": lesson.names}

    def _forget(self, label: str, names: list[str]) -> Answer:
        for name in self._index().get(label, {}).keys() & names:
            self._store.remove(label, name)
        return {}

    def _index(self) -> Index:
        """Listing thousands of samples is slow, so it is done again only after a folder has changed."""
        folder = self._config().samples_dir
        changed_s = {path: path.stat().st_mtime for path in folder.glob("*")}
        if changed_s != self._listed[0]:
            settled = time.time() - max(changed_s.values(), default=0) > 2  # else pictures may yet come
            self._listed = changed_s if settled else None, SampleStore(folder).index()
        return self._listed[1]

    def _setup(self) -> Answer:
        config, index, lesson = self._config(), self._index(), self._ask("teach")
        bins = dict.fromkeys(config.sorter.end_takes, "the end of the belt")
        bins |= {label: gate.name for gate in config.sorter.gates for label in gate.takes}
        lesson["undone"] = (
            bool(lesson.get("names")) and not index.get(lesson["label"], {}).keys() & lesson["names"]
        )
        return {
            "kinds": [{"label": k, "parts": len(parts), "bin": bins.get(k)} for k, parts in index.items()],
            "lesson": lesson,
            "training": self.training.progress(),
            "untrained": self._store.changed_since(config.model_file),
        }

    def _sheet(self) -> Answer:
        lesson = self._ask("teach")
        samples = [self._store.read(lesson["label"], name) for name in lesson.get("names", [])[:SHEET_PARTS]]
        return {"pictures": [as_data_url(sample.views[0].image) for sample in samples if sample.views]}

    def _save_roi(self, roi: Box) -> Answer:
        from beltsort.jobs.commission.session import save_roi  # it brings numba too

        save_roi(self._config(), roi, self._live.size())
        return self._ask("reload")

    def _train(self) -> Answer:
        self.training.start(self._config())
        return {}
