/* The least that a Cortex-M needs to reach main(). QEMU loads initialised data in place, and zeroes the rest. */
#include <stdint.h>

extern uint32_t stack_top;
int main(void);

void reset(void) {
    *(volatile uint32_t *)0xE000ED88 |= 0xFu << 20; /* CPACR: the FPU, and with it Helium */
    __asm__ volatile("dsb\nisb" : : : "memory");
    main();
    for (;;) {}
}

__attribute__((section(".vectors"), used)) static const struct {
    uint32_t *stack;
    void (*reset)(void);
} vectors = {&stack_top, reset};
