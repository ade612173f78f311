// The port for 32-bit Arduino boards, at 921600 baud. Not yet run on a board.
// Copy port.h, serve.c, model.h and model.c into this folder.
#include "port.h"

int port_read() {
  if (!Serial.available()) yield();
  return Serial.read();
}

void port_write(const uint8_t *bytes, uint32_t count) { Serial.write(bytes, count); }

uint32_t port_clock() { return micros(); }

void setup() {
#ifdef ESP32
  Serial.setRxBufferSize(2048);
#endif
  Serial.begin(921600);
}

void loop() { edgeda_serve("Arduino", 0); }
