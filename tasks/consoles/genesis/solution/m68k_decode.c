/* Turns the 68000's opcodes into Instructions, with all the time that does not depend on data. */
#include "m68k.h"

enum { DN, AN, AT, POST, PRE, DISPLACED, WITH_INDEX, SHORT, ABSOLUTE, PC_DISPLACED, PC_INDEX, IMMEDIATE };
enum {
    ANY = 0xfff, DATA = ANY & ~(1 << AN), ALTERABLE = 0x1ff, DATA_ALTERABLE = DATA & ALTERABLE,
    MEMORY_ALTERABLE = ALTERABLE & ~3, CONTROL = 0x7e4,
};
enum { ILLEGAL_VECTOR = 4, LINE_A_VECTOR = 10, LINE_F_VECTOR = 11, IMMEDIATE_FIELD = 074 };

Instruction *decoded[ROM_SIZE / 2];
static Instruction in_rom[ROM_SIZE], *unused = in_rom;

/* The instruction being decoded. */
static Instruction *it;
static uint16_t opcode;
static uint32_t pc;
static int cycles;
static bool legal;

static uint16_t fetch(void) { return pc += 2, bus_read((pc - 2) & 0xffffff, WORD); }

static uint32_t fetch_long(void) {
    uint32_t high = fetch();
    return high << 16 | fetch();
}

static void use_register(Operand *operand, int number) { *operand = (Operand){&m68k.r[number]}; }

static void use_constant(Operand *operand, uint32_t value) { *operand = (Operand){&operand->offset, value}; }

static int kind_of(int field) { return field < 070 ? field >> 3 : SHORT + (field & 7); }

/* Decodes an effective address, and counts the time to read from it. */
static int use_address(Operand *operand, int field, int allowed) {
    static const uint8_t CYCLES[15] = {0, 0, 4, 4, 6, 8, 10, 8, 12, 8, 10, 4};
    int kind = kind_of(field), number = A0 + (field & 7);
    legal &= allowed >> kind & 1 && !(kind == AN && it->size == BYTE);
    cycles += CYCLES[kind] + (kind > AN && it->size == LONG ? 4 : 0);
    *operand = (Operand){&m68k.r[kind < SHORT ? number : ZERO], kind >= PC_DISPLACED ? pc : 0, INDIRECT};
    switch (kind) {
    case DN: case AN: use_register(operand, field); break;
    case POST: case PRE:
        operand->mode = kind == POST ? INCREMENT : DECREMENT;
        operand->offset = number == SP && it->size == BYTE ? 2 : it->size;
        break;
    case DISPLACED: case SHORT: case PC_DISPLACED: operand->offset += (int16_t)fetch(); break;
    case ABSOLUTE: operand->offset = fetch_long(); break;
    case IMMEDIATE: use_constant(operand, it->size == LONG ? fetch_long() : fetch()); break;
    case WITH_INDEX: case PC_INDEX: {
        uint16_t extension = fetch();
        operand->mode = INDEXED, operand->offset += (int8_t)extension;
        operand->index = extension >> 12, operand->index_shift = extension & 0x800 ? 0 : 16;
    }
    }
    return kind;
}

static int source(int allowed) { return use_address(&it->from, opcode & 077, allowed); }

static int destination(int allowed) { return use_address(&it->to, opcode & 077, allowed); }

static int upper_register(void) { return opcode >> 9 & 7; }

static bool has_size(void) { return (opcode & 0xc0) != 0xc0; }

static void use_size(void) { it->size = 1 << (opcode >> 6 & 3); }

static Operation taking(int more_cycles, Operation operation) { return cycles += more_cycles, operation; }

/* The time to change a destination, after reading it. */
static Operation changing(int kind, int long_register_cycles, Operation operation) {
    if (kind == DN) return taking(it->size == LONG ? long_register_cycles : 4, operation);
    return taking(it->size == LONG ? 12 : 8, operation);
}

static Operation refused(int vector) { return it->detail = vector, cycles = 4, OP_refuse; }

static Operation bit_operation(void) {
    static const uint8_t OPERATION[] = {OP_btst, OP_bchg, OP_bclr, OP_bset}, ON_REGISTER[] = {6, 6, 8, 6};
    int which = opcode >> 6 & 3;
    bool numbered = !(opcode & 0x100);
    if (numbered) use_address(&it->from, IMMEDIATE_FIELD, ANY);
    else use_register(&it->from, upper_register());
    it->size = opcode & 070 ? BYTE : LONG;
    int kind = destination(which ? DATA_ALTERABLE : numbered ? DATA & ~(1 << IMMEDIATE) : DATA);
    return taking(kind == DN || kind == IMMEDIATE ? ON_REGISTER[which] : which ? 8 : 4, OPERATION[which]);
}

