/* The Z80, without what no case can see: ports, R, WZ, the NMI, flags X and Y, and code outside its RAM.
 * Opcodes are xxyyyzzz. */
#include "genesis.h"

enum { CF = 1, NF = 2, PF = 4, HF = 16, ZF = 64, SF = 128, SZPF = SF | ZF | PF };
enum { B, C, D, E, H, L, MEMORY, A, IXH, IXL, IYH, IYL, F };
enum { BC = B, DE = D, HL = H, SP = 6, IX = IXH, IY = IYH }; /* a pair is named by its high half */

uint8_t z80_ram[0x2000];
static uint8_t r[13], i, mode, logic_flags[256];
static uint16_t sp, other_af, other_pairs[3], saved_pc;
static bool enabled, halted;
static Time end;

/* What the interpreter keeps in the host's registers. `hl` is the pair that stands for HL after a prefix. */
typedef struct {
    uint16_t pc;
    int left, hl;
} Core;

static __attribute__((noinline)) Time access_device(uint16_t at, int value, Time now) {
    if (value < 0) value = z80_bus_read(at, &now);
    else z80_bus_write(at, value, &now);
    return now << 8 | value;
}

INLINE uint8_t read(Core *c, uint16_t at) {
    if (LIKELY(at < 0x2000)) return z80_ram[at];
    Time time_and_value = access_device(at, -1, end - c->left);
    return c->left = end - (time_and_value >> 8), time_and_value;
}

INLINE void write(Core *c, uint16_t at, uint8_t value) {
    if (LIKELY(at < 0x2000)) z80_ram[at] = value;
    else c->left = end - (access_device(at, value, end - c->left) >> 8);
}

INLINE uint16_t read16(Core *c, uint16_t at) {
    uint8_t low = read(c, at);
    return low | read(c, at + 1) << 8;
}

INLINE void write16(Core *c, uint16_t at, uint16_t value) { write(c, at, value), write(c, at + 1, value >> 8); }

INLINE uint8_t fetch(Core *c) { return z80_ram[c->pc++ & 0x1fff]; }

INLINE uint16_t fetch16(Core *c) {
    uint8_t low = fetch(c);
    return low | fetch(c) << 8;
}

INLINE void push(Core *c, uint16_t value) { write16(c, sp -= 2, value); }

INLINE uint16_t pop(Core *c) { return read16(c, (sp += 2) - 2); }

/* Volatile, or the compiler reads both halves at once, and stalls on the separate writes of them. */
INLINE uint16_t pair(int p) { return p == SP ? sp : *(volatile uint8_t *)&r[p] << 8 | r[p + 1]; }

INLINE void set_pair(int p, uint16_t value) {
    if (p == SP) sp = value;
    else r[p] = value >> 8, r[p + 1] = value;
}

static void exchange(int p, uint16_t *other) {
    uint16_t value = pair(p);
    set_pair(p, *other), *other = value;
}

INLINE uint16_t memory_operand(Core *c) {
    if (c->hl == HL) return pair(HL);
    c->left -= 8 * Z80_CYCLE;
    return pair(c->hl) + (int8_t)fetch(c);
}

INLINE uint8_t *register_operand(Core *c, int n) { return &r[n == H || n == L ? c->hl + n - H : n]; }

INLINE bool holds(int y) { return !!(r[F] & (y < 2 ? ZF : y < 4 ? CF : y < 6 ? PF : SF)) == y % 2; }

/* Results and their flags */

INLINE uint8_t add(int a, int b, int carry, bool minus) {
    int result = minus ? a - b - carry : a + b + carry, carries = a ^ b ^ result;
    r[F] = (logic_flags[result & 255] & ~PF) | (carries & HF) | ((carries >> 5 ^ carries >> 6) & PF) |
           (result >> 8 & CF) | minus * NF;
    return result;
}

INLINE uint8_t logic(uint8_t result, uint8_t other_flags) { return r[F] = logic_flags[result] | other_flags, result; }

INLINE void keep_flags(uint8_t mask, uint8_t before) { r[F] = (r[F] & ~mask) | (before & mask); }

INLINE uint8_t increment(uint8_t value, bool minus) {
    uint8_t before = r[F], result = add(value, 1, 0, minus);
    return keep_flags(CF, before), result;
}

