"""The `sorter` section of the config."""

import re
from collections.abc import Collection
from pathlib import Path
from typing import Annotated, Literal
from urllib.parse import urlsplit

from pydantic import AfterValidator, BeforeValidator, Field, ValidationInfo, model_validator

from edge.sorter.protocols import PROTOCOLS, SKETCH, ProtocolName, WireProtocol
from models.base.errors import BeltsortError
from models.base.settings import Settings, beside_config

REJECT = "reject"
MAX_PULSE_MS = 5000
ARDUINO_BOOT_S = 2.5
Input = Literal["bin_full", "low_air"]


def _rising(span: tuple[float, float]) -> tuple[float, float]:
    if not 0 <= span[0] < span[1]:
        raise ValueError("give [least, greatest], from 0 up")
    return span


def _sendable(text: str) -> str:
    if re.search(r"\\[nrx]", text):
        raise ValueError('write it in double quotes, as "1\\n": only there is \\n a line end')
    if max(text) > "\xff":
        raise ValueError("each character is sent as one byte, so use \\x00 to \\xff")
    return text


def _locate(port: str, info: ValidationInfo) -> str:
    if port == "sim":
        return port
    if "://" not in port:
        return str(beside_config(Path(port), info).absolute())
    address = urlsplit(port)
    if address.scheme != "tcp" or not address.hostname or address.port == 0:
        raise ValueError("give a serial device, or an address such as tcp://192.168.1.20:502")
    return address.geturl()


PortName = Annotated[str, Field(min_length=1, max_length=500), AfterValidator(_locate)]
Span = Annotated[tuple[float, float], AfterValidator(_rising)]
Command = Annotated[str, Field(min_length=1, max_length=10_000), AfterValidator(_sendable)]
Labels = Annotated[list[str], BeforeValidator(lambda value: [value] if isinstance(value, str) else value)]


class GateSettings(Settings):
    name: str = Field(min_length=1, max_length=100)
    """What records and reports call the gate and its bin."""
    takes: Labels
    """Labels, or `reject`. A part goes to the first gate in the list that takes it."""
    distance_mm: float = Field(ge=0, le=100_000)
    """From the datum line to the middle of the gate, downstream."""
    pulse_ms: float = Field(20, ge=1, le=MAX_PULSE_MS)
    """How long the gate stays open."""
    lead_ms: float | None = Field(None, ge=0, le=5000)
    """It opens this long before the part's centroid arrives; by default half the pulse."""
    reach_mm: float = Field(20, ge=0, le=2000)
    """The length of belt that the gate sweeps."""
    recovery_ms: float = Field(0, ge=0, le=10_000)
    """How long a pusher or flap takes to clear the belt after closing. It cannot open again meanwhile."""
    follow_length: bool = False
    """Lengthen the pulse by the time that the part takes to pass."""
    lane_mm: Span | None = None
    """For one jet of a row: the strip that it covers, measured from the frame's top or left edge."""
    length_mm: Span | None = None
    """Take only parts whose length is within [least, greatest]."""
    width_mm: Span | None = None
    """Take only parts whose width is within [least, greatest]."""
    output: int | None = Field(None, ge=0, le=65_535)
    """The relay, controller output or coil address. A real port needs it, unless `open` does without."""
    open: Command | None = None
    """`text`: what opens the gate, for a sketch of your own. It may hold {label} and more."""
    close: Command | None = None
    """`text`: what closes it. With `open` and no `close`, the device times the pulse."""
    device_timed: bool = False
    """`modbus`: the PLC makes a pulse of `pulse_ms` by itself from each rising edge of the coil."""
    confirm_ms: float | None = Field(None, ge=1, le=10_000)
    """`native`: the confirmation sensor must see each part within this long after the pulse."""

    @property
    def lead_s(self) -> float:
        return (self.pulse_ms / 2 if self.lead_ms is None else self.lead_ms) / 1000


class ModbusSettings(Settings):
    device_id: int = Field(1, ge=0, le=255)
    """The unit's address. 0 serves only over Modbus TCP: in RTU it means all units, and none answers."""
    parity: Literal["none", "even", "odd"] = "none"
    """RTU: as set in the unit. The standard's default is even. There are 8 data bits."""
    stop_bits: int = Field(1, ge=1, le=2)
    """RTU: as set in the unit. The standard asks for 2 with no parity, though most units take 1."""
    rtu_over_tcp: bool = False
    """The tcp:// port is a transparent serial converter, with an RTU unit behind it at `sorter.baud`."""
    single_coils: bool = False
    """Write one coil at a time (function 5). A unit that refuses function 15 gets this by itself."""
    reply_ms: float = Field(30, ge=1, le=1000)
    """How long the unit may take to answer before the write is repeated."""
    heartbeat_coil: int | None = Field(None, ge=0, le=65_535)
    """Changes ten times a second. The PLC must drop every output, and ready, when it stops changing."""
    ready_coil: int | None = Field(None, ge=0, le=65_535)
    """On while the line is sorting."""
    fault_coil: int | None = Field(None, ge=0, le=65_535)
    """On while a fault has stopped the sorting."""

    @property
    def coils(self) -> list[int]:
        return [coil for coil in (self.heartbeat_coil, self.ready_coil, self.fault_coil) if coil is not None]


