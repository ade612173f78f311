// Prints acceleration and rotation with a time: edgeda inspect /dev/ttyACM0 --baud 115200
// For a Nano 33 BLE. For its Rev2, include Arduino_BMI270_BMM150.h instead. Not yet run on a board.
#include <Arduino_LSM9DS1.h>
#include <edgeda_framing.h>

void setup() {
  Serial.begin(115200);
  while (!Serial) {}
  while (!IMU.begin()) {
    Serial.println("ERR the IMU does not answer");
    delay(1000);
  }
  Serial.print(EDGEDA_IMU_HEADER);
}

void loop() {
  if (!IMU.accelerationAvailable() || !IMU.gyroscopeAvailable()) return;
  float values[6];
  IMU.readAcceleration(values[0], values[1], values[2]);
  IMU.readGyroscope(values[3], values[4], values[5]);
  char line[EDGEDA_IMU_LINE_SIZE];
  Serial.write(reinterpret_cast<const uint8_t *>(line), edgeda_imu_line(line, sizeof line, millis(), values, 6));
}
