"""What a running line can be asked. These run on the asker's thread, never on the loop's."""

import logging
import os
import threading
from dataclasses import asdict
from typing import Any

from beltsort import __version__
from beltsort.config import Config
from beltsort.recipes import choose_recipe
from beltsort.service.control import Commands
from beltsort.service.readiness import fixed_while_running, runnable_setup, way_of_seeing
from beltsort.service.remote import reset_faults
from beltsort.service.station import Change, Station
from edge.faults import Fault
from edge.vision.watcher import BeltWatcher
from models.base.errors import BeltsortError

log = logging.getLogger(__name__)


class StationCommands:
    def __init__(self, station: Station) -> None:
        self._station = station
        self._changing = threading.Lock()

    def by_name(self) -> Commands:
        own = {"status": self.status, "reset": self.reset, "reload": self.reload, "recipe": self.recipe}
        return {**own, **self._station.page.commands}

    def status(self) -> dict[str, Any]:
        station, line = self._station, self._station.line
        config, model, margin_s = station.config, line.model, line.router.margin_s
        return {
            "state": self._state(),
            "faults": [asdict(fault) for fault in line.faults.active],
            "recipe": config.recipe,
            "recipes": config.recipe_names,
            "model": model.name if model else None,
            "labels": list(model.labels) if model else [],
            "gates": [{"name": gate.name, "takes": gate.takes} for gate in config.sorter.gates],
            "speed_mm_s": line.speed_mm_s,
            "margin_ms": None if margin_s is None else round(margin_s * 1000, 1),
            **station.tally.figures(),
            "page": station.page.url,
            "version": __version__,
            "pid": os.getpid(),
        }

    def reset(self) -> dict[str, Any]:
        return reset_faults(self._station.line.faults)

    def reload(self) -> dict[str, Any]:
        """A refusal stays on show as a warning, since the next start would read the same files."""
        faults = self._station.line.faults
        with self._changing:
            try:
                self._change_to(self._station.config.read_again(self._station.config.recipe))
            except Exception as error:
                cause = " ".join(str(error).split()).rstrip(".") + "."
                remedy = "The line runs on as before. Mend that, then: beltsort reload"
                faults.follow("reload", [Fault("reload_refused", cause, remedy, warning=True)])
                raise
            model = self._station.line.model
            return {"recipe": self._station.config.recipe, "model": model.name if model else None}

    def recipe(self, name: str | None = None) -> dict[str, Any]:
        answer = {}
        if name is not None:
            with self._changing:
                answer["changed"] = name != self._station.config.recipe
                self._change_to(self._station.config.read_again(name))
        return {**answer, "recipe": self._station.config.recipe, "recipes": self._station.config.recipe_names}

    def _state(self) -> str:
        station = self._station
        if station.line.faults.stopping:
            return "fault"
        if station.frame is None:
            return "starting"
        if station.line.learning:
            return "learning"
        return "sorting" if station.config.sorter.gates else "counting"

    def _change_to(self, config: Config) -> None:
        """All that can fail or take time happens here, before the loop sees any of it."""
        station, setup = self._station, runnable_setup(config)
        before, after = fixed_while_running(station.config, station.setup), fixed_while_running(config, setup)
        if changed := [name for name in before if before[name] != after[name]]:
            raise BeltsortError(
                f"A change to {' and '.join(changed)} needs a restart.",
                "Restart the line; for a service: sudo systemctl restart beltsort@NAME",
            )
        relearn = way_of_seeing(config, setup) != way_of_seeing(station.config, station.setup)
        if station.frame:
            BeltWatcher(setup.geometry, config.segmentation).see(station.frame)  # does it fit this camera?
        if config.recipe != station.config.recipe:
            choose_recipe(config.data_dir, config.recipe)
        station.change(Change(config, setup, relearn))
        station.page.use(config)
        station.line.faults.follow("reload", [])
        log.info("Now on recipe %s, model %s.", config.recipe, setup.model.name if setup.model else "none")
