#ifndef NNC_CRC32_H
#define NNC_CRC32_H

#include <stddef.h>
#include <stdint.h>

/* As zlib's crc32: goes on from the checksum of the bytes before, which is 0 at the start. */
uint32_t nnc_crc32(uint32_t crc, const void *bytes, size_t size);

#endif
