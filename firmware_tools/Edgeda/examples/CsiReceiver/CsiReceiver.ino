// Prints the CSI of each packet from CsiSender at 921600 baud: edgeda inspect /dev/ttyUSB0
// For an ESP32, S2, S3 or C3. Not yet run on a board.
#include <WiFi.h>
#include <edgeda_esp32.h>

void setup() {
  Serial.begin(921600);
  edgeda::listenForCsi();
}

void loop() {
  static char line[EDGEDA_CSI_LINE_SIZE];
  edgeda_csi_frame frame = edgeda::nextCsi();
  Serial.write(reinterpret_cast<const uint8_t *>(line), edgeda_csi_line(line, sizeof line, &frame));
}
