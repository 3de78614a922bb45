/* Starts a program on QEMU's MPS2-AN386 board, a Cortex-M4 with an FPU. */
#include <stdint.h>

void _start(void);

static void reset(void) {
    *(volatile uint32_t *)0xE000ED88 |= 0xFu << 20; /* CPACR: allow the FPU */
    __asm__ volatile("dsb\n\tisb");
    _start();
}

/* The stack's top, and where to begin. The linker is told to put this at address 0. */
__attribute__((section(".vectors"), used)) static void (*const vectors[])(void) = {
    (void (*)(void))0x20400000, reset};
