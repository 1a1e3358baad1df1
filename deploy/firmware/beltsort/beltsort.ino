// The gate controller for `sorter.protocol: native`, on an Arduino Uno or Nano.
// docs/native-protocol.md describes the frames and the wiring.
// Nothing here waits: one pass of loop() is the most by which a gate can be late.

#include <Arduino.h>
#include <avr/wdt.h>
#include <util/crc16.h>

#ifndef __AVR_ATmega328P__
#error "The pins are those of an ATmega328P: choose Uno or Nano."
#endif

#ifndef ACTIVE_LOW
#define ACTIVE_LOW 0  // 1 for a relay module that switches on at LOW; then set sorter.active_low too
#endif

const uint8_t VERSION = 1, GATES = 8, SLOTS = 32;
const uint8_t ENCODER_A_PIN = 2, ENCODER_B_PIN = 3, FIRST_GATE_PIN = 4;
const uint8_t READY_PIN = 12;  // not 13, which the bootloader blinks
const uint8_t CONFIRM_PIN = A0, BIN_FULL_PIN = A1, LOW_AIR_PIN = A2;
const uint32_t TICK_US = 100, DEBOUNCE_US = 1000;
const uint32_t PASS_US = 50;  // a gate that falls due within this pass of loop() moves now
const uint8_t END = 0xC0, ESCAPE = 0xDB, ESCAPED_END = 0xDC, ESCAPED_ESCAPE = 0xDD;
const uint8_t EMPTY = 0, WAITING = 1, FIRED = 2, LATE = 3, CANCELLED = 4;
const uint8_t BY_COUNT = 0x80;

struct __attribute__((packed)) Hello { uint8_t kind, session; uint16_t watchdog_ms; uint8_t counts_down; };
struct __attribute__((packed)) Poll { uint8_t kind, session, number, ready, armed; };
struct __attribute__((packed)) Pulse { uint8_t output; uint32_t at; uint16_t ticks, late; };
struct __attribute__((packed)) Fire { uint8_t kind, session, slot; Pulse pulse; };
struct __attribute__((packed)) Status {
  uint8_t kind, version, session, poll;
  uint32_t clock_us, count;
  uint8_t inputs, confirmations, slots[SLOTS / 2];
};

uint8_t session;  // 0: no host, and every output is off
uint32_t watchdog_us, polled_us;
bool counts_down;
volatile uint32_t encoder;
uint8_t confirmations;

Pulse pulses[SLOTS];
uint8_t states[SLOTS], sequence_bits[SLOTS];
bool is_open[GATES];
uint32_t close_us[GATES];

union { uint8_t bytes[sizeof(Fire) + 2]; Hello hello; Poll poll; Fire fire; } in;
union { uint8_t bytes[sizeof(Status) + 2]; Status status; } out;
uint8_t left_to_send;  // counts the two END bytes as well

// Counters wrap, so only their differences mean anything.
inline bool reached(uint32_t now, uint32_t at) { return (int32_t)(now - at) >= 0; }

void on_encoder_edge() {
  static const int8_t STEP[16] = {0, 1, -1, 0, -1, 0, 0, 1, 1, 0, 0, -1, 0, -1, 1, 0};
  static uint8_t phases;
  phases = (phases << 2 | (PIND >> ENCODER_A_PIN & 3)) & 15;
  encoder += STEP[phases];
}

uint32_t read_count() {
  noInterrupts();
  uint32_t count = encoder;
  interrupts();
  return counts_down ? -count : count;
}

void set_output(uint8_t pin, bool on) { digitalWrite(pin, on != ACTIVE_LOW); }

void set_gate(uint8_t gate, bool open) {
  is_open[gate] = open;
  set_output(FIRST_GATE_PIN + gate, open);
}

void go_safe() {
  session = 0;
  set_output(READY_PIN, false);
  for (uint8_t gate = 0; gate < GATES; gate++) set_gate(gate, false);
  memset(states, EMPTY, SLOTS);
  memset(sequence_bits, 0, SLOTS);
}

void run_gates(uint32_t now_us) {
  uint32_t count = read_count();
  for (uint8_t slot = 0; slot < SLOTS; slot++) {
    if (states[slot] != WAITING) continue;
    const Pulse &pulse = pulses[slot];
    bool by_count = pulse.output & BY_COUNT;
    uint32_t past = (by_count ? count : now_us) - pulse.at;
    if ((int32_t)past < 0) continue;
    if (past > (by_count ? pulse.late : pulse.late * TICK_US)) {
      states[slot] = LATE;
      continue;
    }
    uint8_t gate = pulse.output % GATES;
    uint32_t end_us = (by_count ? now_us : pulse.at) + pulse.ticks * TICK_US;
    if (!is_open[gate] || reached(end_us, close_us[gate])) close_us[gate] = end_us;
    set_gate(gate, true);
    states[slot] = FIRED;
  }
  for (uint8_t gate = 0; gate < GATES; gate++)
    if (is_open[gate] && reached(now_us, close_us[gate])) set_gate(gate, false);
}

