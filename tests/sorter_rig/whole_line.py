"""From rendered frames to bytes on the wire, in simulated time, scored by where things physically fell."""

import math
import random
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import cv2
import numpy as np

from beltsort.config import Config
from beltsort.wiring import build_line, load_setup
from edge.cameras.camera import Frame
from edge.sim.camera import BeltDrive, SimCamera
from edge.sim.scene import Mishap, Placed, Scene
from edge.sim.sorter import fall
from edge.sorter.device import Order
from edge.sorter.settings import SorterSettings
from tests.sorter_rig.cable import Cable
from tests.sorter_rig.campaign import far_end_of
from tests.sorter_rig.yields import could_be_sorted
from tests.taught_line import lessons, teach_product

KINDS, STRANGERS = ("coin", "nut", "screw"), ("washer-m12", "key")
SCENE = Scene(size=(640, 288), mm_per_px=0.4, speed_mm_s=290, kinds=KINDS, run_out_mm=500)
FIRST_MM, JETS = 500, 4
LINKS = {"text": {}, "native": {"protocol": "native"}, "modbus": {"protocol": "modbus"}}
THING_TROUBLES = ("debris", "stack", "swap")
TIME_TROUBLES = ("hand", "lost frames", "stop", "reversal", "light", "noise", "cut", "unplug", "reset")
TROUBLE_EVERY_S = 6.0


@dataclass
class Story:
    """One stretch of belt, and all that befalls it."""

    scene: Scene
    swapped_out: set[tuple[str, float, float]] = field(default_factory=set)
    hands: list[tuple[float, float]] = field(default_factory=list)
    """When each comes in, and how far along the belt it then moves, in millimetres."""
    wire: list[tuple[str, float, float]] = field(default_factory=list)
    troubles: Counter = field(default_factory=Counter)


@dataclass
class Bins:
    things: int = 0
    sortable: int = 0
    """The good parts that an all-knowing router could have sorted."""
    right: int = 0
    wrong: list[tuple[str, str, float]] = field(default_factory=list)
    """Each thing that a gate whose bin must not get it so much as touched: what, which gate, and when."""
    reasons: Counter = field(default_factory=Counter)
    faults: Counter = field(default_factory=Counter)


def taught(belt: str, folder: Path) -> Config:
    config = Config.model_validate({"data_dir": folder, "belt": {"mm_per_px": SCENE.mm_per_px}})
    teach_product(config, lessons(replace(SCENE, belt=belt, run_out_mm=0), 60))
    return config


def sorter_of(link: str, layout: str) -> SorterSettings:
    if layout == "jets":
        lanes = [(n * 120 / JETS, (n + 1) * 120 / JETS) for n in range(JETS)]
        gates = [{"takes": KINDS, "distance_mm": 350, "reach_mm": 10, "lane_mm": lane} for lane in lanes]
    else:
        kinds = KINDS if layout == "three gates" else KINDS[:1]
        gates = [{"takes": kind, "distance_mm": 350 + 80 * n} for n, kind in enumerate(kinds)]
    timed = {"device_timed": True} if link == "modbus" else {}
    named = [gate | timed | {"name": f"gate{n}"} for n, gate in enumerate(gates)]
    coils = {"modbus": {"heartbeat_coil": len(gates), "ready_coil": len(gates) + 1}} if timed else {}
    return SorterSettings.model_validate({"gates": named, "settle_s": 0} | LINKS[link] | coils)


def story_of(seed: int, belt: str, layout: str, rows: int, troubles: Sequence[str]) -> Story:
    """With one gate, coins and washers alternate at an even pitch. Jets get three things abreast."""
    chance, script, place_mm = random.Random(seed), [], FIRST_MM
    for row in range(rows):
        place_mm += 50 if layout == "one gate" else chance.uniform(56, 75)
        for across_mm in (-35, 0, 35) if layout == "jets" else (0,):
            kind = chance.choice(STRANGERS if chance.random() < 0.1 else KINDS)
            kind = ("coin", "washer-m12")[row % 2] if layout == "one gate" else kind
            across_mm += chance.uniform(-25, 25) if layout == "three gates" else 0
            angle_deg = chance.uniform(-25, 25) if layout == "jets" else chance.uniform(0, 360)
            script.append(Placed(kind, place_mm, across_mm, angle_deg))
    story = Story(replace(SCENE, seed=seed, belt=belt, script=script))
    speeds, mishaps, t = [(0.0, 1.0)], [], 3.0
    timed = [trouble for trouble in troubles if trouble in TIME_TROUBLES]
    while timed and (t := t + chance.uniform(0, TROUBLE_EVERY_S / 2)) < place_mm / SCENE.speed_mm_s:
        story.troubles[trouble := chance.choice(timed)] += 1
        seconds = chance.choice([0.1, 0.2, 0.5, 1.0])
        if trouble in ("hand", "stop", "reversal"):
            seconds = 2.0 if trouble == "hand" else seconds
            slow, ramp_s = (-1.0, 0.7) if trouble == "reversal" else (0.0, 0.35)
            speeds += (t, 1), (t + ramp_s, slow), (t + ramp_s + seconds, slow), (t + 2 * ramp_s + seconds, 1)
            story.hands += [(t + 0.5, chance.choice([-50, 50]))] * (trouble == "hand")
        elif trouble in ("lost frames", "light"):
            kind = (
                "stalled" if trouble == "lost frames" else chance.choice(["dead_lamp", "covered", "frozen"])
            )
            mishaps.append(Mishap(kind, t, t + seconds))
        else:
            story.wire.append((trouble, t, t + seconds))
        t += 0.75 * TROUBLE_EVERY_S
    story.scene = replace(story.scene, speeds=speeds, mishaps=mishaps)
    _add_things(story, [trouble for trouble in troubles if trouble in THING_TROUBLES], chance)
    return story


