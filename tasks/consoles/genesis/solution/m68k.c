/* The 68000's interpreter. Each operation is written once, and compiled again for each common size and mode. */
#include "m68k.h"

enum { DIVISION_VECTOR = 5, CHK_VECTOR, TRAPV_VECTOR, PRIVILEGE_VECTOR, INTERRUPT_VECTORS = 24 };

M68k m68k;

/* An instruction at work. In the common copies, the size and the modes are constants. */
typedef struct {
    Instruction *it;
    int size;
    Mode from, to;
    int *left;
} Step;

Time m68k_now(void) { return m68k.end - m68k.left; }

void m68k_wait(Time clocks) { m68k.left -= clocks; }

void m68k_notice_interrupts(void) { m68k.end = m68k_now(), m68k.left = 0; }

/* Memory */

static __attribute__((noinline, cold)) uint32_t read_device(uint32_t address, int size) {
    if (size != LONG) return bus_read(address & 0xffffff, size);
    uint32_t high = read_device(address, WORD);
    return high << 16 | read_device(address + 2, WORD);
}

static __attribute__((noinline, cold)) void write_device(uint32_t address, uint32_t value, int size) {
    if (size == LONG)
        bus_write(address & 0xffffff, value >> 16, WORD), bus_write((address + 2) & 0xffffff, value, WORD);
    else bus_write(address & 0xffffff, value, size);
}

INLINE uint32_t read(Step s, uint32_t address, int size) {
    uint32_t at = memory_index(address), value;
    if (LIKELY(at <= sizeof memory - size)) {
        if (size < LONG) return size == BYTE ? memory[at] : word_at(memory + at);
        return memcpy(&value, memory + at, 4), __builtin_bswap32(value);
    }
    m68k.left = *s.left, value = read_device(address, size), *s.left = m68k.left;
    return value;
}

INLINE void write(Step s, uint32_t address, uint32_t value, int size) {
    uint32_t at = memory_index(address);
    if (!LIKELY(at <= RAM_SIZE - size)) m68k.left = *s.left, write_device(address, value, size), *s.left = m68k.left;
    else if (size == BYTE) memory[at] = value;
    else if (size == WORD) memcpy(memory + at, &(uint16_t){__builtin_bswap16(value)}, 2);
    else memcpy(memory + at, &(uint32_t){__builtin_bswap32(value)}, 4);
}

INLINE void push(Step s, uint32_t value, int size) { write(s, m68k.r[SP] -= size, value, size); }

INLINE uint32_t pop(Step s, int size) { return read(s, (m68k.r[SP] += size) - size, size); }

/* Operands. Arithmetic is done at the top of 32 bits, where the host's flags are the 68000's. */

INLINE int spare_bits(int size) { return 32 - 8 * size; }

INLINE uint32_t mask_of(int size) { return ~0u >> spare_bits(size); }

INLINE int32_t sign_extended(uint32_t value, int size) {
    return (int32_t)(value << spare_bits(size)) >> spare_bits(size);
}

INLINE uint32_t address_of(const Operand *o, Mode mode) {
    switch (mode) {
    case REGISTER: return 0;
    case INDIRECT: return *o->base + o->offset;
    case INCREMENT: return (*o->base += o->offset) - o->offset;
    case DECREMENT: return *o->base -= o->offset;
    default: return *o->base + o->offset + (o->index_shift ? (int16_t)m68k.r[o->index] : m68k.r[o->index]);
    }
}

INLINE uint32_t source(Step s) {
    return s.from == REGISTER ? *s.it->from.base & mask_of(s.size) : read(s, address_of(&s.it->from, s.from), s.size);
}

INLINE uint32_t place(Step s) { return address_of(&s.it->to, s.to); }

INLINE uint32_t get(Step s, uint32_t at) {
    return s.to == REGISTER ? *s.it->to.base & mask_of(s.size) : read(s, at, s.size);
}

