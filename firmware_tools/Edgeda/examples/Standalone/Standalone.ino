// From the CSI of CsiSender's packets to an event, with no host. For an ESP32, S2, S3 or C3. Not yet run on a board.
// Copy model.c and model.h from `edgeda export --int8 --format c` into this folder, and name the class below.
#include <WiFi.h>
#include <edgeda_esp32.h>

#include "model.h"

const char EVENT[] = "wave";

void decided(const model_result *result, void *) {
  // One occurrence lasts until the class has been absent for half a window.
  static int absent = MODEL_STEPS;
  if (!result->unknown && strcmp(model_class_names[result->label], EVENT) == 0) {
    if (absent * MODEL_HOP >= MODEL_STEPS / 2) Serial.printf("%lu ms: %s\n", millis(), EVENT);
    absent = 0;
  } else if (absent < MODEL_STEPS) {
    absent++;
  }
}

void setup() {
  Serial.begin(115200);
  Serial.println(model_self_test() ? "self-test passed" : "self-test FAILED");
  edgeda::listenForCsi();
}

void loop() {
  edgeda_csi_frame frame = edgeda::nextCsi();
  if (frame.rx_state == 0) model_push_esp32(frame.values, frame.secondary_channel, frame.time_us, decided, nullptr);
}
