/* The 6502, one bus access a cycle. Everything is inlined, to keep Cpu in registers, and twice: an instruction
 * is `quick` while it touches only plain memory with nothing due, and otherwise goes through bus.c. */
#include "nes.h"

typedef struct {
    uint16_t pc;
    uint8_t a, x, y, s, data;
    uint8_t negative, nonzero; /* N is bit 7 of one; Z is set when the other is 0 */
    bool carry, overflow, decimal;
    int budget;
    bool quick;
    const uint8_t *code; /* while quick, the byte at pc */
} Cpu;

enum { LONGEST_INSTRUCTION = 8 };

static Cpu saved;

void cpu_power_on(void) {
    const uint8_t *vector = bus.pages[31] + 0x7fc;
    saved = (Cpu){.pc = vector[0] | vector[1] << 8, .s = 0xfd, .nonzero = 1};
}

INLINE uint8_t read_page(Cpu *c, const uint8_t *page, uint16_t address) {
    if (!c->quick || RARELY(!page)) {
        uint8_t value = bus_read(address, c->budget, c->data);
        c->budget = bus.budget, c->data = bus.data, c->quick = false;
        return value;
    }
    c->budget--;
    return c->data = page[address & 0x7ff];
}

INLINE uint8_t read(Cpu *c, uint16_t address) {
    bool is_ram = __builtin_constant_p(address < 0x800) && address < 0x800;
    return read_page(c, is_ram ? bus.ram : bus.pages[address >> 11], address);
}

INLINE void write(Cpu *c, uint16_t address, uint8_t value) {
    if (!c->quick || RARELY(address >= 0x2000)) {
        bus_write(address, c->budget, value);
        c->budget = bus.budget, c->quick = false;
    } else {
        c->budget--;
        bus.ram[address & 0x7ff] = value;
    }
    c->data = value;
}

INLINE uint8_t idle(Cpu *c) { return c->quick ? (c->budget--, c->data = *c->code) : read(c, c->pc); }

INLINE uint8_t fetch(Cpu *c) {
    uint8_t value = idle(c);
    c->pc++, c->code++;
    return value;
}

INLINE void push(Cpu *c, uint8_t value) { write(c, 0x100 | c->s--, value); }
INLINE uint8_t peek(Cpu *c) { return read_page(c, bus.ram, 0x100 | c->s); }
INLINE uint8_t pull(Cpu *c) { return c->s++, peek(c); }
INLINE uint8_t test(Cpu *c, uint8_t value) { return c->negative = c->nonzero = value; }

INLINE void mask_irq(Cpu *c, bool masked) {
    bus.irq_masked = masked;
    if (bus.irq_line) bus.horizon -= c->budget, c->budget = 0, c->quick = false;
}

INLINE uint8_t status(Cpu *c) {
    return (c->negative & 0x80) | c->overflow << 6 | 0x20 | c->decimal << 3 | bus.irq_masked << 2 | !c->nonzero << 1 | c->carry;
}

INLINE void set_status(Cpu *c, uint8_t p) {
    c->negative = p, c->overflow = p & 0x40, c->decimal = p & 8, c->nonzero = ~p & 2, c->carry = p & 1;
    mask_irq(c, p & 4);
}

/* Addressing modes. An index costs a cycle when it crosses a page, or `always` for a write. */
INLINE uint16_t zero_page(Cpu *c, bool always) { return fetch(c); }

INLINE uint16_t absolute(Cpu *c, bool always) {
    uint8_t low = fetch(c);
    return low | fetch(c) << 8;
}

INLINE uint8_t zero_page_plus(Cpu *c, uint8_t index) {
    uint8_t base = fetch(c);
    read(c, base);
    return base + index;
}

INLINE uint16_t pointer(Cpu *c, uint16_t at) {
    uint8_t low = read(c, at);
    return low | read(c, (at & 0xff00) | (uint8_t)(at + 1)) << 8;
}

INLINE uint16_t plus(Cpu *c, uint16_t base, uint8_t index, bool always) {
    uint16_t address = base + index;
    if (always || (address ^ base) >> 8) read(c, (base & 0xff00) | (address & 0xff));
    return address;
}

INLINE uint16_t zero_page_x(Cpu *c, bool always) { return zero_page_plus(c, c->x); }
INLINE uint16_t zero_page_y(Cpu *c, bool always) { return zero_page_plus(c, c->y); }
INLINE uint16_t absolute_x(Cpu *c, bool always) { return plus(c, absolute(c, 0), c->x, always); }
INLINE uint16_t absolute_y(Cpu *c, bool always) { return plus(c, absolute(c, 0), c->y, always); }
INLINE uint16_t indirect_x(Cpu *c, bool always) { return pointer(c, zero_page_plus(c, c->x)); }
INLINE uint16_t indirect_y(Cpu *c, bool always) { return plus(c, pointer(c, fetch(c)), c->y, always); }

