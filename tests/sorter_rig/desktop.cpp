// The firmware's own source, built for this computer: a hundred times faster than simavr, but not exact in time.
#include "beltsort.ino"

extern "C" {
#include "board.h"
}

uint8_t PINC, PIND;
SerialPort Serial;
static int waiting_byte = -1;
static double booted_s;
static const uint32_t WRAPS_SOON_US = -3000000;

uint32_t micros() { return WRAPS_SOON_US + (uint64_t)((board_s - booted_s) * 1e6); }
void digitalWrite(uint8_t pin, uint8_t level) { note_level(board_s, pin, level); }
void attachInterrupt(uint8_t, void (*)(), int) {}
int SerialPort::available() { return waiting_byte >= 0; }
void SerialPort::write(uint8_t byte) { note_byte(byte); }

uint8_t SerialPort::read() {
  uint8_t byte = waiting_byte;
  waiting_byte = -1;
  return byte;
}

static void chip_run(double) { loop(); }
static void chip_receive(uint8_t byte) { waiting_byte = byte; }

static void chip_set_pin(int pin, int level) {
  uint8_t &port = pin < 8 ? PIND : PINC, bit = pin < 8 ? pin : pin - A0;
  port = (port & ~(1 << bit)) | level << bit;
  on_encoder_edge();
}

extern "C" void board_reset() {
  booted_s = board_s;
  encoder = -5000;  // it too wraps soon
  confirmations = left_to_send = 0;
  setup();
}

extern "C" void board_open(const char *) { board_reset(); }
