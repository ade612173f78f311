// Serves MJPEG to one client at a time: edgeda inspect http://ADDRESS:81/stream --plot
// Anyone on your network can watch it. The pins are the AI-Thinker ESP32-CAM's. Not yet run on a board.
#include <WiFi.h>
#include <edgeda_framing.h>
#include <esp_camera.h>
#include <esp_timer.h>

const char NETWORK[] = "your network";
const char PASSWORD[] = "its password";

WiFiServer server(81);

void setup() {
  Serial.begin(115200);
  camera_config_t config = {};
  config.pin_pwdn = 32, config.pin_reset = -1, config.pin_xclk = 0;
  config.pin_sccb_sda = 26, config.pin_sccb_scl = 27;
  config.pin_d0 = 5, config.pin_d1 = 18, config.pin_d2 = 19, config.pin_d3 = 21;
  config.pin_d4 = 36, config.pin_d5 = 39, config.pin_d6 = 34, config.pin_d7 = 35;
  config.pin_vsync = 25, config.pin_href = 23, config.pin_pclk = 22;
  config.xclk_freq_hz = 20000000;
  config.ledc_timer = LEDC_TIMER_0;
  config.ledc_channel = LEDC_CHANNEL_0;
  config.pixel_format = PIXFORMAT_JPEG;
  config.frame_size = FRAMESIZE_QVGA;
  config.jpeg_quality = 12;
  config.fb_count = 1;
  ESP_ERROR_CHECK(esp_camera_init(&config));

  WiFi.begin(NETWORK, PASSWORD);
  while (WiFi.status() != WL_CONNECTED) delay(100);
  Serial.println(WiFi.localIP());
  server.begin();
}

void loop() {
  WiFiClient client = server.accept();
  if (!client) return delay(10);
  client.find("\r\n\r\n");  // whatever the request, the answer is the stream
  client.print(EDGEDA_MJPEG_RESPONSE);
  while (client.connected()) {
    camera_fb_t *picture = esp_camera_fb_get();
    if (!picture) break;
    char header[EDGEDA_JPEG_HEADER_SIZE];
    size_t size = edgeda_jpeg_header(header, sizeof header, esp_timer_get_time(), picture->len);
    client.write(reinterpret_cast<const uint8_t *>(header), size);
    client.write(picture->buf, picture->len);
    esp_camera_fb_return(picture);
  }
  client.stop();
}