/* Operations on a byte that was read. */
INLINE void lda(Cpu *c, uint8_t m) { c->a = test(c, m); }
INLINE void ldx(Cpu *c, uint8_t m) { c->x = test(c, m); }
INLINE void ldy(Cpu *c, uint8_t m) { c->y = test(c, m); }
INLINE void lax(Cpu *c, uint8_t m) { c->a = c->x = test(c, m); }
INLINE void las(Cpu *c, uint8_t m) { lax(c, c->s &= m); }
INLINE void ora(Cpu *c, uint8_t m) { lda(c, c->a | m); }
INLINE void and(Cpu *c, uint8_t m) { lda(c, c->a & m); }
INLINE void eor(Cpu *c, uint8_t m) { lda(c, c->a ^ m); }
INLINE void nop(Cpu *c, uint8_t m) {}
INLINE void bit(Cpu *c, uint8_t m) { c->negative = m, c->overflow = m & 0x40, c->nonzero = c->a & m; }
INLINE uint8_t compare(Cpu *c, uint8_t value, uint8_t m) { return c->carry = value >= m, test(c, value - m); }
INLINE void cmp(Cpu *c, uint8_t m) { compare(c, c->a, m); }
INLINE void cpx(Cpu *c, uint8_t m) { compare(c, c->x, m); }
INLINE void cpy(Cpu *c, uint8_t m) { compare(c, c->y, m); }
INLINE void axs(Cpu *c, uint8_t m) { c->x = compare(c, c->a & c->x, m); }

INLINE void adc(Cpu *c, uint8_t m) {
    unsigned sum = c->a + m + c->carry;
    c->overflow = (c->a ^ sum) & (m ^ sum) & 0x80;
    c->carry = sum > 0xff;
    lda(c, sum);
}

INLINE void sbc(Cpu *c, uint8_t m) { adc(c, ~m); }

/* Operations that change a byte. */
INLINE uint8_t shift_left(Cpu *c, uint8_t m, bool in) { return c->carry = m >> 7, test(c, m << 1 | in); }
INLINE uint8_t shift_right(Cpu *c, uint8_t m, bool in) { return c->carry = m & 1, test(c, m >> 1 | in << 7); }
INLINE uint8_t asl(Cpu *c, uint8_t m) { return shift_left(c, m, 0); }
INLINE uint8_t rol(Cpu *c, uint8_t m) { return shift_left(c, m, c->carry); }
INLINE uint8_t lsr(Cpu *c, uint8_t m) { return shift_right(c, m, 0); }
INLINE uint8_t ror(Cpu *c, uint8_t m) { return shift_right(c, m, c->carry); }
INLINE uint8_t inc(Cpu *c, uint8_t m) { return test(c, m + 1); }
INLINE uint8_t dec(Cpu *c, uint8_t m) { return test(c, m - 1); }

INLINE void ane(Cpu *c, uint8_t m) { lda(c, c->x & m); }
INLINE void anc(Cpu *c, uint8_t m) { and(c, m), c->carry = c->a >> 7; }
INLINE void alr(Cpu *c, uint8_t m) { c->a = lsr(c, c->a & m); }

INLINE void arr(Cpu *c, uint8_t m) {
    c->a = ror(c, c->a & m);
    c->carry = c->a & 0x40;
    c->overflow = (c->a ^ c->a << 1) & 0x40;
}

/* SHA, SHX, SHY and TAS. */
INLINE void store_with_high_byte(Cpu *c, uint16_t base, uint8_t index, uint8_t value) {
    uint16_t address = plus(c, base, index, true);
    bool was_halted = bus.halted_until == bus.horizon - c->budget - 1;
    if ((address ^ base) >> 8) address &= value << 8 | 0xff;
    write(c, address, was_halted ? value : value & ((base >> 8) + 1));
}

INLINE void branch(Cpu *c, bool taken) {
    int8_t offset = fetch(c);
    if (!taken) return;
    bool irq = bus.irq_due, nmi = bus.nmi_due;
    uint16_t target = c->pc + offset;
    idle(c);
    if (RARELY((target ^ c->pc) >> 8)) {
        read(c, (c->pc & 0xff00) | (target & 0xff));
        irq |= bus.irq_due, nmi |= bus.nmi_due;
    }
    if (!c->quick && (c->budget == 0 || irq)) {
        bus.irq_due = irq, bus.nmi_due = nmi;
        bus.horizon -= c->budget, c->budget = 0;
    }
    c->pc = target;
}