static Operation immediate_operation(void) {
    static const uint8_t OPERATION[] = {OP_or, OP_and, OP_sub, OP_add, 0, OP_eor, OP_cmp, 0};
    if ((opcode & 0x138) == 0x108) {
        use_register(&it->from, upper_register());
        use_address(&it->to, DISPLACED << 3 | (opcode & 7), ANY);
        it->size = opcode & 0x40 ? LONG : WORD;
        return taking(4 * it->size, opcode & 0x80 ? OP_movep_out : OP_movep_in);
    }
    if (opcode & 0x100 || upper_register() == 4) return bit_operation();
    Operation operation = OPERATION[upper_register()];
    if (!operation || !has_size()) return refused(ILLEGAL_VECTOR);
    use_size();
    use_address(&it->from, IMMEDIATE_FIELD, ANY);
    if ((opcode & 0xbf) == IMMEDIATE_FIELD && (operation == OP_or || operation == OP_and || operation == OP_eor))
        return taking(16, operation == OP_or ? OP_or_sr : operation == OP_and ? OP_and_sr : OP_eor_sr);
    int kind = destination(DATA_ALTERABLE);
    return operation == OP_cmp ? taking(kind == DN && it->size == LONG ? 6 : 4, OP_cmp) : changing(kind, 8, operation);
}

static Operation move(void) {
    it->size = (uint8_t[]){0, BYTE, LONG, WORD}[opcode >> 12];
    source(ANY);
    int kind = use_address(&it->to, (opcode >> 3 & 070) | upper_register(), ALTERABLE);
    return taking(kind == PRE ? 2 : 4, kind == AN ? OP_movea : OP_move);
}

static Operation move_multiple(void) {
    bool in = opcode & 0x400;
    use_constant(&it->from, fetch());
    int kind = destination(in ? CONTROL | 1 << POST : (CONTROL & ALTERABLE) | 1 << PRE);
    it->size = opcode & 0x40 ? LONG : WORD;
    cycles += 2 * it->size * __builtin_popcount(it->from.offset);
    return in ? taking(8, OP_movem_in) : taking(kind == PRE ? 2 : 4, OP_movem_out);
}

static Operation control(void) {
    static const uint8_t JUMP_CYCLES[15] = {[AT] = 8, [DISPLACED] = 10, 14, 10, 12, 10, 14};
    if (opcode & 0x80) {
        cycles = JUMP_CYCLES[source(CONTROL)];
        bool fixed = it->from.base == &m68k.r[ZERO] && it->from.mode == INDIRECT;
        return opcode & 0x40 ? (fixed ? OP_bra : OP_jmp) : taking(8, fixed ? OP_bsr : OP_jsr);
    }
    use_register(&it->to, A0 + (opcode & 7));
    switch (opcode & 0xff) {
    case 0x40 ... 0x4f: it->detail = 32 + (opcode & 15); return taking(4, OP_trap);
    case 0x50 ... 0x57: use_constant(&it->from, (int16_t)fetch()); return taking(16, OP_link);
    case 0x58 ... 0x5f: return taking(12, OP_unlk);
    case 0x60 ... 0x6f: it->detail = opcode & 8; return taking(4, OP_move_usp);
    case 0x70: return taking(132, OP_reset);
    case 0x71: return taking(4, OP_nop);
    case 0x72: use_constant(&it->from, fetch()); return taking(4, OP_stop);
    case 0x73: return taking(20, OP_rte);
    case 0x75: return taking(16, OP_rts);
    case 0x76: return taking(4, OP_trapv);
    case 0x77: return taking(20, OP_rtr);
    default: return refused(ILLEGAL_VECTOR);
    }
}

static Operation address_only(int more_cycles, Operation operation) {
    int kind = source(CONTROL);
    return taking(more_cycles + (kind == WITH_INDEX || kind == PC_INDEX ? 2 : 0), operation);
}

