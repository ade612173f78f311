// Broadcasts 100 short packets a second for CsiReceiver to measure. It needs only power.
// For an ESP32, S2, S3 or C3. Not yet run on a board.
#include <WiFi.h>
#include <esp_now.h>
#include <esp_wifi.h>

const uint8_t CHANNEL = 11;
const uint8_t SENDER[6] = {0x1a, 0, 0, 0, 0, 0};  // the address that Espressif's receiver example also expects
const uint8_t EVERYONE[6] = {0xff, 0xff, 0xff, 0xff, 0xff, 0xff};

void setup() {
  WiFi.mode(WIFI_STA);
  ESP_ERROR_CHECK(esp_wifi_stop());  // the address can only be set while the radio is off
  ESP_ERROR_CHECK(esp_wifi_set_mac(WIFI_IF_STA, SENDER));
  ESP_ERROR_CHECK(esp_wifi_start());
  ESP_ERROR_CHECK(esp_wifi_set_ps(WIFI_PS_NONE));
  ESP_ERROR_CHECK(esp_wifi_set_channel(CHANNEL, WIFI_SECOND_CHAN_NONE));
  // ESP-NOW's default rate is not OFDM, and so gives no CSI.
  ESP_ERROR_CHECK(esp_wifi_config_espnow_rate(WIFI_IF_STA, WIFI_PHY_RATE_MCS0_SGI));
  ESP_ERROR_CHECK(esp_now_init());

  esp_now_peer_info_t peer = {};
  memcpy(peer.peer_addr, EVERYONE, sizeof EVERYONE);
  peer.channel = CHANNEL;
  peer.ifidx = WIFI_IF_STA;
  ESP_ERROR_CHECK(esp_now_add_peer(&peer));
}

void loop() {
  static TickType_t woken = xTaskGetTickCount();
  const uint8_t payload = 0;
  esp_now_send(EVERYONE, &payload, 1);
  vTaskDelayUntil(&woken, pdMS_TO_TICKS(10));
}
