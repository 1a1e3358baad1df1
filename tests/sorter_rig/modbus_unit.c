// A libmodbus unit with 16 coils, which prints each change of one: time, coil, level.
//   modbus_unit PTY_FD|tcp [N]      with N, it obeys every Nth request but does not answer it
#include <errno.h>
#include <fcntl.h>
#include <modbus.h>
#include <netinet/in.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <time.h>

int main(int count, char **arguments) {
  int is_tcp = !strcmp(arguments[1], "tcp"), mute_every = count > 2 ? atoi(arguments[2]) : 0, listener = 0;
  modbus_t *bus = is_tcp ? modbus_new_tcp("127.0.0.1", 0) : modbus_new_rtu("pty", 115200, 'N', 8, 1);
  modbus_mapping_t *map = modbus_mapping_new(16, 0, 0, 0);
  struct sockaddr_in address = {0};
  socklen_t size = sizeof address;
  setlinebuf(stdout);
  sched_setscheduler(0, SCHED_FIFO, &(struct sched_param){10});  // if allowed: a real unit has its own processor
  if (is_tcp) {
    listener = modbus_tcp_listen(bus, 1);
    getsockname(listener, (struct sockaddr *)&address, &size);
  } else {
    modbus_set_slave(bus, 1);
    modbus_set_socket(bus, atoi(arguments[1]));
  }
  printf("%d\n", ntohs(address.sin_port));
  if (is_tcp) modbus_tcp_accept(bus, &listener);
  int nowhere = open("/dev/null", O_WRONLY);
  for (int requests = 1;; requests++) {
    uint8_t request[MODBUS_MAX_ADU_LENGTH], before[16];
    int length = modbus_receive(bus, request), line = modbus_get_socket(bus);
    if (length < 0 && is_tcp) modbus_tcp_accept(bus, &listener);
    if (length < 0 && errno == EIO) return 0;
    if (length <= 0) continue;
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    memcpy(before, map->tab_bits, 16);
    if (mute_every && requests % mute_every == 0) modbus_set_socket(bus, nowhere);
    modbus_reply(bus, request, length, map);
    modbus_set_socket(bus, line);
    for (int coil = 0; coil < 16; coil++)
      if (before[coil] != map->tab_bits[coil])
        printf("%ld.%09ld %d %d\n", now.tv_sec, now.tv_nsec, coil, map->tab_bits[coil]);
  }
}
