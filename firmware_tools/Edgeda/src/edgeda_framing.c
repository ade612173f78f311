#include "edgeda_framing.h"

typedef struct {
    char *out;
    size_t size, used; /* `used` goes on counting past `size` */
} writer;

static void put_char(writer *w, char c) {
    if (w->used < w->size) w->out[w->used] = c;
    w->used++;
}

static void put_text(writer *w, const char *text) {
    while (*text) put_char(w, *text++);
}

static void put_unsigned(writer *w, uint32_t value, int fewest_digits) {
    if (value >= 10 || fewest_digits > 1) put_unsigned(w, value / 10, fewest_digits - 1);
    put_char(w, (char)('0' + value % 10));
}

/* A small integer, then the text that follows it. */
static void put_cell(writer *w, int value, const char *after) {
    if (value < 0) put_char(w, '-');
    put_unsigned(w, (uint32_t)(value < 0 ? -value : value), 1);
    put_text(w, after);
}

static size_t written(const writer *w) { return w->used <= w->size ? w->used : 0; }

size_t edgeda_csi_line(char *out, size_t size, const edgeda_csi_frame *frame) {
    static const char hex[] = "0123456789abcdef";
    writer w = {out, size, 0};
    put_text(&w, "CSI_DATA,");
    put_unsigned(&w, frame->sequence, 1);
    for (int i = 0; i < 6; i++) {
        put_char(&w, i ? ':' : ',');
        put_char(&w, hex[frame->mac[i] >> 4]);
        put_char(&w, hex[frame->mac[i] & 15]);
    }
    put_char(&w, ',');
    put_cell(&w, frame->rssi, ",0,0,0,0,0,0,0,0,0,0,0,0,");
    put_cell(&w, frame->channel, ",");
    put_cell(&w, frame->secondary_channel, ",");
    put_unsigned(&w, frame->time_us, 1);
    put_text(&w, ",0,0,");
    put_cell(&w, frame->rx_state, ",");
    put_cell(&w, EDGEDA_CSI_VALUES, ",");
    put_cell(&w, frame->first_word_invalid, ",\"[");
    for (int i = 0; i < EDGEDA_CSI_VALUES; i++) {
        put_cell(&w, frame->values[i], i + 1 < EDGEDA_CSI_VALUES ? "," : "]\"\n");
    }
    return written(&w);
}

size_t edgeda_imu_line(char *out, size_t size, uint32_t time_ms, const float *values, size_t count) {
    writer w = {out, size, 0};
    put_unsigned(&w, time_ms, 1);
    for (size_t i = 0; i < count; i++) {
        float magnitude = values[i] < 0 ? -values[i] : values[i];
        uint32_t fixed = (uint32_t)((magnitude < 2e5f ? magnitude : 2e5f) * 1e4f + 0.5f);
        put_text(&w, values[i] < 0 ? ",-" : ",");
        put_unsigned(&w, fixed / 10000, 1);
        put_char(&w, '.');
        put_unsigned(&w, fixed % 10000, 4);
    }
    put_char(&w, '\n');
    return written(&w);
}

size_t edgeda_jpeg_header(char *out, size_t size, uint64_t time_us, uint32_t jpeg_size) {
    writer w = {out, size, 0};
    put_text(&w, "\r\n--edgeda-frame\r\nContent-Type: image/jpeg\r\nContent-Length: ");
    put_unsigned(&w, jpeg_size, 1);
    put_text(&w, "\r\nX-Timestamp: ");
    put_unsigned(&w, (uint32_t)(time_us / 1000000), 1);
    put_char(&w, '.');
    put_unsigned(&w, (uint32_t)(time_us % 1000000), 6);
    put_text(&w, "\r\n\r\n");
    return written(&w);
}
