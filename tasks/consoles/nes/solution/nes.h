/* The reference NES. It is the yardstick of the speed stage, so it does as little as it can in each cycle.
 *
 * Only the CPU runs all the time. The other chips catch up when it touches them, or when the moment comes
 * that each has announced as `due`: the earliest at which it could interrupt or halt the CPU. */
#include <stdbool.h>
#include <stdint.h>
#include <string.h>

#define INLINE static inline __attribute__((always_inline))
#define RARELY(condition) __builtin_expect(!!(condition), 0)
#define NEVER (INT64_MAX / 4)

typedef int64_t Time; /* CPU cycles since power-on; for the PPU, dots */

static inline Time earlier(Time a, Time b) { return a < b ? a : b; }

/* cpu.c */
void cpu_power_on(void);
void cpu_run_frame(void);

/* bus.c */
extern struct Bus {
    uint8_t ram[0x800];
    const uint8_t *pages[32]; /* of 2 KiB, where a read has no side effect */
    int budget;               /* how many cycles the CPU may now run on those pages alone */
    Time horizon;             /* the cycle at which that budget is spent */
    Time cycle;
    uint8_t data;
    bool irq_masked, irq_line, irq_seen, irq_due, nmi_line, nmi_seen, nmi_due;
    Time halted_until; /* the cycle in which the CPU last came back from a DMA */
    bool oam_dma;
    uint8_t oam_page;
} bus;
void bus_power_on(void);
uint8_t bus_read(uint16_t address, int budget, uint8_t data);
void bus_write(uint16_t address, int budget, uint8_t value);

/* pads.c */
void pads_power_on(void);
void pads_press(int port, uint8_t buttons);
void pads_write(uint8_t value);
uint8_t pads_read(int port);

/* cartridge.c */
extern struct Cartridge {
    uint8_t ram[0x2000];
    uint8_t *patterns[8], *nametables[4]; /* 1 KiB each */
    bool chr_is_ram, watches_a12, watches_patterns, irq_enabled, irq;
} cartridge;
void cartridge_power_on(uint8_t *ines);
void cartridge_write(uint16_t address, uint8_t value);
void cartridge_see_address(uint16_t address, Time dot);
void cartridge_see_pattern_read(uint16_t address);
int cartridge_clocks_until_irq(void);

/* ppu.c; ppu.h has what its three files share */
enum { WIDTH = 256, HEIGHT = 240 };
extern struct Video {
    uint8_t screen[WIDTH * HEIGHT + 16]; /* drawing may run up to 16 pixels ahead */
    Time due;
    bool nmi, frame_done;
} video;
void ppu_power_on(void);
void ppu_run(Time dots); /* until that many have passed */
void ppu_catch_up(void); /* to the CPU's access in this cycle */
void ppu_plan(void);     /* works out video.due */
uint8_t ppu_read(int reg);
void ppu_write(int reg, uint8_t value);

/* apu.c and dmc.c */
enum { PULSE1, PULSE2, TRIANGLE, NOISE, DMC, CHANNELS };
enum { SAMPLE_CYCLES = 40, MAX_SAMPLES = 1 << 22 };
extern uint8_t samples[CHANNELS][MAX_SAMPLES];
static inline Time first_sample_after(Time cycle) { return (cycle + SAMPLE_CYCLES) / SAMPLE_CYCLES; }

extern struct Sequencer {
    Time due, restart_at, clear_at, clocked_at, origin;
    int step;
    bool five_steps, next_five_steps, inhibit, flag;
} sequencer;
void apu_power_on(void);
void apu_run(Time cycle); /* through the start of that cycle */
uint8_t apu_read_status(void);
void apu_write(int reg, uint8_t value);

extern struct Dmc {
    Time due, done, tick_at, start_at, stop_at;
    int period, bits, remaining, length;
    uint16_t address, first_address;
    uint8_t level, shifter, buffer;
    bool silent, buffer_full, loop, irq_enabled, irq, phantom, wants_dma;
    Time stopped_at;
} dmc;
void dmc_power_on(void);
void dmc_run(Time cycle);
void dmc_write(int reg, uint8_t value);
void dmc_enable(bool enable);
void dmc_take_byte(uint8_t value);