class SorterSettings(Settings):
    protocol: ProtocolName = "text"
    """`text` is our small sketch, or your own strings; `lcus` and `numato` are relay boards; `native` is
    our full firmware."""
    port: PortName | None = None
    """A serial device, best under /dev/serial/by-id/; tcp://ADDRESS:PORT; or `sim` for a simulated belt."""
    baud: int | None = Field(None, ge=300, le=4_000_000)
    """By default 115200, or 9600 for `lcus`."""
    pause_ms: float | None = Field(None, ge=0, le=1000)
    """The rest that a relay board, a Modbus unit or a sketch of your own needs between two commands;
    by default 15 for `lcus`, and else none."""
    settle_s: float | None = Field(None, ge=0, le=30)
    """The wait after the port opens; by default 2.5 for `text`, because opening resets an Arduino."""
    handshake: Command | None = None
    """`text`: wait until the device has sent this, instead of for `settle_s`."""
    late_mm: float = Field(5, ge=0.1, le=1000)
    """No gate opens later than this much belt travel, nor later than half its reach."""
    ramp_mm_s2: float = Field(1000, ge=0, le=100_000)
    """The belt's hardest braking or start; 0 if its speed never changes. Without an encoder, neighbours
    are kept clear by its effect, and it bounds how far a belt that cannot be seen may stray."""
    end_takes: Labels = Field(default_factory=lambda: [REJECT])
    """What may run off the end of the belt. A label with nowhere to go is rejected."""
    accept_risk: Literal["rejects_pass_on_failure"] | None = None
    """Lets good parts run off the end although nothing stops the line when beltsort fails."""
    warn_after_rejects: int = Field(20, ge=2, le=1_000_000)
    """Warn when this many parts in a row are rejected."""
    gates: list[GateSettings] = Field(default_factory=list, max_length=256)
    """With none, parts are only counted."""
    modbus: ModbusSettings = Field(default_factory=ModbusSettings)
    encoder_mm_per_count: float | None = Field(None, ge=-100, le=100)
    """`native`: belt travel for each edge of the encoder (four a line); negative if it counts down."""
    inputs: list[Input] = Field(default_factory=list)
    """`native`: which of the `bin_full` and `low_air` contacts are wired."""
    active_low: bool = False
    """`native`: the outputs switch on at LOW, as most relay modules do. The firmware must be built alike."""

    @property
    def wire(self) -> WireProtocol:
        spelt_out = self.protocol != "text" or any(gate.open for gate in self.gates)
        return PROTOCOLS[self.protocol] if spelt_out else SKETCH

    @property
    def baud_rate(self) -> int:
        return self.baud or self.wire.baud

    @property
    def is_tcp(self) -> bool:
        return (self.port or "").startswith("tcp://")

    @property
    def is_modbus_tcp(self) -> bool:
        return self.is_tcp and not self.modbus.rtu_over_tcp

    @property
    def pause_s(self) -> float:
        return (self.wire.pause_ms if self.pause_ms is None else self.pause_ms) / 1000

    @property
    def settle_time_s(self) -> float:
        if self.settle_s is not None:
            return self.settle_s
        return ARDUINO_BOOT_S if self.protocol == "text" and not self.is_tcp else 0.0

    @property
    def outputs(self) -> dict[str, int]:
        """A place in the list stands in only where nothing is wired: `check_wiring` refuses that."""
        first = self.wire.first_output
        return {g.name: n if g.output is None else g.output for n, g in enumerate(self.gates, first)}

    @property
    def end_is_good(self) -> bool:
        """The reject-gate layout: whatever no gate removes reaches a good bin."""
        return bool(self.gates) and REJECT not in self.end_takes

    @property
    def has_ready(self) -> bool:
        """There is an output that drops by itself, and so can stop the line."""
        return self.protocol == "native" or self.modbus.heartbeat_coil is not None

    @property
    def wiring(self) -> object:
        """All that an open link depends on."""
        wired = {"name", "output", "open", "close", "device_timed", "confirm_ms"}
        routing = {"gates", "end_takes", "late_mm", "ramp_mm_s2", "accept_risk", "warn_after_rejects"}
        return self.model_dump(exclude=routing), [gate.model_dump(include=wired) for gate in self.gates]

    def is_device_timed(self, gate: GateSettings) -> bool:
        return gate.device_timed or (self.protocol == "text" and bool(gate.open) and not gate.close)

    def host_closes(self, gate: GateSettings) -> bool:
        """It stays open if the link fails in mid-pulse."""
        return not (self.wire.ends_pulses or self.is_device_timed(gate))

    def check_wiring(self) -> None:
        """Refuse to fire gates whose outputs would change with their order in the config."""
        if self.protocol == "text" and self.wire is not SKETCH and not all(gate.open for gate in self.gates):
            raise BeltsortError(
                "Some gates spell out their `open`, and some do not.",
                'Give each one, such as open: "ON {output}\\n", close: "OFF {output}\\n".',
            )
        unwired = [
            f"`output: {self.outputs[gate.name]}` to {gate.name}"
            for gate in self.gates
            if gate.output is None and (not gate.open or "{output}" in gate.open + (gate.close or ""))
        ]
        if unwired and self.port != "sim":
            raise BeltsortError(
                "Each gate must name its output, so that no edit of the list makes it fire another valve.",
                f"If they are wired in the order of the list, add {', '.join(unwired)}.",
            )

    def check_for_run(self, taught: Collection[str]) -> None:
        """Refuse what only a running line cannot do with."""
        if not self.gates:
            return
        if self.port is None:
            raise BeltsortError(
                "The config has gates but no sorter.port.",
                "Set sorter.port to a name from /dev/serial/by-id/, then test it: beltsort check",
            )
        takers = {f"Gate `{gate.name}`": gate.takes for gate in self.gates} | {"end_takes": self.end_takes}
        for taker, labels in takers.items():
            for label in labels:
                if label != REJECT and label not in taught:
                    raise BeltsortError(
                        f"{taker} takes `{label}`, which was never taught. Taught: {', '.join(taught)}.",
                        f"Mend the spelling, or run: beltsort teach {label}, then beltsort train",
                    )
        if self.end_is_good and not self.has_ready and self.accept_risk is None:
            raise BeltsortError(
                "Good parts run off the end of the belt, and no ready output stops the line on a failure: "
                "rejects would then reach the good bin.",
                "Use protocol `native`, or `modbus` with a heartbeat_coil; or give good parts a gate, with "
                "`end_takes: [reject]`; or set `sorter.accept_risk: rejects_pass_on_failure`.",
            )
        self.check_wiring()

    @model_validator(mode="after")
    def _check_gates(self) -> SorterSettings:
        outputs = self.outputs
        if len(outputs) < len(self.gates):
            raise ValueError("two gates have the same name")
        used = [*outputs.values(), *self.modbus.coils]
        if len(set(used)) < len(used):
            raise ValueError(f"output {max(used, key=used.count)} is used twice")
        allowed = self.wire.outputs
        for gate in self.gates:
            if outputs[gate.name] not in allowed:
                raise ValueError(f"gate `{gate.name}`: the outputs are {allowed[0]} to {allowed[-1]}")
            if gate.close and not gate.open:
                raise ValueError(f"gate `{gate.name}` has `close` but no `open`")
            if gate.follow_length and self.is_device_timed(gate) and "{pulse_ms}" not in (gate.open or ""):
                raise ValueError(
                    f"gate `{gate.name}`: the device times its pulse, so it cannot follow_length"
                )
        if self.end_is_good and not any(REJECT in gate.takes for gate in self.gates):
            raise ValueError("rejects have nowhere to go: add `reject` to end_takes, or to a gate's takes")
        return self

    @model_validator(mode="after")
    def _check_protocol(self) -> SorterSettings:
        needs = {
            "`handshake` needs protocol `text`": self.handshake and self.protocol != "text",
            "`modbus` keys need protocol `modbus`": self.modbus.coils and self.protocol != "modbus",
            "`device_timed` needs protocol `modbus`; with `text`, leave out `close`": (
                any(gate.device_timed for gate in self.gates) and self.protocol != "modbus"
            ),
            "an encoder, `inputs` and `confirm_ms` need protocol `native`": self.protocol != "native"
            and (self.encoder_mm_per_count or self.inputs or any(gate.confirm_ms for gate in self.gates)),
            "`active_low` needs protocol `native`; the sketch for `text` has a switch of its own": (
                self.active_low and self.protocol != "native"
            ),
            "`modbus.device_id` 0 needs Modbus TCP": self.modbus.device_id == 0 and not self.is_modbus_tcp,
            "`modbus.rtu_over_tcp` needs protocol `modbus` on a tcp:// port": self.modbus.rtu_over_tcp
            and not (self.is_tcp and self.protocol == "modbus"),
            "our own sketch and firmware need no `pause_ms`": self.pause_ms and self.wire.ends_pulses,
            "`encoder_mm_per_count` cannot be 0": self.encoder_mm_per_count == 0,
            "the `native` firmware runs at 115200 baud": self.protocol == "native"
            and self.baud_rate != 115_200,
        }
        for mistake, made in needs.items():
            if made:
                raise ValueError(mistake)
        return self
