/* Runs the Genesis reference's 68000 on flat memory, over files of SingleStepTests/m68000.
 * Prints each vector that it gets wrong, then how many it ran. */
#include <stdio.h>
#include <stdlib.h>

#include "m68k.h"

enum { USP = 15, SSP, SR, PC, PREFETCH, FIELDS = PREFETCH + 2, ADDRESS_ERROR = 4 };

typedef struct {
    uint32_t field[FIELDS], count, address[256];
    uint16_t value[256];
} State;

uint8_t memory[RAM_SIZE + ROM_SIZE];
static uint8_t elsewhere[1 << 24];
static FILE *file;

static uint8_t *byte_at(uint32_t address) {
    uint32_t at = memory_index(address);
    return at < sizeof memory ? memory + at : elsewhere + at;
}

uint16_t bus_read(uint32_t address, int size) {
    return size == BYTE ? *byte_at(address) : *byte_at(address) << 8 | *byte_at(address + 1);
}

void bus_write(uint32_t address, uint16_t value, int size) {
    if (size == WORD) *byte_at(address++) = value >> 8;
    *byte_at(address) = value;
}

int vdp_interrupt_level(void) { return 0; }

void vdp_acknowledge(int level) {}

static uint32_t next(int size) {
    uint32_t value = 0;
    if (fread(&value, size, 1, file) != 1) exit(1);
    return value;
}

static void read_state(State *state) {
    next(4), next(4);
    for (int n = 0; n < FIELDS; n++) state->field[n] = next(4);
    state->count = next(4);
    for (uint32_t n = 0; n < state->count; n++) state->address[n] = next(4), state->value[n] = next(2);
}

static bool has_address_error(void) {
    bool found = false;
    for (uint32_t left = next(4); left--;) {
        int kind = next(1);
        fseek(file, kind ? 24 : 4, SEEK_CUR), found |= kind >= ADDRESS_ERROR;
    }
    return found;
}

/* Returns the name of the first thing that is wrong. The vectors' PC is two words ahead. */
static const char *run(const State *before, const State *after, int cycles) {
    const uint32_t *in = before->field, *out = after->field;
    for (uint32_t n = 0; n < after->count; n++) bus_write(after->address[n], 0, WORD);
    for (uint32_t n = 0; n < before->count; n++) bus_write(before->address[n], before->value[n], WORD);
    m68k_power_on();
    memcpy(m68k.r, in, 4 * SP);
    m68k.r[SP] = in[in[SR] & SUPERVISOR ? SSP : USP], m68k.other_sp = in[in[SR] & SUPERVISOR ? USP : SSP];
    m68k.system = in[SR] & 0xa700, m68k.x = in[SR] & 16, m68k.v = in[SR] & 2, m68k.c = in[SR] & 1;
    m68k.nz = (in[SR] & 8 ? INT64_MIN : 0) | !(in[SR] & 4), m68k.pc = in[PC] - 4;
    m68k_run(1);
    uint32_t sr = m68k.system | m68k.x << 4 | (m68k.nz < 0) << 3 | !(uint32_t)m68k.nz << 2 | m68k.v << 1 | m68k.c;
    bool supervisor = sr & SUPERVISOR;
    if (memcmp(m68k.r, out, 4 * SP) || m68k.r[SP] != out[supervisor ? SSP : USP] ||
        m68k.other_sp != out[supervisor ? USP : SSP])
        return "registers";
    if (m68k.pc != out[PC] - 4 && !m68k.stopped) return "pc";
    if (sr != out[SR]) return "flags";
    for (uint32_t n = 0; n < after->count; n++)
        if (bus_read(after->address[n], WORD) != after->value[n]) return "memory";
    return m68k_now() == cycles * M68K_CYCLE ? NULL : "cycles";
}

int main(int count, char **paths) {
    static State before, after;
    int ran = 0;
    while (--count && (file = fopen(paths[count], "rb"))) {
        next(4);
        for (uint32_t left = next(4); left--;) {
            char name[256] = "";
            fseek(file, 16, SEEK_CUR);
            if (!fread(name, next(4), 1, file)) return 1;
            read_state(&before), read_state(&after), fseek(file, 8, SEEK_CUR);
            int cycles = next(4);
            if (has_address_error()) continue;
            const char *wrong = run(&before, &after, cycles);
            if (ran++, wrong) printf("%s %s\n", wrong, name);
        }
        fclose(file);
    }
    printf("%d\n", ran);
}
