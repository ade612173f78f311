/* All that the inference firmware needs from a board. Call edgeda_serve() when the serial port is ready. */
#ifndef EDGEDA_PORT_H
#define EDGEDA_PORT_H

#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* The next byte from the host, or -1 if none has arrived. */
int port_read(void);

void port_write(const uint8_t *bytes, uint32_t count);

/* Microseconds, or instructions under emulation. It may wrap. */
uint32_t port_clock(void);

/* Answers the host for ever. It needs 4 KB of stack beyond the model's. */
void edgeda_serve(const char *core, int emulated);

#ifdef __cplusplus
}
#endif

#endif
