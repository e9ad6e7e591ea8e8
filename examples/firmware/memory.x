/* Corstone-300 (MPS3 AN547). The arena and the model stay out of the tightly coupled memories. */
MEMORY {
  FLASH : ORIGIN = 0x00000000, LENGTH = 512K
  RAM   : ORIGIN = 0x21000000, LENGTH = 2M
  DDR   : ORIGIN = 0x60000000, LENGTH = 32M
}

SECTIONS {
  .model : { *(.model .model.*) } > DDR
}