def _add_things(story: Story, troubles: Sequence[str], chance: random.Random) -> None:
    script, drive = list(story.scene.script), BeltDrive(story.scene)
    coins = [each for each in script if each.kind == "coin"]
    for coin in chance.sample(coins, len(coins) // 6) if troubles else ():
        story.troubles[trouble := chance.choice(troubles)] += 1
        beside_mm = coin.across_mm - math.copysign(chance.uniform(15, 18), coin.across_mm)
        if trouble == "stack":
            script.append(replace(coin, kind="nut", travel_mm=coin.travel_mm + chance.uniform(1, 5)))
        elif trouble == "swap":
            t = drive.time_at(coin.travel_mm + 30)
            script[script.index(coin)] = replace(coin, hidden_s=(t, math.inf))
            script.append(replace(coin, kind="washer-m12", hidden_s=(-1, t)))
            story.swapped_out.add(("coin", coin.travel_mm, coin.across_mm))
        elif (kind := chance.choice(["coin-3", "nut-m3", "rod-110"])) == "rod-110":
            script.append(Placed(kind, coin.travel_mm + 17, 0, 90))
        else:
            script.append(Placed(kind, coin.travel_mm + chance.uniform(-8, 8), beside_mm))
    story.scene = replace(story.scene, script=script)


def _with_hands(frame: Frame, story: Story) -> Frame:
    """A hand reaches in from the side, moves along the standing belt, and leaves."""
    for start_t, way_mm in story.hands:
        if 0 < (seconds := frame.t - start_t) < 1.6:
            reach_px = round(np.interp(seconds, [0, 0.3, 1.3, 1.6], [0, 230, 230, 0]))
            left_px = round(220 + np.interp(seconds, [0.4, 1.2], [0, way_mm]) / SCENE.mm_per_px)
            skin = np.random.default_rng(0).normal(1, 0.12, (24, 20, 1)) * (130, 160, 215)
            hand = cv2.resize(skin.clip(0, 255).astype(np.uint8), (200, 240), interpolation=cv2.INTER_CUBIC)
            image = frame.image.copy()
            image[:reach_px, left_px : left_px + 200] = hand[240 - reach_px :]
            return replace(frame, image=image)
    return frame


def run(story: Story, config: Config, sorter: SorterSettings) -> Bins:
    camera, cable = SimCamera(story.scene), Cable(sorter, far_end_of(sorter), story.scene.seed)
    line, driver = (
        build_line(config, replace(load_setup(config), sorter=sorter), live=True),
        cable.start_driver(),
    )
    bins, resets, raised = Bins(), {start_t for trouble, start_t, _ in story.wire if trouble == "reset"}, ()
    for frame in camera:
        while cable.now < frame.t:  # with no frame, the loop still turns
            now = {trouble for trouble, start_t, end_t in story.wire if start_t <= cable.now < end_t}
            cable.error_rate, cable.cut, cable.plugged = (
                0.005 * ("noise" in now),
                "cut" in now,
                "unplug" not in now,
            )
            if due := {start_t for start_t in resets if start_t <= cable.now}:
                resets -= due
                cable.far_end.reset()
            cable.run(min(cable.now + 0.04, frame.t + 0.005))
            driver.news.show_on(line.faults)
            reports = driver.news.take_reports()
            if cable.now < frame.t:
                step = line.idle(cable.now, reports)
            else:
                step = line.step(_with_hands(frame, story), lambda: cable.now, reports)
            driver.obey(Order(cable.now, not line.faults.stopping, tuple(step.pulses)))
            bins.reasons.update(part.record.reason for part in step.parts)
            bins.faults.update(fault.name for fault in step.faults if fault not in raised)
            raised = step.faults
    middle_mm = (SCENE.size[1] - 1) / 2 * SCENE.mm_per_px
    things = [
        part
        for part in camera.parts
        if not any(
            part.label == kind
            and abs(part.footprint.travel_mm - along_mm) < 1
            and abs(sum(part.footprint.across_mm) / 2 - middle_mm - across_mm) < 3
            for kind, along_mm, across_mm in story.swapped_out
        )
    ]
    places, takes = [thing.footprint for thing in things], {gate.name: gate.takes for gate in sorter.gates}
    fell, touched = (
        fall(places, sorter.gates, cable.openings(), camera.travel_mm, edge) for edge in (False, True)
    )
    bins.things = len(things)
    bins.sortable = len(
        could_be_sorted(places, [thing.label for thing in things], sorter.gates, SCENE.speed_mm_s)
    )
    for thing, gate, brushed_by in zip(things, fell, touched, strict=True):
        bins.right += bool(gate) and thing.label in takes[gate]
        if wrong := [name for name in (gate, brushed_by) if name and thing.label not in takes[name]]:
            bins.wrong.append((thing.label, wrong[0], round(thing.t, 2)))
    return bins
