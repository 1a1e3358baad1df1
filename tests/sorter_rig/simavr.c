// The built firmware in simavr, cycle by cycle.
#include <avr_ioport.h>
#include <avr_uart.h>
#include <sim_elf.h>

#include "board.h"

static avr_t *avr;
static const double HZ = 16e6;

static avr_irq_t *irq_of(int pin) {
  char port = pin < 8 ? 'D' : pin < 14 ? 'B' : 'C';
  return avr_io_getirq(avr, AVR_IOCTL_IOPORT_GETIRQ(port), pin < 8 ? pin : pin < 14 ? pin - 8 : pin - 14);
}

static avr_irq_t *uart(int line) { return avr_io_getirq(avr, AVR_IOCTL_UART_GETIRQ('0'), line); }

static void on_byte(avr_irq_t *irq, uint32_t byte, void *unused) { note_byte(byte); }

static void on_pin(avr_irq_t *irq, uint32_t level, void *pin) { note_level(avr->cycle / HZ, (intptr_t)pin, level & 1); }

static void say_nothing(avr_t *chip, const int level, const char *format, va_list values) {}

static void chip_run(double until_s) {
  while (avr->cycle < until_s * HZ && avr_run(avr) != cpu_Crashed) continue;
}

static void chip_receive(uint8_t byte) { avr_raise_irq(uart(UART_IRQ_INPUT), byte); }

static void chip_set_pin(int pin, int level) {
  // Without this, simavr lets the pull-up win at each write to the port.
  static unsigned driven, driven_high;
  driven |= 1u << pin;
  driven_high = driven_high & ~(1u << pin) | level << pin;
  int first = pin < 8 ? 0 : 14;
  avr_ioport_external_t outside = {pin < 8 ? 'D' : 'C', driven >> first & 255, driven_high >> first & 255};
  avr_ioctl(avr, AVR_IOCTL_IOPORT_SET_EXTERNAL(outside.name), &outside);
  avr_raise_irq(irq_of(pin), level);
}

void board_reset(void) {
  uint32_t quiet = 0;
  avr_reset(avr);
  avr_ioctl(avr, AVR_IOCTL_UART_SET_FLAGS('0'), &quiet);
  for (int pin = 4; pin <= 12; pin++) note_level(board_s, pin, 0);
}

void board_open(const char *elf) {
  static elf_firmware_t firmware;
  avr_global_logger_set(say_nothing);
  elf_read_firmware(elf, &firmware);
  avr = avr_make_mcu_by_name("atmega328p");
  avr_init(avr);
  avr_load_firmware(avr, &firmware);
  avr->frequency = HZ;
  avr_irq_register_notify(uart(UART_IRQ_OUTPUT), on_byte, NULL);
  for (intptr_t pin = 4; pin <= 12; pin++) avr_irq_register_notify(irq_of(pin), on_pin, (void *)pin);
  board_reset();
}
