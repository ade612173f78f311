/* Classifies every window in windows.bin into results.bin. On a Cortex-M the files are reached by semihosting. */
#include <string.h>

#include "model.h"

#ifdef __arm__
static uintptr_t host(uintptr_t operation, uintptr_t a, uintptr_t b, uintptr_t c) {
    const uintptr_t block[] = {a, b, c};
    register uintptr_t r0 __asm__("r0") = operation;
    register const uintptr_t *r1 __asm__("r1") = block;
    __asm__ volatile("bkpt 0xAB" : "+r"(r0) : "r"(r1) : "memory");
    return r0;
}
typedef uintptr_t file;
#define OPEN(name, writing) host(1, (uintptr_t)name, writing ? 5 : 1, strlen(name))
#define READ(from, to, size) (host(6, from, (uintptr_t)to, size) == 0)
#define WRITE(to, from, size) host(5, to, (uintptr_t)from, size)
#define EXIT(code) (int)host(0x20, 0x20026, code, 0)
#else
#include <stdio.h>
typedef FILE *file;
#define OPEN(name, writing) fopen(name, writing ? "wb" : "rb")
#define READ(from, to, size) fread(to, size, 1, from)
#define WRITE(to, from, size) fwrite(from, size, 1, to)
#define EXIT(code) code
#endif

static file results;

static void keep(const model_result *result, void *context) {
    (void)context;
    WRITE(results, result, sizeof *result);
}

int main(void) {
    const file windows = OPEN("windows.bin", 0);
    static float window[MODEL_INPUT_VALUES];
    model_result result;
    results = OPEN("results.bin", 1);
#if defined(RADIO)
    struct { uint32_t time_us; int32_t secondary; int8_t csi[128]; } frame;
    while (READ(windows, &frame, sizeof frame)) model_push_esp32(frame.csi, frame.secondary, frame.time_us, keep, NULL);
    (void)window, (void)result;
#elif defined(FRAMES)
    while (READ(windows, window, sizeof(float) * MODEL_CHANNELS)) {
        if (model_push(window, 7, &result)) keep(&result, NULL);
    }
#else
    while (READ(windows, window, sizeof window)) {
        model_predict(window, &result);
        keep(&result, NULL);
    }
#endif
#ifdef MODEL_STEPS
    return EXIT(!model_self_test());
#else
    return EXIT(!model_self_test(window));
#endif
}