INLINE Instruction *put(Step s, uint32_t at, uint32_t value) {
    if (s.to == REGISTER) *s.it->to.base = (*s.it->to.base & ~mask_of(s.size)) | (value & mask_of(s.size));
    else write(s, at, value, s.size);
    return s.it + 1;
}

INLINE void spend(Step s, int cycles) { *s.left -= cycles * M68K_CYCLE; }

/* Flags */

INLINE bool negative(void) { return m68k.nz < 0; }

INLINE bool zero(void) { return !(uint32_t)m68k.nz; }

INLINE void set_nz(bool n, bool z) { m68k.nz = (n ? INT64_MIN : 0) | !z; }

INLINE uint32_t logical(int size, uint32_t result) {
    m68k.nz = sign_extended(result, size), m68k.v = m68k.c = false;
    return result;
}

INLINE uint32_t sum(Step s, uint32_t a, uint32_t b, bool minus, bool sets_x) {
    int32_t result;
    a <<= spare_bits(s.size), b <<= spare_bits(s.size);
    m68k.v = minus ? __builtin_sub_overflow((int32_t)a, (int32_t)b, &result)
                   : __builtin_add_overflow((int32_t)a, (int32_t)b, &result);
    m68k.c = minus ? a < b : (uint32_t)result < a;
    if (sets_x) m68k.x = m68k.c;
    m68k.nz = result;
    return (uint32_t)result >> spare_bits(s.size);
}

static uint32_t extended_result(int size, uint32_t result, bool carry, bool overflow) {
    set_nz(sign_extended(result, size) < 0, zero() && !(result & mask_of(size)));
    m68k.x = m68k.c = carry, m68k.v = overflow;
    return result;
}

static uint32_t extended_sum(int size, uint32_t a, uint32_t b, int sign) {
    int64_t whole = (int64_t)a + sign * ((int64_t)b + m68k.x);
    int64_t signed_whole = sign_extended(a, size) + sign * ((int64_t)sign_extended(b, size) + m68k.x);
    return extended_result(size, whole, whole >> 8 * size, signed_whole != sign_extended(whole, size));
}

static uint32_t decimal_sum(int a, int b) {
    int binary = a + b + m68k.x,
        result = binary + ((a & 15) + (b & 15) + m68k.x > 9 ? 6 : 0) + (binary > 0x99 ? 0x60 : 0);
    return extended_result(BYTE, result, binary > 0x99, ~binary & result & 0x80);
}

static uint32_t decimal_difference(int a, int b) {
    int binary = a - b - m68k.x, result = binary - ((a & 15) < (b & 15) + m68k.x ? 6 : 0) - (binary < 0 ? 0x60 : 0);
    return extended_result(BYTE, result, result < 0, binary & ~result & 0x80);
}

INLINE bool holds(int condition) {
    bool less = negative() != m68k.v;
    switch (condition >> 1) {
    case 0: return !(condition & 1);
    case 1: return (m68k.c || zero()) == (condition & 1);
    case 2: return m68k.c == (condition & 1);
    case 3: return zero() == (condition & 1);
    case 4: return m68k.v == (condition & 1);
    case 5: return negative() == (condition & 1);
    case 6: return less == (condition & 1);
    default: return (less || zero()) == (condition & 1);
    }
}

static uint16_t status(void) {
    return m68k.system | m68k.x << 4 | negative() << 3 | zero() << 2 | m68k.v << 1 | m68k.c;
}

static void set_status(uint16_t value, int size) {
    m68k.x = value & 16, set_nz(value & 8, value & 4), m68k.v = value & 2, m68k.c = value & 1;
    if (size == BYTE) return;
    if ((value ^ m68k.system) & SUPERVISOR) {
        uint32_t sp = m68k.r[SP];
        m68k.r[SP] = m68k.other_sp, m68k.other_sp = sp;
    }
    m68k.system = value & 0xa700;
}

/* Control */

