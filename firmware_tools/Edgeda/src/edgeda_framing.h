/* Turns sensor readings into the bytes that edgeda reads. C99, no heap, no floating-point printf.
 *
 * Each function writes into `out`, which has room for `size` bytes, and returns how many it wrote: 0 if they
 * would not fit. Nothing is terminated by a zero byte. */
#ifndef EDGEDA_FRAMING_H
#define EDGEDA_FRAMING_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* The legacy training field: 64 pairs, imaginary part first. Every frame of an ESP32, S2, S3 or C3 begins with it. */
#define EDGEDA_CSI_VALUES 128
#define EDGEDA_CSI_LINE_SIZE 800

typedef struct {
    uint32_t sequence;
    uint32_t time_us;
    uint8_t mac[6];
    int8_t rssi;
    uint8_t channel;
    uint8_t secondary_channel; /* decides the order of the subcarriers */
    uint8_t rx_state;
    uint8_t first_word_invalid;
    int8_t values[EDGEDA_CSI_VALUES];
} edgeda_csi_frame;

/* A line in the layout of Espressif's csi_recv example. Radio fields that edgeda does not use are 0. */
size_t edgeda_csi_line(char *out, size_t size, const edgeda_csi_frame *frame);

#define EDGEDA_IMU_HEADER "time (ms),ax (g),ay (g),az (g),gx (deg/s),gy (deg/s),gz (deg/s)\n"
#define EDGEDA_IMU_LINE_SIZE 112

/* The time, then `count` values with four decimals. Values beyond 200,000 are limited to that. */
size_t edgeda_imu_line(char *out, size_t size, uint32_t time_ms, const float *values, size_t count);

#define EDGEDA_MJPEG_RESPONSE "HTTP/1.1 200 OK\r\nContent-Type: multipart/x-mixed-replace;boundary=edgeda-frame\r\n\r\n"
#define EDGEDA_JPEG_HEADER_SIZE 128

/* What goes before each JPEG, over HTTP or a serial port. */
size_t edgeda_jpeg_header(char *out, size_t size, uint64_t time_us, uint32_t jpeg_size);

#ifdef __cplusplus
}
#endif

#endif