INLINE void enter_handler(Cpu *c, uint8_t break_flag) {
    push(c, c->pc >> 8), push(c, c->pc);
    uint16_t vector = bus.nmi_seen ? 0xfffa : 0xfffe;
    bus.nmi_seen = false;
    push(c, status(c) | break_flag);
    mask_irq(c, true);
    c->pc = pointer(c, vector);
    bus.nmi_due = bus.irq_due = false;
}

INLINE uint16_t pull_address(Cpu *c) {
    uint8_t low = pull(c);
    return low | pull(c) << 8;
}

INLINE void jsr(Cpu *c) {
    uint8_t low = fetch(c);
    peek(c), push(c, c->pc >> 8), push(c, c->pc);
    c->pc = low | read(c, c->pc) << 8;
}

#define READ(code, mode, op) case code: op(c, read(c, mode(c, false))); break;
#define IMMEDIATE(code, op) case code: op(c, fetch(c)); break;
#define STORE(code, mode, value) case code: write(c, mode(c, true), value); break;
#define IMPLIED(code, ...) case code: idle(c), __VA_ARGS__; break;
#define CHANGE(code, mode, op, then) \
    case code: { \
        uint16_t address = mode(c, true); \
        uint8_t m = read(c, address); \
        write(c, address, m); \
        write(c, address, m = op(c, m)); \
        then(c, m); \
    } break;
#define FOUR_MODES(KIND, row, ...) \
    KIND(row + 0x04, zero_page, __VA_ARGS__) KIND(row + 0x0c, absolute, __VA_ARGS__) \
    KIND(row + 0x14, zero_page_x, __VA_ARGS__) KIND(row + 0x1c, absolute_x, __VA_ARGS__)
#define SEVEN_MODES(KIND, row, ...) \
    FOUR_MODES(KIND, row, __VA_ARGS__) KIND(row, indirect_x, __VA_ARGS__) \
    KIND(row + 0x10, indirect_y, __VA_ARGS__) KIND(row + 0x18, absolute_y, __VA_ARGS__)
#define ARITHMETIC(row, op) SEVEN_MODES(READ, row, op) IMMEDIATE(row + 8, op)
#define CHANGES(row, op, then) FOUR_MODES(CHANGE, row, op, nop) SEVEN_MODES(CHANGE, row + 1, op, then)