INLINE Instruction *find(uint32_t pc) {
    return LIKELY(pc < ROM_SIZE && decoded[pc / 2]) ? decoded[pc / 2] : m68k_decode(pc);
}

INLINE Instruction *go_to_target(Step s) {
    if (LIKELY(s.it->target)) return s.it->target;
    return s.it->from.offset < ROM_SIZE ? s.it->target = find(s.it->from.offset) : find(s.it->from.offset);
}

/* Returns to m68k_run after this instruction, which may have unmasked an interrupt. */
INLINE void pause(Step s) { m68k.end -= *s.left, *s.left = 0; }

static uint32_t exception(int vector, uint32_t return_pc) {
    Step s = {.left = &m68k.left};
    uint16_t before = status();
    set_status((before & ~TRACE) | SUPERVISOR, WORD);
    push(s, return_pc, LONG), push(s, before, WORD);
    m68k.stopped = false;
    return read(s, 4 * vector, LONG);
}

INLINE Instruction *raise(Step s, int vector, uint32_t return_pc) {
    m68k.left = *s.left - 30 * M68K_CYCLE;
    uint32_t handler = exception(vector, return_pc);
    return *s.left = m68k.left, find(handler);
}

INLINE Instruction *refuse(Step s, int vector) {
    *s.left += s.it->clocks - 4 * M68K_CYCLE;
    return raise(s, vector, s.it->pc);
}

#define OPERATION(name) INLINE Instruction *do_##name(Step s)
#define PRIVILEGED if (!(m68k.system & SUPERVISOR)) return refuse(s, PRIVILEGE_VECTOR)
/* An operation that replaces `a`, its destination, perhaps with the help of `b`, its source. */
#define UNARY(name, result) OPERATION(name) { uint32_t at = place(s), a = get(s, at); return put(s, at, result); }
#define BINARY(name, result) \
    OPERATION(name) { uint32_t b = source(s), at = place(s), a = get(s, at); return put(s, at, result); }
#define BRANCH(name, condition) \
    OPERATION(name) { return holds(condition) ? go_to_target(s) : (*s.left -= (int)s.it->to.offset, s.it + 1); }

BRANCH(bhi, 2) BRANCH(bls, 3) BRANCH(bcc, 4) BRANCH(bcs, 5) BRANCH(bne, 6) BRANCH(beq, 7) BRANCH(bvc, 8)
BRANCH(bvs, 9) BRANCH(bpl, 10) BRANCH(bmi, 11) BRANCH(bge, 12) BRANCH(blt, 13) BRANCH(bgt, 14) BRANCH(ble, 15)

OPERATION(link_blocks) { return go_to_target(s); }
OPERATION(bra) { return go_to_target(s); }
OPERATION(bsr) { return push(s, s.it->next_pc, LONG), go_to_target(s); }
OPERATION(jmp) { return find(address_of(&s.it->from, s.from)); }
OPERATION(rts) { return find(pop(s, LONG)); }
OPERATION(rtr) { return set_status(pop(s, WORD), BYTE), do_rts(s); }
OPERATION(nop) { return s.it + 1; }
OPERATION(reset) { PRIVILEGED; return s.it + 1; }
OPERATION(refuse) { return refuse(s, s.it->detail); }
OPERATION(trap) { return raise(s, s.it->detail, s.it->next_pc); }
OPERATION(trapv) { return m68k.v ? raise(s, TRAPV_VECTOR, s.it->next_pc) : s.it + 1; }

/* A BEQ back to a TST of RAM, which nothing can change before this run of instructions ends. */
OPERATION(idle) {
    if (zero() && s.it[-1].clocks < *s.left && !read(s, s.it[-1].to.offset, s.it[-1].size))
        *s.left %= s.it[-1].clocks + s.it->clocks;
    return do_beq(s);
}

OPERATION(jsr) {
    uint32_t target = address_of(&s.it->from, s.from);
    return push(s, s.it->next_pc, LONG), find(target);
}