static Operation miscellaneous(void) {
    bool on_register = !(opcode & 070);
    if (opcode & 0x100) {
        legal &= opcode >> 7 & 1;
        use_register(&it->to, upper_register() + (opcode & 0x40 ? A0 : 0));
        return opcode & 0x40 ? address_only(0, OP_lea) : (source(DATA), taking(10, OP_chk));
    }
    switch (opcode & 0xfc0) {
    case 0x0c0: return taking(destination(DATA_ALTERABLE) == DN ? 6 : 8, OP_from_sr);
    case 0x4c0: case 0x6c0: source(DATA), it->size = opcode & 0x200 ? WORD : BYTE; return taking(12, OP_to_sr);
    case 0x800: it->size = BYTE; return taking(destination(DATA_ALTERABLE) == DN ? 6 : 8, OP_nbcd);
    case 0x840: return on_register ? (destination(ANY), taking(4, OP_swap)) : address_only(8, OP_pea);
    case 0x880: case 0x8c0:
        if (!on_register) return move_multiple();
        destination(ANY), it->size = opcode & 0x40 ? LONG : WORD;
        return taking(4, OP_ext);
    case 0xac0: it->size = BYTE; return taking(destination(DATA_ALTERABLE) == DN ? 4 : 10, OP_tas);
    case 0xc80: case 0xcc0: return move_multiple();
    case 0xe40: case 0xe80: case 0xec0: return control();
    }
    Operation operation = (uint8_t[8]){OP_negx, OP_clr, OP_neg, OP_not, 0, OP_tst}[upper_register()];
    if (!operation || !has_size()) return refused(ILLEGAL_VECTOR);
    use_size();
    int kind = destination(DATA_ALTERABLE);
    return operation == OP_tst ? taking(4, OP_tst) : changing(kind, 6, operation);
}

static Operation quick_or_conditional(void) {
    if (has_size()) {
        use_size(), use_constant(&it->from, upper_register() ?: 8);
        int kind = destination(ALTERABLE);
        if (kind == AN) return taking(8, opcode & 0x100 ? OP_suba : OP_adda);
        return changing(kind, 8, opcode & 0x100 ? OP_sub : OP_add);
    }
    it->detail = opcode >> 8 & 15;
    if (kind_of(opcode & 077) != AN) return it->size = BYTE, changing(destination(DATA_ALTERABLE), 0, OP_scc);
    use_register(&it->to, opcode & 7);
    it->from.offset = it->pc + 2 + (int16_t)fetch();
    return taking(10, it->detail == 1 ? OP_dbf : OP_dbcc);
}

static Operation branch(void) {
    int condition = opcode >> 8 & 15;
    it->from.offset = it->pc + 2 + (opcode & 0xff ? (int8_t)opcode : (int16_t)fetch());
    it->to.offset = (opcode & 0xff ? -2 : 2) * M68K_CYCLE; /* the clocks that not branching adds */
    return condition == 1 ? taking(18, OP_bsr) : taking(10, condition ? OP_bhi + condition - 2 : OP_bra);
}

/* ADDX, SUBX, ABCD, SBCD and CMPM have two operands of one kind. */
static Operation pair_operation(int kind, Operation operation) {
    use_address(&it->from, kind << 3 | (opcode & 7), ANY);
    use_address(&it->to, kind << 3 | upper_register(), ANY);
    if (kind == PRE) return taking(it->size == LONG ? 10 : 6, operation);
    return taking(kind == POST                                   ? 4
                  : operation == OP_abcd || operation == OP_sbcd ? 6
                  : it->size == LONG                             ? 8
                                                                 : 4,
                  operation);
}

static Operation exchange(void) {
    int form = opcode & 0xf8;
    legal &= form != 0x80;
    use_register(&it->from, upper_register() + (form == 0x48 ? A0 : 0));
    use_register(&it->to, opcode & 15);
    return taking(6, OP_exg);
}

static Operation arithmetic(Operation plain, Operation extended, Operation on_word, Operation on_long) {
    bool logical = plain == OP_or || plain == OP_and;
    if (!has_size()) {
        Operation operation = opcode & 0x100 ? on_long : on_word;
        use_register(&it->to, upper_register() + (logical ? 0 : A0));
        if (logical) return source(DATA), taking(plain == OP_and ? 38 : operation == OP_divu ? 124 : 142, operation);
        it->size = opcode & 0x100 ? LONG : WORD;
        source(ANY);
        return taking(plain == OP_cmp || (it->size == LONG && it->from.mode != REGISTER) ? 6 : 8, operation);
    }
    use_size();
    if (!(opcode & 0x100)) {
        source(logical ? DATA : ANY), use_register(&it->to, upper_register());
        return taking(it->size < LONG ? 4 : plain == OP_cmp || it->from.mode != REGISTER ? 6 : 8, plain);
    }
    use_register(&it->from, upper_register());
    if (plain == OP_cmp)
        return kind_of(opcode & 077) == AN ? pair_operation(POST, OP_cmp)
                                           : changing(destination(DATA_ALTERABLE), 8, OP_eor);
    if (opcode & 060) return changing(destination(MEMORY_ALTERABLE), 0, plain);
    if (logical && it->size != BYTE) return plain == OP_and ? exchange() : refused(ILLEGAL_VECTOR);
    return pair_operation(opcode & 8 ? PRE : DN, extended);
}