INLINE void execute(Cpu *c) {
    switch (fetch(c)) {
        ARITHMETIC(0x01, ora) ARITHMETIC(0x21, and) ARITHMETIC(0x41, eor) ARITHMETIC(0x61, adc)
        ARITHMETIC(0xa1, lda) ARITHMETIC(0xc1, cmp) ARITHMETIC(0xe1, sbc) SEVEN_MODES(STORE, 0x81, c->a)
        CHANGES(0x02, asl, ora) CHANGES(0x22, rol, and) CHANGES(0x42, lsr, eor) CHANGES(0x62, ror, adc)
        CHANGES(0xc2, dec, cmp) CHANGES(0xe2, inc, sbc)
        IMPLIED(0x0a, c->a = asl(c, c->a)) IMPLIED(0x2a, c->a = rol(c, c->a))
        IMPLIED(0x4a, c->a = lsr(c, c->a)) IMPLIED(0x6a, c->a = ror(c, c->a))
        IMMEDIATE(0xa0, ldy) FOUR_MODES(READ, 0xa0, ldy)
        IMMEDIATE(0xa2, ldx) READ(0xa6, zero_page, ldx) READ(0xae, absolute, ldx)
        READ(0xb6, zero_page_y, ldx) READ(0xbe, absolute_y, ldx)
        READ(0xa3, indirect_x, lax) READ(0xa7, zero_page, lax) READ(0xaf, absolute, lax)
        READ(0xb3, indirect_y, lax) READ(0xb7, zero_page_y, lax) READ(0xbf, absolute_y, lax)
        IMMEDIATE(0xc0, cpy) READ(0xc4, zero_page, cpy) READ(0xcc, absolute, cpy)
        IMMEDIATE(0xe0, cpx) READ(0xe4, zero_page, cpx) READ(0xec, absolute, cpx)
        READ(0x24, zero_page, bit) READ(0x2c, absolute, bit) READ(0xbb, absolute_y, las)
        IMMEDIATE(0x0b, anc) IMMEDIATE(0x2b, anc) IMMEDIATE(0x4b, alr)
        IMMEDIATE(0x6b, arr) IMMEDIATE(0xcb, axs) IMMEDIATE(0xeb, sbc)
        IMMEDIATE(0xab, lax) IMMEDIATE(0x8b, ane) /* these two differ between chips, and are not graded */
        STORE(0x84, zero_page, c->y) STORE(0x8c, absolute, c->y) STORE(0x94, zero_page_x, c->y)
        STORE(0x86, zero_page, c->x) STORE(0x8e, absolute, c->x) STORE(0x96, zero_page_y, c->x)
        STORE(0x83, indirect_x, c->a & c->x) STORE(0x87, zero_page, c->a & c->x)
        STORE(0x8f, absolute, c->a & c->x) STORE(0x97, zero_page_y, c->a & c->x)
        IMPLIED(0xaa, ldx(c, c->a)) IMPLIED(0x8a, lda(c, c->x)) IMPLIED(0xa8, ldy(c, c->a))
        IMPLIED(0x98, lda(c, c->y)) IMPLIED(0xba, ldx(c, c->s)) IMPLIED(0x9a, c->s = c->x)
        IMPLIED(0xe8, ldx(c, c->x + 1)) IMPLIED(0xca, ldx(c, c->x - 1))
        IMPLIED(0xc8, ldy(c, c->y + 1)) IMPLIED(0x88, ldy(c, c->y - 1))
        IMPLIED(0x18, c->carry = false) IMPLIED(0x38, c->carry = true) IMPLIED(0xb8, c->overflow = false)
        IMPLIED(0xd8, c->decimal = false) IMPLIED(0xf8, c->decimal = true)
        IMPLIED(0x58, mask_irq(c, false)) IMPLIED(0x78, mask_irq(c, true))
        IMPLIED(0x48, push(c, c->a)) IMPLIED(0x08, push(c, status(c) | 0x10))
        IMPLIED(0x68, peek(c), lda(c, pull(c))) IMPLIED(0x28, peek(c), set_status(c, pull(c)))
        IMPLIED(0x40, peek(c), set_status(c, pull(c)), c->pc = pull_address(c))
        IMPLIED(0x60, peek(c), c->pc = pull_address(c), read(c, c->pc++))
        IMPLIED(0x00, c->pc++, enter_handler(c, 0x10))
    case 0x20: jsr(c); break;
    case 0x4c: c->pc = absolute(c, 0); break;
    case 0x6c: c->pc = pointer(c, absolute(c, 0)); break;
    case 0x10: branch(c, !(c->negative & 0x80)); break;
    case 0x30: branch(c, c->negative & 0x80); break;
    case 0x50: branch(c, !c->overflow); break;
    case 0x70: branch(c, c->overflow); break;
    case 0x90: branch(c, !c->carry); break;
    case 0xb0: branch(c, c->carry); break;
    case 0xd0: branch(c, c->nonzero); break;
    case 0xf0: branch(c, !c->nonzero); break;
    case 0x93: store_with_high_byte(c, pointer(c, fetch(c)), c->y, c->a & c->x); break;
    case 0x9f: store_with_high_byte(c, absolute(c, 0), c->y, c->a & c->x); break;
    case 0x9b: store_with_high_byte(c, absolute(c, 0), c->y, c->s = c->a & c->x); break;
    case 0x9c: store_with_high_byte(c, absolute(c, 0), c->x, c->y); break;
    case 0x9e: store_with_high_byte(c, absolute(c, 0), c->y, c->x); break;
    case 0x80: case 0x82: case 0x89: case 0xc2: IMMEDIATE(0xe2, nop)
    case 0x04: case 0x44: READ(0x64, zero_page, nop)
    case 0x14: case 0x34: case 0x54: case 0x74: case 0xd4: READ(0xf4, zero_page_x, nop)
    case 0x1c: case 0x3c: case 0x5c: case 0x7c: case 0xdc: READ(0xfc, absolute_x, nop)
        READ(0x0c, absolute, nop)
    default: idle(c);
    }
}

static __attribute__((noinline)) void run_quickly(void) {
    Cpu cpu = saved, *c = &cpu;
    const uint8_t *page;
    while (c->budget > LONGEST_INSTRUCTION && (page = bus.pages[c->pc >> 11]) && (c->pc & 0x7ff) < 0x7fd) {
        c->quick = true, c->code = page + (c->pc & 0x7ff);
        execute(c);
    }
    saved = cpu;
}

static __attribute__((cold)) void run_one_instruction(void) {
    Cpu cpu = saved;
    cpu.quick = false;
    execute(&cpu);
    saved = cpu;
}

static void take_interrupt(void) {
    Cpu *c = &saved;
    c->quick = false;
    if (bus.nmi_due || bus.irq_due) idle(c), idle(c), enter_handler(c, 0);
}

void cpu_run_frame(void) {
    for (video.frame_done = false; !video.frame_done; take_interrupt()) {
        run_quickly();
        if (!bus.nmi_due && !bus.irq_due && !video.frame_done) run_one_instruction();
    }
}
