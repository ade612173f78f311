/* The port for QEMU's mps2-an386 (Cortex-M4) and mps3-an547 (Cortex-M55). The build defines UART, UART_IRQ and CORE. */
#include "port.h"

static volatile struct { uint32_t data, state, control, interrupts, divider; } *const uart = (volatile void *)UART;
static volatile struct { uint32_t control, reload, value; } *const systick = (volatile void *)0xE000E010;

static uint64_t ticks, ticks_per_calibration;
#define CALIBRATION_INSTRUCTIONS 4000000u

/* The interrupt is masked and only ends the sleep. Polling instead would starve QEMU's own serial thread. */
int port_read(void) {
    uart->interrupts = 2;
    ((volatile uint32_t *)0xE000E280)[UART_IRQ / 32] = 1u << UART_IRQ % 32; /* NVIC: clear pending */
    if (uart->state & 2) return (int)(uart->data & 255);
    __asm__ volatile("wfi");
    return -1;
}

void port_write(const uint8_t *bytes, uint32_t count) {
    while (count--) {
        while (uart->state & 1) {}
        uart->data = *bytes++;
    }
}

static uint64_t count_ticks(void) {
    static uint32_t before;
    const uint32_t now = systick->value;
    ticks += (before - now) & 0xFFFFFF;
    before = now;
    return ticks;
}

/* With -icount, SysTick advances with each instruction. QEMU has no cycle counter. */
uint32_t port_clock(void) { return (uint32_t)(count_ticks() * CALIBRATION_INSTRUCTIONS / ticks_per_calibration); }

int main(void) {
    systick->reload = 0xFFFFFF, systick->value = 0, systick->control = 5;
    uint32_t rounds = CALIBRATION_INSTRUCTIONS / 2;
    const uint64_t start = count_ticks();
    __asm__ volatile("1: subs %0, #1\nbne 1b" : "+r"(rounds) : : "cc", "memory");
    ticks_per_calibration = count_ticks() - start;

    uart->divider = 16, uart->control = 1 | 2 | 8; /* send, receive, and interrupt on receiving */
    __asm__ volatile("cpsid i");
    ((volatile uint32_t *)0xE000E100)[UART_IRQ / 32] = 1u << UART_IRQ % 32; /* NVIC: enable */
    (void)uart->data; /* or QEMU holds the first bytes back */
    edgeda_serve(CORE, 1);
}