INLINE void arithmetic(int y, uint8_t value) {
    if (y < 4) r[A] = add(r[A], value, y & r[F] & CF, y > 1);
    else if (y == 7) add(r[A], value, 0, true);
    else r[A] = y == 4 ? logic(r[A] & value, HF) : logic(y == 5 ? r[A] ^ value : r[A] | value, 0);
}

INLINE uint8_t shift(int y, uint8_t value) {
    int top = value >> 7, bottom = value & 1;
    int incoming = y == 0 || y == 5 ? top : y == 1 ? bottom : y < 4 ? r[F] & CF : y == 6;
    return y % 2 ? logic(value >> 1 | incoming << 7, bottom) : logic(value << 1 | incoming, top);
}

static void adjust_decimal(void) {
    int a = r[A], f = r[F], carry = (f & CF) | (a > 0x99), correction = ((a & 15) > 9 || f & HF ? 6 : 0) + carry * 0x60;
    uint8_t result = f & NF ? a - correction : a + correction;
    r[A] = logic(result, ((a ^ result) & HF) | (f & NF) | carry);
}

INLINE uint16_t add16(uint16_t a, uint16_t b, int carry, bool minus) {
    uint8_t low = add(a & 255, b & 255, carry, minus), high = add(a >> 8, b >> 8, r[F] & CF, minus);
    if (low) r[F] &= ~ZF;
    return high << 8 | low;
}

/* Instructions. Each function returns cycles. */

INLINE int bit_operation(Core *c) {
    bool indexed = c->hl != HL;
    uint16_t at = memory_operand(c);
    int opcode = fetch(c), x = opcode >> 6, y = opcode >> 3 & 7, z = opcode & 7;
    bool in_memory = indexed || z == MEMORY;
    int cycles = (!in_memory ? 8 : x == 1 ? 12 : 15) - 4 * indexed;
    uint8_t value = in_memory ? read(c, at) : r[z];
    if (x == 1) return logic(value & 1 << y, HF | (r[F] & CF)), cycles;
    r[z] = value = x == 0 ? shift(y, value) : x == 2 ? value & ~(1 << y) : value | 1 << y;
    if (in_memory) write(c, at, value);
    return cycles;
}

INLINE int block_operation(Core *c, int y, bool compares) {
    int direction = y % 2 ? -1 : 1;
    uint8_t value = read(c, pair(HL)), before = r[F];
    if (compares) add(r[A], value, 0, true), keep_flags(CF, before);
    else write(c, pair(DE), value), set_pair(DE, pair(DE) + direction), r[F] &= ~(HF | NF);
    set_pair(HL, pair(HL) + direction), set_pair(BC, pair(BC) - 1);
    keep_flags(PF, pair(BC) ? PF : 0);
    if (y < 6 || !pair(BC) || (compares && r[F] & ZF)) return 16;
    return c->pc -= 2, 21;
}

INLINE int transfer_pair(Core *c, int p, bool load) {
    uint16_t at = fetch16(c);
    if (load) set_pair(p, read16(c, at));
    else write16(c, at, pair(p));
    return 16;
}

INLINE int extended(Core *c) {
    int opcode = fetch(c), y = opcode >> 3 & 7, z = opcode & 7;
    if ((opcode & 0xe6) == 0xa0) return block_operation(c, y, z);
    if (opcode >> 6 != 1) return 8;
    switch (z) {
    case 2: set_pair(HL, add16(pair(HL), pair(y & 6), r[F] & CF, y % 2 == 0)); return 15;
    case 3: return 4 + transfer_pair(c, y & 6, y % 2);
    case 4: r[A] = add(0, r[A], 0, true); return 8;
    case 5: c->pc = pop(c); return 14;
    case 6: mode = MAX(y % 4 - 1, 0); return 8;
    }
    if (opcode == 0x47) return i = r[A], 9;
    if (opcode == 0x57) return r[A] = logic(i, r[F] & CF), keep_flags(PF, enabled * PF), 9;
    if ((opcode & ~8) != 0x67) return 8;
    uint8_t value = read(c, pair(HL));
    write(c, pair(HL), y == 5 ? value << 4 | (r[A] & 15) : r[A] << 4 | value >> 4);
    r[A] = logic((r[A] & 0xf0) | (y == 5 ? value >> 4 : value & 15), r[F] & CF);
    return 18;
}

