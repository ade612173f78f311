/* A port for this machine: the serial line is standard input and output, and the clock is real. */
#include <time.h>
#include <unistd.h>

#include "port.h"

int port_read(void) {
    uint8_t byte;
    if (read(0, &byte, 1) != 1) _exit(0);
    return byte;
}

void port_write(const uint8_t *bytes, uint32_t count) {
    if (write(1, bytes, count) < 0) _exit(1);
}

uint32_t port_clock(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (uint32_t)(now.tv_sec * 1000000 + now.tv_nsec / 1000);
}

int main(void) { edgeda_serve("host", 0); }
