"""Made-up parts, for the tests of the journal and of what reads it."""

import time

import cv2
import numpy as np

from edge.journal.report import utc_text
from edge.journal.settings import JournalSettings
from edge.journal.writer import Journal
from edge.parts import PartRecord, SortedPart
from models.parts import View


def view(seed=0, size=64):
    image = np.random.default_rng(seed).integers(0, 255, (size, size, 3), np.uint8)
    mask = cv2.circle(np.zeros((size, size), np.uint8), (size // 2, size // 2), size // 3, 255, -1)
    return View(image, mask, 0.25, (100, 40))


def part(id, time_s=None, label="nut", reason=None, gate="nuts", views=(), defects=()):
    moment = utc_text(time.time() if time_s is None else time_s)
    place = (id / 10, 320.0, 100.5)
    record = PartRecord(id, moment, *place, label, 0.9, reason, gate, 1.5, 12.0, 8.0, "svm-1", list(defects))
    return SortedPart(record, views, record.reason)


def write(folder, parts, **settings):
    journal = Journal(folder, JournalSettings(**settings))
    journal.add(parts)
    journal.close()
    return journal