OPERATION(rte) {
    PRIVILEGED;
    uint32_t sr = pop(s, WORD), pc = pop(s, LONG);
    return set_status(sr, WORD), pause(s), find(pc);
}

OPERATION(stop) {
    PRIVILEGED;
    return set_status(s.it->from.offset, WORD), m68k.stopped = true, pause(s), s.it + 1;
}

OPERATION(dbf) {
    uint32_t count = *s.it->to.base;
    if ((uint16_t)count) return *s.it->to.base = count - 1, go_to_target(s);
    return *s.it->to.base = count | 0xffff, spend(s, 4), s.it + 1;
}

OPERATION(dbcc) { return holds(s.it->detail) ? (spend(s, 2), s.it + 1) : do_dbf(s); }

OPERATION(scc) {
    bool set = holds(s.it->detail);
    return spend(s, set && s.to == REGISTER ? 2 : 0), put(s, place(s), -set);
}

OPERATION(chk) {
    int16_t bound = source(s), value = logical(WORD, *s.it->to.base);
    if (value >= 0 && value <= bound) return s.it + 1;
    return raise(s, CHK_VECTOR, s.it->next_pc);
}

OPERATION(link) {
    uint32_t *frame = s.it->to.base;
    push(s, *frame, LONG), *frame = m68k.r[SP], m68k.r[SP] += s.it->from.offset;
    return s.it + 1;
}

OPERATION(unlk) {
    m68k.r[SP] = *s.it->to.base;
    uint32_t outer = pop(s, LONG);
    return *s.it->to.base = outer, s.it + 1;
}

/* The status register */

#define TO_STATUS(name, result) \
    OPERATION(name) { \
        if (s.size == WORD) PRIVILEGED; \
        Step whole = s; \
        whole.size = WORD; \
        uint32_t b = source(whole); \
        return set_status(result, s.size), pause(s), s.it + 1; \
    }

TO_STATUS(to_sr, b) TO_STATUS(or_sr, status() | b) TO_STATUS(and_sr, status() & b) TO_STATUS(eor_sr, status() ^ b)

OPERATION(from_sr) { return put(s, place(s), status()); }

OPERATION(move_usp) {
    PRIVILEGED;
    if (s.it->detail) *s.it->to.base = m68k.other_sp;
    else m68k.other_sp = *s.it->to.base;
    return s.it + 1;
}

/* Moves */

OPERATION(move) {
    uint32_t value = logical(s.size, source(s));
    return put(s, place(s), value);
}

OPERATION(movea) {
    uint32_t value = sign_extended(source(s), s.size);
    return *s.it->to.base = value, s.it + 1;
}

OPERATION(lea) { return *s.it->to.base = address_of(&s.it->from, s.from), s.it + 1; }
OPERATION(pea) { return push(s, address_of(&s.it->from, s.from), LONG), s.it + 1; }
OPERATION(clr) { return put(s, place(s), logical(s.size, 0)); }
OPERATION(swap) { return *s.it->to.base = logical(LONG, *s.it->to.base << 16 | *s.it->to.base >> 16), s.it + 1; }

OPERATION(exg) {
    uint32_t value = *s.it->from.base;
    return *s.it->from.base = *s.it->to.base, *s.it->to.base = value, s.it + 1;
}

OPERATION(movem_out) {
    uint32_t at = s.to == DECREMENT ? *s.it->to.base : place(s);
    for (unsigned list = s.it->from.offset; list; list &= list - 1) {
        if (s.to == DECREMENT) write(s, at -= s.size, m68k.r[15 - __builtin_ctz(list)], s.size);
        else write(s, at, m68k.r[__builtin_ctz(list)], s.size), at += s.size;
    }
    if (s.to == DECREMENT) *s.it->to.base = at;
    return s.it + 1;
}

OPERATION(movem_in) {
    uint32_t at = place(s);
    for (unsigned list = s.it->from.offset; list; list &= list - 1, at += s.size)
        m68k.r[__builtin_ctz(list)] = sign_extended(read(s, at, s.size), s.size);
    if (s.to == INCREMENT) *s.it->to.base = at;
    return s.it + 1;
}

