/* The port for QEMU's `virt` board with an RV32IMC core, which like the ESP32-C3 and C6 has no FPU. */
#include "port.h"

static volatile uint8_t *const uart = (volatile uint8_t *)0x10000000; /* a 16550 */

static volatile uint32_t *const plic = (volatile uint32_t *)0x0C000000;
#define UART_IRQ 10
#define WITH_CSR(instruction) ".option push\n.option arch, +zicsr\n" instruction "\n.option pop"

/* The interrupt is never taken and only ends the sleep. Polling instead would starve QEMU's own serial thread. */
int port_read(void) {
    if (uart[5] & 1) return uart[0];
    plic[0x200004 / 4] = plic[0x200004 / 4]; /* claim and complete */
    if (!(uart[5] & 1)) __asm__ volatile("wfi");
    return -1;
}

void port_write(const uint8_t *bytes, uint32_t count) {
    while (count--) {
        while (!(uart[5] & 32)) {}
        uart[0] = *bytes++;
    }
}

uint32_t port_clock(void) {
    uint32_t instructions;
    __asm__ volatile(WITH_CSR("csrr %0, minstret") : "=r"(instructions) : : "memory");
    return instructions;
}

int main(void) {
    uart[2] = 0xC1, uart[1] = 1; /* the FIFO, and an interrupt on receiving */
    plic[UART_IRQ] = 1, plic[0x2000 / 4] = 1u << UART_IRQ;
    __asm__ volatile(WITH_CSR("csrs mie, %0") : : "r"(1u << 11));
    edgeda_serve(CORE, 1);
}