INLINE int jump_relative(Core *c, bool taken) {
    int8_t offset = fetch(c);
    return taken ? (c->pc += offset, 12) : 7;
}

INLINE int call(Core *c, bool taken) {
    uint16_t target = fetch16(c);
    return taken ? (push(c, c->pc), c->pc = target, 17) : 10;
}

INLINE int pair_of(Core *c, int y) { return (y & 6) == HL ? c->hl : y & 6; }

#define COLUMN(name) INLINE int name(Core *c, int y, int z)

COLUMN(relative_jumps) {
    uint16_t af = r[A] << 8 | r[F];
    if (y == 1) r[A] = other_af >> 8, r[F] = other_af, other_af = af;
    return y < 2 ? 4 : y == 2 ? 1 + jump_relative(c, --r[B]) : jump_relative(c, y == 3 || holds(y - 4));
}

COLUMN(pair_loads_and_sums) {
    if (y % 2 == 0) return set_pair(pair_of(c, y), fetch16(c)), 10;
    int a = pair(c->hl), b = pair(pair_of(c, y));
    r[F] = (r[F] & SZPF) | ((a ^ b ^ (a + b)) >> 8 & HF) | (a + b) >> 16;
    return set_pair(c->hl, a + b), 11;
}

COLUMN(indirect_loads) {
    if ((y & 6) == HL) return transfer_pair(c, c->hl, y % 2);
    uint16_t at = y > 5 ? fetch16(c) : pair(y & 6);
    if (y % 2) r[A] = read(c, at);
    else write(c, at, r[A]);
    return y > 5 ? 13 : 7;
}

COLUMN(pair_steps) { return set_pair(pair_of(c, y), pair(pair_of(c, y)) + (y % 2 ? -1 : 1)), 6; }

COLUMN(steps) {
    if (y != MEMORY) return *register_operand(c, y) = increment(*register_operand(c, y), z == 5), 4;
    uint16_t at = memory_operand(c);
    return write(c, at, increment(read(c, at), z == 5)), 11;
}

COLUMN(constant_loads) {
    if (y != MEMORY) return *register_operand(c, y) = fetch(c), 7;
    uint16_t at = memory_operand(c);
    return write(c, at, fetch(c)), c->hl == HL ? 10 : 7;
}

COLUMN(accumulator) {
    uint8_t f = r[F];
    if (y < 4) r[A] = shift(y, r[A]), keep_flags(SZPF, f);
    else if (y == 4) adjust_decimal();
    else if (y == 5) r[A] = ~r[A], r[F] |= HF | NF;
    else r[F] = (f & SZPF) | (y == 7 && f & CF ? HF : CF);
    return 4;
}

COLUMN(loads) {
    if (y == MEMORY && z == MEMORY) return halted = true, c->left = MIN(c->left, 0), 4;
    if (y == MEMORY) return write(c, memory_operand(c), r[z]), 7;
    if (z == MEMORY) return r[y] = read(c, memory_operand(c)), 7;
    return *register_operand(c, y) = *register_operand(c, z), 4;
}

COLUMN(sums) {
    return arithmetic(y, z == MEMORY ? read(c, memory_operand(c)) : *register_operand(c, z)), z == MEMORY ? 7 : 4;
}

COLUMN(returns) { return holds(y) ? (c->pc = pop(c), 11) : 5; }

COLUMN(pops) {
    if (y == 5) return c->pc = pair(c->hl), 4;
    if (y == 7) return sp = pair(c->hl), 6;
    if (y == 3) return exchange(BC, other_pairs), exchange(DE, other_pairs + 1), exchange(HL, other_pairs + 2), 4;
    uint16_t value = pop(c);
    if (y == 1) c->pc = value;
    else if (y == 6) r[A] = value >> 8, r[F] = value;
    else set_pair(pair_of(c, y), value);
    return 10;
}

COLUMN(jumps) {
    uint16_t target = fetch16(c);
    return c->pc = z == 3 || holds(y) ? target : c->pc, 10;
}

