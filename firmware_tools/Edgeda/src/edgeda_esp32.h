// Receiving the CSI of CsiSender's packets on an ESP32, S2, S3 or C3. Not yet run on a board.
#pragma once

#include <WiFi.h>
#include <esp_wifi.h>

#include "edgeda_framing.h"

namespace edgeda {

const uint8_t CHANNEL = 11;
const uint8_t SENDER[6] = {0x1a, 0, 0, 0, 0, 0};

static QueueHandle_t frames;

// Runs in the Wi-Fi task, which must not wait for the serial port. `info` is freed on return.
static void onCsi(void *, wifi_csi_info_t *info) {
  static uint32_t sequence;
  if (info->len < EDGEDA_CSI_VALUES || memcmp(info->mac, SENDER, sizeof SENDER) != 0) return;
  edgeda_csi_frame frame;
  frame.sequence = sequence++;
  frame.time_us = info->rx_ctrl.timestamp;
  frame.rssi = info->rx_ctrl.rssi;
  frame.channel = info->rx_ctrl.channel;
  frame.secondary_channel = info->rx_ctrl.secondary_channel;
  frame.rx_state = info->rx_ctrl.rx_state;
  frame.first_word_invalid = info->first_word_invalid;
  memcpy(frame.mac, info->mac, sizeof frame.mac);
  memcpy(frame.values, info->buf, sizeof frame.values);
  xQueueSend(frames, &frame, 0);
}

static void listenForCsi() {
  frames = xQueueCreate(64, sizeof(edgeda_csi_frame));
  WiFi.mode(WIFI_STA);
  ESP_ERROR_CHECK(esp_wifi_set_ps(WIFI_PS_NONE));
  ESP_ERROR_CHECK(esp_wifi_set_promiscuous(true));
  ESP_ERROR_CHECK(esp_wifi_set_channel(CHANNEL, WIFI_SECOND_CHAN_NONE));

  wifi_csi_config_t config = {};
  config.lltf_en = true;
  ESP_ERROR_CHECK(esp_wifi_set_csi_config(&config));
  ESP_ERROR_CHECK(esp_wifi_set_csi_rx_cb(onCsi, nullptr));
  ESP_ERROR_CHECK(esp_wifi_set_csi(true));
}

// Waits for the next frame.
static edgeda_csi_frame nextCsi() {
  edgeda_csi_frame frame;
  while (!xQueueReceive(frames, &frame, portMAX_DELAY)) {}
  return frame;
}

}  // namespace edgeda
