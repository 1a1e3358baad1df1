// What surrounds the chip: a serial line, an encoder and a record of the outputs. board.py calls it.
// Times are seconds on the chip's own clock. The file that includes this one supplies the chip.
#include <stdint.h>
#include <string.h>

static void chip_run(double until_s);
static void chip_receive(uint8_t byte);
static void chip_set_pin(int pin, int level);

#define QUEUE 65536
static const double BYTE_S = 10 / 115200.0;
static uint8_t to_chip[QUEUE], from_chip[QUEUE];
static double edges[3 * QUEUE], board_s, next_byte_s, position, counts_per_s;
static unsigned queued, delivered, heard, edge_count, levels;
static int64_t count;

static void note_byte(uint8_t byte) { from_chip[heard++ % QUEUE] = byte; }

static void note_level(double t, int pin, unsigned level) {
  if ((levels >> pin & 1) == level) return;
  levels ^= 1u << pin;
  double edge[3] = {t, (double)pin, (double)level};
  memcpy(edges + 3 * (edge_count++ % QUEUE), edge, sizeof edge);
}

void board_send(const uint8_t *bytes, int length) {
  if (queued == delivered && next_byte_s < board_s) next_byte_s = board_s;
  while (length--) to_chip[queued++ % QUEUE] = *bytes++;
}

void board_turn(double speed) { counts_per_s = speed; }

void board_set_pin(int pin, int level) { chip_set_pin(pin, level); }

void board_run(double until_s, double step_s) {
  while (board_s < until_s) {
    if (queued != delivered && next_byte_s <= board_s) {
      chip_receive(to_chip[delivered++ % QUEUE]);
      next_byte_s += BYTE_S;
    }
    position += counts_per_s * step_s;
    while (position >= count + 1 || position < count) {
      count += position < count ? -1 : 1;
      chip_set_pin(2, (count + 1) >> 1 & 1);
      chip_set_pin(3, count >> 1 & 1);
    }
    chip_run(board_s += step_s);
  }
}

int board_take_bytes(uint8_t *bytes) {
  int length = heard < QUEUE ? heard : QUEUE;
  memcpy(bytes, from_chip, length);
  heard = 0;
  return length;
}

int board_take_edges(double *taken) {
  int length = 3 * (edge_count < QUEUE ? edge_count : QUEUE);
  memcpy(taken, edges, length * sizeof(double));
  edge_count = 0;
  return length;
}
