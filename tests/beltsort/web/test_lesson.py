from dataclasses import replace

from beltsort.sinks import lesson as lessons
from beltsort.sinks.lesson import LiveLesson
from edge.parts import Step
from models.samples.store import SampleStore
from tests.journal_parts import part, view
from tests.running_line import until


def test_it_takes_only_whole_parts_that_came_after_it_began_and_no_more_than_asked(tmp_path):
    lesson = LiveLesson(tmp_path / "samples", "nut", 2, since_t=0.25)
    reasons = {1: None, 2: "unknown", 3: "touching", 4: "unknown", 5: "fault", 6: "unrouted", 7: "unknown"}
    lesson.take(Step([part(id, reason=reason, views=[view(id)]) for id, reason in reasons.items()]))
    until(lambda: not lesson.teaching)
    taught = list(SampleStore(tmp_path / "samples").index()["nut"])
    assert [name.split("-")[1] for name in taught] == ["4", "6"]
    assert (lesson.progress()["names"], lesson.progress()["skipped"]) == (taught, 2)


def test_a_forgotten_lesson_ends_though_parts_pass_during_a_fault(tmp_path, monkeypatch):
    monkeypatch.setattr(lessons, "IDLE_LIMIT_S", 0.2)
    lesson = LiveLesson(tmp_path / "samples", "nut", 30, since_t=0)
    until(lambda: lesson.take(Step([part(1, reason="fault", views=[view()])])) or not lesson.teaching)
    lesson.take(Step([part(2, views=[view()])]))
    lesson.stop()
    assert not SampleStore(tmp_path / "samples").index()


def test_it_never_asks_what_the_old_model_took_a_part_for(tmp_path):
    lesson = LiveLesson(tmp_path / "samples", "key", 1, since_t=0)
    damaged, strange = (
        part(id, reason=reason, views=[view(id)]) for id, reason in [(1, "defect"), (2, "touching")]
    )
    lesson.take(Step([damaged, replace(strange, flaw=None)]))
    until(lambda: not lesson.teaching)
    assert [name.split("-")[1] for name in lesson.progress()["names"]] == ["2"]
