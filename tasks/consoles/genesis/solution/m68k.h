/* The 68000's state, and its instructions as the decoder leaves them for the interpreter. */
#pragma once
#include "genesis.h"

/* Operations whose every size and mode is rare, so that one copy of their code serves all. */
#define GENERAL_OPERATIONS(X) \
    X(link_blocks) X(idle) X(bra) X(bsr) X(jmp) X(jsr) X(rts) X(rte) X(rtr) X(dbf) X(dbcc) X(scc) X(nop) X(stop) X(reset) \
    X(bhi) X(bls) X(bcc) X(bcs) X(bne) X(beq) X(bvc) X(bvs) X(bpl) X(bmi) X(bge) X(blt) X(bgt) X(ble) \
    X(refuse) X(trap) X(trapv) X(chk) X(link) X(unlk) X(pea) X(swap) X(exg) X(tas) X(divu) X(divs) \
    X(addx) X(subx) X(negx) X(abcd) X(sbcd) X(nbcd) X(bchg) X(bclr) X(bset) X(roxr) X(roxl) \
    X(movem_out) X(movem_in) X(movep_out) X(movep_in) X(from_sr) X(to_sr) X(or_sr) X(and_sr) X(eor_sr) X(move_usp)

#define OPERATIONS(X) \
    GENERAL_OPERATIONS(X) X(move) X(add) X(sub) X(and) X(or) X(eor) X(cmp) X(movea) X(adda) X(suba) X(cmpa) X(lea) \
    X(tst) X(clr) X(neg) X(not) X(ext) X(mulu) X(muls) X(btst) X(asr) X(asl) X(lsr) X(lsl) X(ror) X(rol)

#define AS_ENUM(name) OP_##name,
typedef enum { OPERATIONS(AS_ENUM) OPERATION_COUNT } Operation;

/* An immediate is a REGISTER that points to its own offset; an absolute address is INDIRECT from a zero. */
typedef enum { REGISTER, INDIRECT, INCREMENT, DECREMENT, INDEXED, MODES } Mode;
enum { BYTE = 1, WORD = 2, LONG = 4 };
enum { A0 = 8, SP = 15, ZERO = 16, SUPERVISOR = 0x2000, TRACE = 0x8000 };

typedef struct {
    uint32_t *base, offset; /* for INCREMENT and DECREMENT, the offset is the step */
    uint8_t mode, index, index_shift;
} Operand;

typedef struct Instruction {
    const void *code;
    Operand from, to;
    struct Instruction *target;
    uint32_t pc, next_pc;
    int clocks;
    uint8_t size, detail; /* a condition or a vector */
} Instruction;

typedef struct {
    uint32_t r[17], other_sp, pc;
    int64_t nz; /* N if negative, Z if the low 32 bits are 0 */
    bool v, c, x, stopped;
    uint16_t system; /* the high byte of SR, in place */
    Time end;        /* of the current run of instructions, */
    int left;        /* and the clocks until then */
} M68k;

extern M68k m68k;

/* m68k_decode.c. Instructions in ROM are decoded once, and follow each other in memory as they do in the program. */
extern Instruction *decoded[ROM_SIZE / 2];
Instruction *m68k_decode(uint32_t pc);
void m68k_forget_code(void);

/* m68k.c */
const void *m68k_code_for(Operation operation, const Instruction *instruction);
