/* The digest of CONSOLES.md, for a little-endian host. `count` is a multiple of 8. */
#include <stdint.h>
#include <string.h>

static inline uint64_t digest(uint64_t state, const uint8_t *bytes, size_t count) {
    for (size_t i = 0; i < count; i += 8) {
        uint64_t word;
        memcpy(&word, bytes + i, 8);
        state = (state + word + 1) * 0x9e3779b97f4a7c15;
        state ^= state >> 32;
    }
    return state;
}
