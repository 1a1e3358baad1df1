from edge.faults import Fault, FaultBoard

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
    assert (board.active, board.stopping, board.stops) == ((DISK,), False, 1)


def test_a_latched_fault_outlasts_its_cause_and_a_restart_until_it_is_reset(tmp_path):
    file = tmp_path / "faults.json"
    board = FaultBoard(file)
    board.follow("link", [FULL, DARK])
    assert board.reset() == []
    board.follow("link", [DARK])
    restarted = FaultBoard(file)
    assert restarted.active == (FULL,)
    assert restarted.reset() == [FULL]
    assert FaultBoard(file).active == ()


def test_a_damaged_file_is_itself_a_latched_fault(tmp_path):
    (tmp_path / "faults.json").write_text('{"version": 1, "lat')
    board = FaultBoard(tmp_path / "faults.json")
    assert board.stopping
    board.reset()
    assert FaultBoard(tmp_path / "faults.json").active == ()


def test_a_disk_that_cannot_be_written_does_not_hide_the_fault(tmp_path):
    (tmp_path / "data").touch()
    board = FaultBoard(tmp_path / "data" / "faults.json")
    board.report(FULL)
    assert board.active == (FULL,)


def test_a_lasting_fault_is_logged_once(caplog):
    board = FaultBoard()
    for second in range(5):
        board.report(Fault("dark", f"It has been dark for {second} s.", "Mend the lamp."))
    assert len(caplog.records) == 1
