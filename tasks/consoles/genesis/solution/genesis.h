/* What the chips show each other. The 68000 leads; the Z80 and the picture catch up when it could notice. */
#pragma once
#include <stdbool.h>
#include <stdint.h>
#include <string.h>

#define INLINE static inline __attribute__((always_inline))
#define LIKELY(condition) __builtin_expect(!!(condition), 1)
#define MIN(a, b) ((a) < (b) ? (a) : (b))
#define MAX(a, b) ((a) > (b) ? (a) : (b))

typedef int64_t Time; /* in master clocks since power-on */

enum {
    M68K_CYCLE = 7,
    Z80_CYCLE = 15,
    SAMPLE = 1008,
    BEAT = 3 * SAMPLE,
    LINE = 3420,
    LINES = 262,
    FRAME = LINE * LINES
};
enum { WIDTH = 320, HEIGHT = 224, RAM_SIZE = 0x10000, ROM_SIZE = 0x100000, MOST_FRAMES = 4000 };

/* bus.c. RAM comes just before ROM, as it does when addresses wrap, so that one comparison finds both. */
extern uint8_t memory[RAM_SIZE + ROM_SIZE];
void bus_power_on(void);
uint16_t bus_read(uint32_t address, int size);
void bus_write(uint32_t address, uint16_t value, int size);
uint8_t z80_bus_read(uint16_t address, Time *now);
void z80_bus_write(uint16_t address, uint8_t value, Time *now);
void z80_catch_up(Time now);

INLINE uint32_t memory_index(uint32_t address) { return (address + RAM_SIZE) & 0xffffff; }

INLINE uint16_t word_at(const uint8_t *bytes) { return bytes[0] << 8 | bytes[1]; }

/* m68k.c */
void m68k_power_on(void);
void m68k_run(Time until);
Time m68k_now(void);
void m68k_wait(Time clocks);
void m68k_notice_interrupts(void);

/* z80.c */
extern uint8_t z80_ram[0x2000];
void z80_reset(void);
Time z80_run(Time now, Time until, bool interrupt);

/* vdp.c */
void vdp_power_on(void);
void vdp_start_line(int line, Time now);
void vdp_raise_frame_interrupt(void);
int vdp_interrupt_level(void);
void vdp_acknowledge(int level);
uint16_t vdp_read(int port, Time now);
Time vdp_write(int port, uint16_t value, Time now); /* returns when the writer may go on */

/* picture.c */
extern uint8_t screen[HEIGHT][WIDTH];
extern uint64_t film;

/* pads.c */
void pads_power_on(void);
void pads_press(int pad, unsigned buttons);
uint8_t pads_read(int port, Time now);
void pads_write(int port, uint8_t value, Time now);

/* fm.c and psg.c. A write is only logged; a channel is played from its log when a case asks for it. */
enum { FM_CHANNELS = 6, PSG_CHANNELS = 4, CHUNK = 3 * 512, MOST_WRITES = MOST_FRAMES * 300 };

typedef struct {
    uint32_t beat;
    uint16_t address, value;
} SoundWrite;

/* The beat at which a chip takes a write, given the one at which it took the write before. */
INLINE uint32_t beat_of_write(Time now, uint32_t last) {
    return MAX(last + 1, ((now / FRAME + 1) * FRAME + BEAT - 1) / BEAT);
}

void fm_power_on(void);
void fm_write(int port, uint8_t value, Time now);
uint8_t fm_status(Time now);
const int16_t *fm_chunk(int channel, uint32_t number);
void psg_power_on(void);
void psg_write(uint8_t value, Time now);
const uint8_t *psg_chunk(int channel, uint32_t number);
