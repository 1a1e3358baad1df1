// The smallest gate controller: `sorter.protocol: text`, with no `open` in the config. For any Arduino.
// It ends each pulse itself, and answers each line. docs/sorters.md describes the lines.

#include <Arduino.h>

#ifndef ACTIVE_LOW
#define ACTIVE_LOW 0  // 1 for a relay module that switches on at LOW, as most do
#endif

const uint8_t PINS[] = {4, 5, 6, 7, 8, 9, 10, 11};  // output 1, 2, 3 and so on
const uint8_t GATES = sizeof(PINS);
const uint32_t LONGEST_PULSE_MS = 5000, STALE_US = 50000;

bool is_open[GATES];
uint32_t close_us[GATES], last_pass_us;
char line[40];
uint8_t length;

void set_gate(uint8_t gate, bool open) {
  is_open[gate] = open;
  digitalWrite(PINS[gate], open != ACTIVE_LOW);
}

uint16_t checksum(uint8_t count) {
  uint16_t crc = 0xFFFF;
  for (uint8_t place = 0; place < count; place++) {
    crc ^= (uint16_t)(uint8_t)line[place] << 8;
    for (uint8_t bit = 0; bit < 8; bit++) crc = crc & 0x8000 ? crc << 1 ^ 0x1021 : crc << 1;
  }
  return crc;
}

// False if there is no such output.
bool obey(uint32_t now_us) {
  if (!strncmp(line, "STOP ", 5))
    for (uint8_t gate = 0; gate < GATES; gate++) set_gate(gate, false);
  if (strncmp(line, "PULSE ", 6)) return true;
  char *rest;
  uint32_t gate = strtoul(line + 6, &rest, 10) - 1, ms = strtoul(rest, NULL, 10);
  if (gate >= GATES || ms > LONGEST_PULSE_MS) return false;
  uint32_t end_us = now_us + ms * 1000;
  if (!is_open[gate] || (int32_t)(end_us - close_us[gate]) > 0) close_us[gate] = end_us;  // pulses join
  set_gate(gate, true);
  return true;
}

void receive(char letter, uint32_t now_us) {
  if (letter != '\n') {
    if (length < sizeof(line) - 1) line[length++] = letter;
    return;
  }
  line[length] = 0;
  if (length > 5 && strtoul(line + length - 4, NULL, 16) == checksum(length - 5)) {  // else it is damaged
    Serial.print(obey(now_us) ? "OK " : "NO ");
    Serial.println(line + length - 4);
  }
  length = 0;
}

void setup() {
  for (uint8_t gate = 0; gate < GATES; gate++) {
    set_gate(gate, false);  // before the pin drives, so that no relay clicks
    pinMode(PINS[gate], OUTPUT);
    set_gate(gate, false);
  }
  Serial.begin(115200);
}

// Add nothing that waits: one pass is the most by which a gate can be late.
void loop() {
  uint32_t now_us = micros();
  if (now_us - last_pass_us > STALE_US)
    while (Serial.read() >= 0) length = 0;  // a late pulse would meet another part
  last_pass_us = now_us;
  for (uint8_t gate = 0; gate < GATES; gate++)
    if (is_open[gate] && (int32_t)(now_us - close_us[gate]) >= 0) set_gate(gate, false);
  if (Serial.available()) receive(Serial.read(), now_us);
}
