/* Both of QEMU's boards have code memory at 0. The build defines ram_start and stack_top. */
ENTRY(reset)
SECTIONS {
    .text 0 : { KEEP(*(.vectors)) *(.text*) *(.rodata*) *(.ARM.exidx*) }
    .data ram_start : { *(.data*) }
    .bss : { *(.bss*) *(COMMON) }
}
ASSERT(ADDR(.bss) + SIZEOF(.bss) + 0x4000 < stack_top, "the model and its window do not fit this board's RAM")