OPERATION(movep_out) {
    for (int n = 0; n < s.size; n++) write(s, place(s) + 2 * n, *s.it->from.base >> 8 * (s.size - 1 - n), BYTE);
    return s.it + 1;
}

OPERATION(movep_in) {
    uint32_t value = 0;
    for (int n = 0; n < s.size; n++) value = value << 8 | read(s, place(s) + 2 * n, BYTE);
    return *s.it->from.base = (*s.it->from.base & ~mask_of(s.size)) | value, s.it + 1;
}

/* Arithmetic */

BINARY(add, sum(s, a, b, false, true))
BINARY(sub, sum(s, a, b, true, true))
BINARY(and, logical(s.size, a & b))
BINARY(or, logical(s.size, a | b))
BINARY(eor, logical(s.size, a ^ b))
BINARY(addx, extended_sum(s.size, a, b, 1))
BINARY(subx, extended_sum(s.size, a, b, -1))
BINARY(abcd, decimal_sum(a, b))
BINARY(sbcd, decimal_difference(a, b))
UNARY(neg, sum(s, 0, a, true, true))
UNARY(negx, extended_sum(s.size, 0, a, -1))
UNARY(nbcd, decimal_difference(0, a))
UNARY(not, logical(s.size, ~a))
UNARY(ext, logical(s.size, sign_extended(a, s.size / 2)))

OPERATION(tst) { return logical(s.size, get(s, place(s))), s.it + 1; }

/* The console's bus drops the write of a TAS. */
OPERATION(tas) { return do_tst(s), s.to == REGISTER ? put(s, 0, get(s, 0) | 0x80) : s.it + 1; }

OPERATION(cmp) {
    uint32_t b = source(s);
    return sum(s, get(s, place(s)), b, true, false), s.it + 1;
}

OPERATION(cmpa) {
    uint32_t b = sign_extended(source(s), s.size);
    return sum((Step){.size = LONG}, *s.it->to.base, b, true, false), s.it + 1;
}

OPERATION(adda) {
    uint32_t b = sign_extended(source(s), s.size);
    return *s.it->to.base += b, s.it + 1;
}

OPERATION(suba) {
    uint32_t b = sign_extended(source(s), s.size);
    return *s.it->to.base -= b, s.it + 1;
}

INLINE int ones_in_word(uint32_t word) {
    word -= word >> 1 & 0x5555, word = (word & 0x3333) + (word >> 2 & 0x3333);
    return (((word + (word >> 4)) & 0x0f0f) * 0x101) >> 8 & 31;
}

OPERATION(mulu) {
    uint32_t b = source(s);
    spend(s, 2 * ones_in_word(b));
    return *s.it->to.base = logical(LONG, b * (uint16_t)*s.it->to.base), s.it + 1;
}

OPERATION(muls) {
    uint32_t b = source(s);
    spend(s, 2 * ones_in_word((b ^ b << 1) & 0xffff));
    return *s.it->to.base = logical(LONG, (int16_t)b * (int16_t)*s.it->to.base), s.it + 1;
}

INLINE Instruction *divide(Step s, int64_t a, int64_t b, bool is_signed) {
    if (!b) return m68k.c = false, raise(s, DIVISION_VECTOR, s.it->next_pc);
    int64_t quotient = a / b;
    if (quotient != (is_signed ? (int16_t)quotient : (uint16_t)quotient))
        set_nz(true, false), m68k.v = true, m68k.c = false;
    else *s.it->to.base = (uint32_t)(a % b) << 16 | logical(WORD, (uint16_t)quotient);
    return s.it + 1;
}

OPERATION(divu) { return divide(s, *s.it->to.base, source(s), false); }
OPERATION(divs) { return divide(s, (int32_t)*s.it->to.base, (int16_t)source(s), true); }

