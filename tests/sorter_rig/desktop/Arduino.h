// As much of Arduino as the sketch uses. desktop.cpp supplies it.
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#define __AVR_ATmega328P__
#define noInterrupts()
#define interrupts()
#define digitalPinToInterrupt(pin) (pin)
#define pinMode(pin, mode) (void)(pin)
enum { LOW, CHANGE, A0 = 14, A1, A2 };

extern uint8_t PINC, PIND;
uint32_t micros();
void digitalWrite(uint8_t pin, uint8_t level);
void attachInterrupt(uint8_t pin, void (*handler)(), int when);

extern struct SerialPort {
  void begin(long) {}
  int availableForWrite() { return 63; }
  int available();
  uint8_t read();
  void write(uint8_t byte);
} Serial;