COLUMN(assorted) {
    uint16_t value;
    switch (y) {
    case 0: return jumps(c, y, z);
    case 1: return bit_operation(c);
    case 4: value = pop(c), push(c, pair(c->hl)), set_pair(c->hl, value); return 19;
    case 5: value = pair(DE), set_pair(DE, pair(HL)), set_pair(HL, value); return 4;
    case 6: case 7: enabled = y == 7; return 4;
    default: return c->pc++, 11;
    }
}

COLUMN(calls) { return call(c, holds(y)); }

static Core run_indexed(Core c);

COLUMN(pushes_and_prefixes) {
    if (y % 2 == 0) return push(c, y == 6 ? r[A] << 8 | r[F] : pair(pair_of(c, y))), 11;
    if (y == 1) return call(c, true);
    if (y == 5) return extended(c);
    Core after = run_indexed((Core){c->pc, c->left, y == 3 ? IX : IY});
    return c->pc = after.pc, c->left = after.left, 4;
}

COLUMN(constant_sums) { return arithmetic(y, fetch(c)), 7; }

COLUMN(restarts) { return push(c, c->pc), c->pc = 8 * y, 11; }

#define EIGHT(X, x, name) \
    X(x, 0, name) X(x, 1, name) X(x, 2, name) X(x, 3, name) X(x, 4, name) X(x, 5, name) X(x, 6, name) X(x, 7, name)
#define COLUMNS(X) \
    X(0, 0, relative_jumps) X(0, 1, pair_loads_and_sums) X(0, 2, indirect_loads) X(0, 3, pair_steps) X(0, 4, steps) \
    X(0, 5, steps) X(0, 6, constant_loads) X(0, 7, accumulator) EIGHT(X, 1, loads) EIGHT(X, 2, sums) X(3, 0, returns) \
    X(3, 1, pops) X(3, 2, jumps) X(3, 3, assorted) X(3, 4, calls) X(3, 5, pushes_and_prefixes) X(3, 6, constant_sums) \
    X(3, 7, restarts)

static Core run_indexed(Core core) {
    int opcode = fetch(&core), cycles = 0;
    switch (opcode & 0307) {
#define ANY_ROW(x, z, name) case x << 6 | z: cycles = name(&core, opcode >> 3 & 7, z); break;
        COLUMNS(ANY_ROW)
    }
    return core.left -= cycles * Z80_CYCLE, core;
}

/* Returns whether the last instruction was EI. */
static bool interpret(Time *now, Time until) {
    Core core = {saved_pc, (end = until) - *now, HL};
    int opcode, cycles = 0;
    do {
        switch (opcode = fetch(&core)) {
#define ROW(x, y, z, name) case x << 6 | y << 3 | z: cycles = name(&core, y, z); break;
#define EACH_ROW(x, z, name) \
    ROW(x, 0, z, name) ROW(x, 1, z, name) ROW(x, 2, z, name) ROW(x, 3, z, name) \
    ROW(x, 4, z, name) ROW(x, 5, z, name) ROW(x, 6, z, name) ROW(x, 7, z, name)
            COLUMNS(EACH_ROW)
        }
    } while ((core.left -= cycles * Z80_CYCLE) > 0);
    saved_pc = core.pc, *now = end - core.left;
    return opcode == 0xfb;
}

Time z80_run(Time now, Time until, bool interrupt) {
    static bool after_ei;
    while (now < until) {
        if (interrupt && enabled && !after_ei) {
            Core core = {saved_pc, (end = until) - now};
            enabled = halted = false;
            push(&core, saved_pc);
            saved_pc = mode == 2 ? read16(&core, i << 8 | 0xff) : 0x38;
            now += (mode == 2 ? 19 : 13) * Z80_CYCLE;
        } else if (halted) return until;
        else after_ei = interpret(&now, interrupt ? now + 1 : until);
    }
    return now;
}

void z80_reset(void) {
    saved_pc = i = mode = enabled = halted = 0;
    for (int value = 0; value < 256; value++)
        logic_flags[value] = (value & SF) | (value ? 0 : ZF) | (__builtin_parity(value) ? 0 : PF);
}