/* Bits */

INLINE uint32_t tested_bit(Step s, uint32_t a, bool changes) {
    int number = *s.it->from.base & (8 * s.size - 1);
    set_nz(negative(), !(a >> number & 1));
    if (changes && number > 15) spend(s, 2);
    return 1u << number;
}

OPERATION(btst) { return tested_bit(s, get(s, place(s)), false), s.it + 1; }
UNARY(bchg, a ^ tested_bit(s, a, true))
UNARY(bclr, a & ~tested_bit(s, a, true))
UNARY(bset, a | tested_bit(s, a, true))

INLINE int shift_count(Step s) {
    int count = *s.it->from.base & 63;
    return spend(s, 2 * count), count;
}

INLINE uint32_t shifted(Step s, int count, uint32_t result, bool last_out) {
    logical(s.size, result);
    if (LIKELY(count)) m68k.x = m68k.c = last_out;
    return result;
}

INLINE uint32_t shift_right(Step s, int64_t a) {
    int count = shift_count(s);
    return shifted(s, count, a >> count, (a * 2) >> count & 1);
}

INLINE uint32_t shift_left(Step s, uint64_t a, bool arithmetic) {
    int count = shift_count(s);
    uint32_t result = shifted(s, count, a << count, a << count >> 8 * s.size & 1);
    bool lost_bits = (int64_t)sign_extended(result, s.size) >> count != sign_extended(a, s.size);
    if (arithmetic) m68k.v = lost_bits || (count >= 8 * s.size && a);
    return result;
}

INLINE uint32_t rotate(Step s, uint64_t a, bool left) {
    int count = shift_count(s), bits = 8 * s.size, by = (left ? count : -count) & (bits - 1);
    uint32_t result = logical(s.size, a << by | a >> (bits - by));
    m68k.c = count && (left ? result & 1 : negative());
    return result;
}

INLINE uint32_t rotate_with_x(Step s, uint64_t a, bool left) {
    int bits = 8 * s.size + 1, count = shift_count(s) % bits, by = left ? count : bits - count;
    a |= (uint64_t)m68k.x << (bits - 1), a = a << by | a >> (bits - by);
    return shifted(s, 1, a, a >> (bits - 1) & 1);
}

UNARY(asr, shift_right(s, sign_extended(a, s.size)))
UNARY(lsr, shift_right(s, a))
UNARY(asl, shift_left(s, a, true))
UNARY(lsl, shift_left(s, a, false))
UNARY(ror, rotate(s, a, false))
UNARY(rol, rotate(s, a, true))
UNARY(roxr, rotate_with_x(s, a, false))
UNARY(roxl, rotate_with_x(s, a, true))

/* The copies that are compiled for one size and one pair of modes. */

#define SIZES(X, name, from, to) X(name, BYTE, from, to) X(name, WORD, from, to) X(name, LONG, from, to)
#define WIDE_SIZES(X, name, from, to) X(name, WORD, from, to) X(name, LONG, from, to)
#define FROM_ANY(S, X, name, to) \
    S(X, name, REGISTER, to) S(X, name, INDIRECT, to) S(X, name, INCREMENT, to) S(X, name, INDEXED, to)
