/* Answers `edgeda bench --port` and `edgeda evaluate --port`. docs/microcontrollers.md gives the protocol. */
#include <string.h>

#include "model.h"
#include "port.h"

#define VERSION 1
#define LARGEST_PAYLOAD 1028
#define KEPT_TIMES 250
#define PAINTED_WORDS 768
#define PAINT 0xA5C3A5C3u

/* A build that has measured the model's object file may say so. */
#ifndef MEASURED_FLASH_BYTES
#define MEASURED_FLASH_BYTES 0
#define MEASURED_STATIC_BYTES 0
#endif

enum { WHOLE_WINDOW, STREAMING, NETWORK_ONLY };

static float window[MODEL_INPUT_VALUES];
static model_result result;
static uint8_t message[3 + LARGEST_PAYLOAD + 4]; /* kind, length, payload, checksum */
static uint8_t *const payload = message + 3;

static uint32_t crc32(const uint8_t *bytes, uint32_t count) {
    uint32_t crc = ~0u;
    while (count--) {
        crc ^= *bytes++;
        for (int bit = 0; bit < 8; bit++) crc = crc >> 1 ^ (crc & 1 ? 0xEDB88320u : 0);
    }
    return ~crc;
}

/* Words are little-endian, like every core that this runs on. */
static uint32_t word_at(const uint8_t *bytes) {
    uint32_t word;
    memcpy(&word, bytes, 4);
    return word;
}

static void put_word(uint32_t index, uint32_t word) { memcpy(payload + 4 * index, &word, 4); }

static void reply(uint8_t kind, uint32_t length) {
    static const uint8_t start[2] = {0xED, 0xDA};
    message[0] = kind, message[1] = (uint8_t)length, message[2] = (uint8_t)(length >> 8);
    const uint32_t crc = crc32(message, 3 + length);
    memcpy(payload + length, &crc, 4);
    port_write(start, 2);
    port_write(message, 3 + length + 4);
}

static void refuse(const char *reason) {
    memcpy(payload, reason, strlen(reason));
    reply('E', (uint32_t)strlen(reason));
}

static uint8_t next_byte(void) {
    int byte;
    while ((byte = port_read()) < 0) {}
    return (uint8_t)byte;
}

/* Paints the stack below the caller, or says how many bytes of the paint have been overwritten since. */
static __attribute__((noinline)) uint32_t stack_paint(int apply) {
    uint32_t area[PAINTED_WORDS];
    uint32_t *words = area;
    __asm__ volatile("" : "+r"(words) : : "memory");
    uint32_t untouched = 0;
    for (; untouched < PAINTED_WORDS && (apply || words[untouched] == PAINT); untouched++) words[untouched] = PAINT;
    __asm__ volatile("" : : "r"(words) : "memory");
    return 4 * (PAINTED_WORDS - untouched);
}

static void describe(const char *core, int emulated) {
    stack_paint(1);
#ifdef MODEL_STEPS
    const int passed = model_self_test();
#else
    const int passed = model_self_test(window);
#endif
    const uint32_t stack = stack_paint(0);
    const uint32_t words[] = {
        VERSION, MODEL_FINGERPRINT, MODEL_INPUT_VALUES, (uint32_t)passed, (uint32_t)emulated, MEASURED_FLASH_BYTES != 0,
        MEASURED_FLASH_BYTES ? MEASURED_FLASH_BYTES : MODEL_FLASH_BYTES,
        MEASURED_FLASH_BYTES ? MEASURED_STATIC_BYTES + stack : MODEL_RAM_BYTES,
    };
    memcpy(payload, words, sizeof words);
    memcpy(payload + sizeof words, core, strlen(core));
    reply('D', (uint32_t)(sizeof words + strlen(core)));
}

static void run(uint32_t what) {
    if (what == NETWORK_ONLY) {
        model_network();
#ifdef MODEL_STEPS
    } else if (what == STREAMING) { /* any of the window's values will do for a frame */
        for (int k = 0; !model_push(window + k % MODEL_STEPS * MODEL_CHANNELS, MODEL_HOP, &result); k++) {}
#endif
    } else {
        model_predict(window, &result);
    }
}

/* After a warm-up, runs for at least `least` on the clock. It keeps the times of the last runs. */
static void time_runs(uint32_t what, uint32_t least) {
    uint32_t runs = 0, total = 0;
    run(what);
    do {
        const uint32_t start = port_clock();
        run(what);
        const uint32_t passed = port_clock() - start;
        put_word(2 + runs++ % KEPT_TIMES, passed);
        total += passed;
    } while (total < least);
    put_word(0, runs);
    put_word(1, total);
    reply('T', 4 * (2 + (runs < KEPT_TIMES ? runs : KEPT_TIMES)));
}

static void answer(uint32_t length, const char *core, int emulated) {
    const uint32_t first = word_at(payload);
    if (message[0] == 'D') {
        describe(core, emulated);
    } else if (message[0] == 'L' && length >= 4 && first <= sizeof window && length - 4 <= sizeof window - first) {
        memcpy((uint8_t *)window + first, payload + 4, length - 4);
        reply('L', 0);
    } else if (message[0] == 'I' && sizeof result.scores + 4 <= LARGEST_PAYLOAD) {
        model_predict(window, &result);
        memcpy(payload, result.scores, sizeof result.scores);
        memcpy(payload + sizeof result.scores, &result.novelty, 4);
        reply('I', sizeof result.scores + 4);
    } else if (message[0] == 'T' && length == 8) {
        time_runs(first, word_at(payload + 4));
    } else {
        refuse("bad request");
    }
}

void edgeda_serve(const char *core, int emulated) {
    for (uint8_t before = 0, byte = 0;; before = byte) {
        if ((byte = next_byte()) != 0xDA || before != 0xED) continue;
        for (int k = 0; k < 3; k++) message[k] = next_byte();
        const uint32_t length = message[1] | (uint32_t)message[2] << 8;
        for (uint32_t k = 0; length <= LARGEST_PAYLOAD && k < length + 4; k++) payload[k] = next_byte();
        if (length <= LARGEST_PAYLOAD && crc32(message, 3 + length) == word_at(payload + length)) {
            answer(length, core, emulated);
        } else {
            refuse("bad checksum");
        }
    }
}
