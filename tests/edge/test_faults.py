from beltsort.sinks.fault_file import FaultFile
from edge.faults import Fault, FaultBoard
from edge.parts import Step

DARK = Fault("dark", "It is dark.", "Mend the lamp.")
FULL = Fault("full", "A bin is full.", "Empty it.", latches=True)
DISK = Fault("disk", "The disk is full.", "Free it.", warning=True)


def test_a_warning_does_not_stop_the_sorting():
    board = FaultBoard()
    board.report(DISK)
    assert (board.active, board.stopping) == ((DISK,), False)


def test_a_source_clears_only_its_own_faults():
    board = FaultBoard()
    board.follow("camera", [DARK, None])
    board.follow("journal", [DISK])
    board.follow("camera", [None])
    assert (board.active, board.stopping, board.take_stop()) == ((DISK,), False, True)


def restarted(folder, board):
    file = FaultFile(folder)
    file.take(Step(faults=board.active))
    file.close()
    return FaultBoard(FaultFile(folder).latched)


def test_a_latched_fault_outlasts_its_cause_and_a_restart_until_it_is_reset(tmp_path):
    board = FaultBoard()
    board.follow("link", [FULL, DARK])
    assert board.reset() == []
    board.follow("link", [DARK])
    board = restarted(tmp_path, board)
    assert board.active == (FULL,)
    assert board.reset() == [FULL]
    assert restarted(tmp_path, board).active == ()


def test_a_damaged_file_is_itself_a_latched_fault(tmp_path):
    (tmp_path / "faults.json").write_text('{"version": 1, "lat')
    board = FaultBoard(FaultFile(tmp_path).latched)
    assert board.stopping
    board.reset()
    assert restarted(tmp_path, board).active == ()


def test_a_fault_that_the_disk_refused_is_written_with_the_next_change(tmp_path, caplog):
    (folder := tmp_path / "data").touch()
    file = FaultFile(folder)
    file.store([FULL])
    assert "will not outlast a restart" in caplog.text
    folder.unlink()
    file.take(Step(faults=(FULL, DARK)))
    file.close()
    assert FaultFile(folder).latched == [FULL]


def test_a_lasting_fault_is_logged_once(caplog):
    board = FaultBoard()
    for second in range(5):
        board.report(Fault("dark", f"It has been dark for {second} s.", "Mend the lamp."))
    assert len(caplog.records) == 1
