/* What the PPU's files share: ppu.c has its clock and registers, picture.c and sprites.c its work on a line.
 * That work is done for a span of dots, `from` up to but not including `to`, in which no register changes. */
#include "nes.h"

enum { LINE_DOTS = 341, VBLANK_LINE = 241, PRE_RENDER_LINE = 261 };
enum { STEP_32 = 4, SPRITE_TABLE = 8, BACKGROUND_TABLE = 0x10, TALL_SPRITES = 0x20, NMI_ENABLED = 0x80 };
enum { GREY = 1, BACKGROUND_LEFT = 2, SPRITES_LEFT = 4, BACKGROUND = 8, SPRITES = 0x10 };
enum { OVERFLOW = 0x20, HIT = 0x40, VBLANK = 0x80 };
enum { BEHIND = 0x20, SPRITE_ZERO = 0x40 }; /* beside the palette index, in a sprite's pixel */
#define EACH_BYTE 0x0101010101010101

typedef enum { NOTHING, SET_RENDERING, COPY_ADDRESS, READ_DATA, WRITE_DATA } Delayed;

extern struct Ppu {
    Time line_began;
    int line, dot; /* the next to run */
    uint8_t control, mask, status, fine_x, latch, buffer;
    uint16_t v, t;
    bool second_write, rendering, odd_frame, vblank_suppressed;
    Delayed delayed;
    Time delayed_until, status_quiet_until;
    uint8_t delayed_value;
    uint8_t palette[32];
    int grey_from;

    uint8_t tile, attribute, low, high;
    uint64_t background[34 + 2]; /* the line's tiles: a byte for each pixel, which is a palette index */

    uint8_t oam[256], found[32], oam_address, oam_latch;
    int found_bytes, overflow_bytes;
    bool search_over, found_zero;
    uint64_t sprites_on[256]; /* for each line, a bit for each sprite in range */
    bool sprites_on_valid;
    uint8_t sprites[WIDTH + 16];
    bool has_sprites, has_zero;
    int zero_x;
} ppu;

extern uint64_t plane_pixels[2][256]; /* a byte's bits as 8 bytes, left to right; [1] is flipped */

INLINE void put_address(uint16_t address, int dot) {
    if (cartridge.watches_a12) cartridge_see_address(address, ppu.line_began + dot);
}

INLINE uint8_t read_pattern(uint16_t address) {
    uint8_t value = cartridge.patterns[address >> 10][address & 0x3ff];
    if (RARELY(cartridge.watches_patterns && (address & 0xfc8) == 0xfc8)) cartridge_see_pattern_read(address);
    return value;
}

INLINE uint16_t next_column(uint16_t v) { return (v & 31) == 31 ? v ^ 0x41f : v + 1; }

uint16_t next_row(uint16_t v);
void fetch_tiles(int from, int to, int slot_of_dot_1);
void draw_pixels(int from, int to);
void search_sprites(int from, int to);
void fetch_sprites(int from, int to);
bool may_overflow(void);
uint8_t read_oam_while_rendering(void);