static Operation shift(void) {
    static const uint8_t OPERATION[4][2] = {{OP_asr, OP_asl}, {OP_lsr, OP_lsl}, {OP_roxr, OP_roxl}, {OP_ror, OP_rol}};
    if (!has_size()) {
        legal &= !(opcode & 0x800);
        use_constant(&it->from, 1), destination(MEMORY_ALTERABLE);
        return taking(6, OPERATION[opcode >> 9 & 3][opcode >> 8 & 1]);
    }
    use_size(), use_register(&it->to, opcode & 7);
    if (opcode & 0x20) use_register(&it->from, upper_register());
    else use_constant(&it->from, upper_register() ?: 8);
    return taking(it->size == LONG ? 8 : 6, OPERATION[opcode >> 3 & 3][opcode >> 8 & 1]);
}

static Operation operation_of_opcode(void) {
    switch (opcode >> 12) {
    case 0: return immediate_operation();
    case 1: case 2: case 3: return move();
    case 4: return miscellaneous();
    case 5: return quick_or_conditional();
    case 6: return branch();
    case 7:
        legal &= !(opcode & 0x100);
        it->size = LONG, use_constant(&it->from, (int8_t)opcode), use_register(&it->to, upper_register());
        return taking(4, OP_move);
    case 8: return arithmetic(OP_or, OP_sbcd, OP_divu, OP_divs);
    case 9: return arithmetic(OP_sub, OP_subx, OP_suba, OP_suba);
    case 10: return refused(LINE_A_VECTOR);
    case 11: return arithmetic(OP_cmp, OP_cmp, OP_cmpa, OP_cmpa);
    case 12: return arithmetic(OP_and, OP_abcd, OP_mulu, OP_muls);
    case 13: return arithmetic(OP_add, OP_addx, OP_adda, OP_adda);
    case 14: return shift();
    default: return refused(LINE_F_VECTOR);
    }
}

static Operation decode_into(Instruction *instruction) {
    it = instruction, cycles = 0, legal = true;
    *it = (Instruction){.pc = pc, .size = WORD};
    opcode = fetch();
    Operation operation = operation_of_opcode();
    if (!legal) operation = refused(ILLEGAL_VECTOR);
    it->next_pc = pc, it->clocks = cycles * M68K_CYCLE, it->code = m68k_code_for(operation, it);
    return operation;
}

static void link_to_next(Instruction *instruction) {
    *instruction = (Instruction){.pc = pc, .from.offset = pc};
    instruction->code = m68k_code_for(OP_link_blocks, instruction);
}

static bool tests_ram(const Instruction *test) {
    return test->to.mode == INDIRECT && test->to.base == &m68k.r[ZERO] && memory_index(test->to.offset) < RAM_SIZE;
}

Instruction *m68k_decode(uint32_t start) {
    static Instruction outside_rom[2];
    pc = start;
    if (pc >= ROM_SIZE) return decode_into(outside_rom), link_to_next(outside_rom + 1), outside_rom;
    for (Operation last = OP_nop; pc < ROM_SIZE && !decoded[pc / 2]; ) {
        decoded[pc / 2] = unused;
        Operation operation = decode_into(unused++);
        if (operation == OP_beq && last == OP_tst && it->from.offset == it[-1].pc && tests_ram(it - 1))
            it->code = m68k_code_for(OP_idle, it);
        if ((operation >= OP_bra && operation <= OP_rtr) || operation == OP_refuse) return decoded[start / 2];
        last = operation;
    }
    link_to_next(unused++);
    return decoded[start / 2];
}

void m68k_forget_code(void) {
    while (unused > in_rom)
        if ((--unused)->pc < ROM_SIZE) decoded[unused->pc / 2] = NULL;
}