void count_confirmations(uint32_t now_us) {
  static bool seen;
  static uint32_t changed_us;
  if (seen == !(PINC & 1) || now_us - changed_us < DEBOUNCE_US) return;
  seen = !seen;
  changed_us = now_us;
  confirmations += seen;
}

void answer_poll() {
  uint32_t now_us = micros();
  if (session && in.poll.session == session) {
    polled_us = now_us;
    set_output(READY_PIN, in.poll.ready);
    for (uint8_t slot = 0; !in.poll.armed && slot < SLOTS; slot++)
      if (states[slot] == WAITING) states[slot] = CANCELLED;
  }
  if (left_to_send) return;
  out.status = {'S', VERSION, session, in.poll.number, now_us, read_count(), 0, confirmations, {}};
  out.status.inputs = (PINC >> 1 & 3) | ACTIVE_LOW << 2;
  left_to_send = sizeof(out) + 2;
}

void obey(uint8_t length) {
  if (in.bytes[0] == 'P' && length == sizeof(Poll)) {
    answer_poll();
  } else if (in.bytes[0] == 'H' && length == sizeof(Hello)) {
    go_safe();
    session = in.hello.session;
    watchdog_us = in.hello.watchdog_ms * 1000UL;
    counts_down = in.hello.counts_down;
    polled_us = micros();
  } else if (in.bytes[0] == 'F' && length == sizeof(Fire) && session && in.fire.session == session) {
    uint8_t slot = in.fire.slot % SLOTS, sequence_bit = in.fire.slot >> 7;
    if (sequence_bit == sequence_bits[slot]) return;  // a repeat must not fire twice
    sequence_bits[slot] = sequence_bit;
    pulses[slot] = in.fire.pulse;
    states[slot] = WAITING;
  }
}

void receive(uint8_t byte) {
  static uint8_t length, previous;
  static uint16_t crc = 0xFFFF;
  bool escaped = previous == ESCAPE;
  previous = byte;
  if (byte == END) {
    if (length > 2 && crc == 0) obey(length - 2);
    length = 0;
    crc = 0xFFFF;
  } else if (byte != ESCAPE && length < 255) {
    if (escaped) byte = byte == ESCAPED_END ? END : ESCAPE;
    if (length < sizeof(in)) in.bytes[length] = byte;
    length++;
    crc = _crc_xmodem_update(crc, byte);
  }
}

// A byte a pass, each made only now, so that no pass is long.
void send_next_byte() {
  static uint16_t crc;
  uint8_t place = sizeof(out) + 1 - left_to_send--;
  if (place >= sizeof(out)) {  // before the first byte, or after the last
    crc = 0xFFFF;
    Serial.write(END);
    return;
  }
  uint8_t byte = out.bytes[place];
  if (place >= sizeof(Status)) {
    byte = place == sizeof(Status) ? crc >> 8 : crc;
  } else {
    if (place >= offsetof(Status, slots)) {
      uint8_t slot = 2 * (place - offsetof(Status, slots));
      byte = states[slot] | sequence_bits[slot] << 3 | states[slot + 1] << 4 | sequence_bits[slot + 1] << 7;
    }
    crc = _crc_xmodem_update(crc, byte);
  }
  if (byte == END || byte == ESCAPE) {
    Serial.write(ESCAPE);
    byte = byte == END ? ESCAPED_END : ESCAPED_ESCAPE;
  }
  Serial.write(byte);
}

void setup() {
  wdt_enable(WDTO_60MS);  // if this program hangs, the reset turns the outputs off
  go_safe();  // before the pins drive, so that no relay clicks
  for (uint8_t pin = FIRST_GATE_PIN; pin <= READY_PIN; pin++) pinMode(pin, OUTPUT);
  const uint8_t inputs[] = {ENCODER_A_PIN, ENCODER_B_PIN, CONFIRM_PIN, BIN_FULL_PIN, LOW_AIR_PIN};
  for (uint8_t pin : inputs) pinMode(pin, INPUT_PULLUP);
  attachInterrupt(digitalPinToInterrupt(ENCODER_A_PIN), on_encoder_edge, CHANGE);
  attachInterrupt(digitalPinToInterrupt(ENCODER_B_PIN), on_encoder_edge, CHANGE);
  Serial.begin(115200);
}

void loop() {
  wdt_reset();
  uint32_t now_us = micros();
  if (session && now_us - polled_us > watchdog_us) go_safe();
  run_gates(now_us + PASS_US);
  count_confirmations(now_us);
  for (uint8_t turn = 0; turn < 2 && Serial.available(); turn++) receive(Serial.read());
  if (left_to_send && Serial.availableForWrite() >= 2) send_next_byte();
}
