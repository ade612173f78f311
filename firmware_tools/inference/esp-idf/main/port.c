/* The port for ESP-IDF 5, on UART 0 at 921600 baud. Not yet run on a board. */
#include "port.h"

#include "driver/uart.h"
#include "esp_timer.h"
#include "freertos/FreeRTOS.h"
#include "sdkconfig.h"

int port_read(void) {
    uint8_t byte;
    return uart_read_bytes(UART_NUM_0, &byte, 1, pdMS_TO_TICKS(20)) == 1 ? byte : -1;
}

void port_write(const uint8_t *bytes, uint32_t count) { uart_write_bytes(UART_NUM_0, bytes, count); }

uint32_t port_clock(void) { return (uint32_t)esp_timer_get_time(); }

void app_main(void) {
    ESP_ERROR_CHECK(uart_driver_install(UART_NUM_0, 2048, 0, 0, NULL, 0));
    ESP_ERROR_CHECK(uart_set_baudrate(UART_NUM_0, 921600));
    edgeda_serve(CONFIG_IDF_TARGET, 0);
}