#define ON_ONE(X, name) SIZES(X, name, REGISTER, REGISTER) SIZES(X, name, REGISTER, INDIRECT)
#define ON_TWO(X, name) FROM_ANY(SIZES, X, name, REGISTER) SIZES(X, name, REGISTER, INDIRECT)
#define ON_ADDRESS(X, name) WIDE_SIZES(X, name, REGISTER, REGISTER) WIDE_SIZES(X, name, INDIRECT, REGISTER)
#define ON_REGISTER(X, name) SIZES(X, name, REGISTER, REGISTER)
#define COMMON_FORMS(X) \
    FROM_ANY(SIZES, X, move, REGISTER) FROM_ANY(SIZES, X, move, INDIRECT) FROM_ANY(SIZES, X, move, INCREMENT) \
    SIZES(X, move, REGISTER, DECREMENT) SIZES(X, move, REGISTER, INDEXED) SIZES(X, move, DECREMENT, DECREMENT) \
    ON_TWO(X, add) ON_TWO(X, sub) ON_TWO(X, and) ON_TWO(X, or) ON_TWO(X, cmp) ON_ONE(X, eor) SIZES(X, or, REGISTER, INDEXED) \
    ON_ONE(X, tst) ON_ONE(X, clr) ON_ONE(X, neg) ON_ONE(X, btst) ON_REGISTER(X, not) ON_REGISTER(X, addx) \
    FROM_ANY(WIDE_SIZES, X, movea, REGISTER) ON_ADDRESS(X, adda) ON_ADDRESS(X, suba) ON_ADDRESS(X, cmpa) \
    ON_REGISTER(X, asr) ON_REGISTER(X, asl) ON_REGISTER(X, lsr) ON_REGISTER(X, lsl) ON_REGISTER(X, ror) ON_REGISTER(X, rol) \
    WIDE_SIZES(X, ext, REGISTER, REGISTER) X(lea, WORD, INDIRECT, REGISTER) X(lea, WORD, INDEXED, REGISTER) \
    X(mulu, WORD, REGISTER, REGISTER) X(muls, WORD, REGISTER, REGISTER) \
    X(movem_in, LONG, REGISTER, INCREMENT) X(movem_out, LONG, REGISTER, DECREMENT) X(movem_out, LONG, REGISTER, INDIRECT)

static const void *const *general_code, *const (*common_code)[LONG + 1][MODES][MODES];

const void *m68k_code_for(Operation operation, const Instruction *it) {
    return common_code[operation][it->size][it->from.mode][it->to.mode] ?: general_code[operation];
}

/* Runs until m68k.left is spent. With no instruction, only tells the decoder where its labels are. */
static void interpret(Instruction *it) {
#define GENERAL_LABEL(name) &&any_##name,
#define COMMON_LABEL(name, size, from, to) [OP_##name][size][from][to] = &&name##_##size##_##from##_##to,
    static const void *const GENERAL[] = {OPERATIONS(GENERAL_LABEL)};
    static const void *const COMMON[OPERATION_COUNT][LONG + 1][MODES][MODES] = {COMMON_FORMS(COMMON_LABEL)};
    if (!it) return (void)(general_code = GENERAL, common_code = COMMON);
    int left = m68k.left;
#define NEXT if (!LIKELY(left > 0)) goto done; left -= it->clocks; goto *it->code;
#define GENERAL_COPY(name) any_##name: it = do_##name((Step){it, it->size, it->from.mode, it->to.mode, &left}); NEXT
#define COMMON_COPY(name, size, from, to) \
    name##_##size##_##from##_##to: it = do_##name((Step){it, size, from, to, &left}); NEXT
    NEXT
    OPERATIONS(GENERAL_COPY)
    COMMON_FORMS(COMMON_COPY)
done:
    m68k.left = left, m68k.pc = it->pc;
}

void m68k_run(Time until) {
    while (m68k_now() < until) {
        int level = vdp_interrupt_level();
        if (level > (m68k.system >> 8 & 7)) {
            m68k.pc = exception(INTERRUPT_VECTORS + level, m68k.pc);
            m68k.system = SUPERVISOR | level << 8;
            vdp_acknowledge(level), m68k_wait(44 * M68K_CYCLE);
            continue;
        }
        if (m68k.stopped) return m68k_wait(until - m68k_now());
        m68k.left = until - m68k_now(), m68k.end = until;
        interpret(find(m68k.pc));
    }
}

void m68k_power_on(void) {
    interpret(NULL), m68k_forget_code();
    m68k = (M68k){.system = 0x2700, .nz = 1};
    m68k.r[SP] = read_device(0, LONG), m68k.pc = read_device(4, LONG);
}
