/* The Nataku's reference, written by `harness new --invent` from its template.
 * This file is all that SPEC.md describes. Each device is a state machine that takes a turn in every cycle. */
#include <protocol.h>

#include "units.h"

enum { MASK, PENDING, VECTOR, TIMER, SOURCE, TARGET, PATTERN, COUNT };
enum { VIDEO = 8, TINT, RASTER, SOUND, PERIOD, LENGTH, LEVEL, CLOCK };
enum { FETCHER, DATA, BLITTER, COPROCESSOR, DISPLAY, VOICE, CHANNELS };
enum { FAST, SLOW, CACHED, STREAMED };
enum { FREE, WAITING, MOVING, FINISHED };
enum { BETWEEN, BEGUN, LOADING };
enum { WORDS = 0x1000, MOST_CYCLES = 20000 };

typedef struct { num state, address, word, write, since; } Channel;

static struct {
    uint16_t ram[WORDS], r[8], ports[16], screen[96];
    num cycle, timer, sent;
    Channel channels[CHANNELS];
    struct { num owner, cycles_left; } slow;
    struct { uint16_t queue[4], size, address, stale; } fetcher;
    struct { uint16_t pc, here, word, phase, rest, handling, saved, address; } cpu;
    struct { num phase, rest, source; } blitter;
    struct { num restart, running, address, words[2], size; } raster;
    struct { num left, row, place; } video;
    struct { num word, codes; } sound;
} m;
static uint16_t serial[2 * MOST_CYCLES];

static num beam_x(void) { return m.cycle % 64; }
static num beam_y(void) { return m.cycle / 64 % 13; }
static num sign_extend(num value, int bits) { return (value & ((1 << bits) - 1)) - (value << 1 & 1 << bits); }
static num window(uint16_t address) { return address >> 14; }
static num is_free(int channel) { return m.channels[channel].state == FREE; }

static void ask_to_read(int channel, num address) {
    m.channels[channel] = (Channel){.state = WAITING, .address = address, .since = m.cycle};
}

static void ask_to_write(int channel, num address, num word) {
    m.channels[channel] = (Channel){WAITING, address, word, true, m.cycle};
}

/* Whether the channel's transfer has finished since the last call. */
static num collect(int channel) {
    if (m.channels[channel].state != FINISHED) return false;
    m.channels[channel].state = FREE;
    return true;
}

static void write_port(num port, num value) {
    m.ports[port] = port == PENDING ? m.ports[PENDING] & ~value : value;
    if (port == TIMER) m.timer = 0;
    if (port == CLOCK) serial[m.sent++] = value;
}

static void timer_turn(void) {
    if (!m.ports[TIMER] || m.cycle % 2) return;
    if (++m.timer >= m.ports[TIMER]) m.timer = 0, m.ports[PENDING] |= 1;
}

static void sound_turn(void) {
    if (collect(VOICE)) m.sound.word = m.channels[VOICE].word, m.sound.codes = 4;
    if (m.sound.codes && m.ports[PERIOD] && m.cycle % m.ports[PERIOD] == 0)
        m.ports[LEVEL] += decoder(m.sound.word >> 4 * --m.sound.codes & 15);
    if (m.sound.codes || !is_free(VOICE) || !m.ports[LENGTH]) return;
    ask_to_read(VOICE, m.ports[SOUND]++);
    if (!--m.ports[LENGTH]) m.ports[PENDING] |= 4;
}

static void video_turn(void) {
    num word = m.channels[DISPLAY].word, tint = m.ports[TINT];
    if (collect(DISPLAY)) m.screen[m.video.place] = (word ^ tint);
    if (beam_x() == 4) m.video.row = beam_y(), m.video.left = beam_y() < 12 && m.ports[VIDEO] ? 8 : 0;
    if (beam_x() == 0 && beam_y() == 12) m.ports[PENDING] |= 8;
    if (!m.video.left || !is_free(DISPLAY)) return;
    m.video.place = 8 * m.video.row + 8 - m.video.left--;
    ask_to_read(DISPLAY, m.ports[VIDEO] + m.video.place);
}

static void raster_turn(void) {
    if (collect(COPROCESSOR)) m.raster.words[m.raster.size++] = m.channels[COPROCESSOR].word;
    if (beam_x() == 0 && beam_y() == 0) m.raster.restart = true;
    if (!is_free(COPROCESSOR)) return;
    if (m.raster.restart) m.raster.running = m.raster.address = m.ports[RASTER], m.raster.size = 0;
    m.raster.restart = false;
    if (m.raster.size == 2 && (beam_y() << 7 | beam_x()) >= m.raster.words[0] >> 4) {
        write_port(m.raster.words[0] & 15, m.raster.words[1]);
        m.raster.size = 0;
    }
    if (m.raster.running && m.raster.size < 2) ask_to_read(COPROCESSOR, m.raster.address++);
}

static void blitter_turn(void) {
    if (m.blitter.rest && m.blitter.rest--) return;
    if (m.blitter.phase ? !collect(BLITTER) : !m.ports[COUNT]) return;
    num source = m.blitter.source, target = m.channels[BLITTER].word, pattern = m.ports[PATTERN];
    switch (m.blitter.phase++) {
    case 0: ask_to_read(BLITTER, m.ports[SOURCE]); break;
    case 1: m.blitter.source = m.channels[BLITTER].word, ask_to_read(BLITTER, m.ports[TARGET]); break;
    case 2: ask_to_write(BLITTER, m.ports[TARGET], pattern ? (source ^ target ^ pattern) : mixer(source, target)); break;
    default:
        m.ports[SOURCE] += 1;
        m.ports[TARGET] += 1;
        if (m.ports[COUNT] && !--m.ports[COUNT]) m.ports[PENDING] |= 2;
        m.blitter.phase = 0, m.blitter.rest = 1;
    }
}

static void fetcher_turn(void) {
    if (collect(FETCHER) && !m.fetcher.stale) m.fetcher.queue[m.fetcher.size++] = m.channels[FETCHER].word;
    if (!is_free(FETCHER) || m.fetcher.size == 4) return;
    ask_to_read(FETCHER, m.fetcher.address++);
    m.fetcher.stale = false;
}

static void jump(num address) {
    m.fetcher.address = m.cpu.pc = address;
    m.fetcher.size = 0;
    m.fetcher.stale = true;
}

static void branch(num taken, num offset) {
    if (predictor(m.cpu.here % WORDS, offset < 0, taken) != taken) m.cpu.rest = 4;
    if (taken) jump(m.cpu.pc + offset);
}

static void finish_load(num word) {
    m.r[m.cpu.word >> 9 & 7] = word;
    m.cpu.phase = BETWEEN;
    if (window(m.cpu.address) != STREAMED || !ahead(m.cpu.here % WORDS, m.cpu.address % WORDS)) return;
    if (!cache(u.ahead.target, false)) ask_to_read(DATA, SLOW << 14 | u.ahead.target);
}

static num hits(num store) { return window(m.cpu.address) >= CACHED && cache(m.cpu.address % WORDS, store); }

static void execute(num word) {
    num op = word >> 12, n = sign_extend(word, 9), k = sign_extend(word, 6);
    uint16_t *d = &m.r[word >> 9 & 7];
    num D = *d, S = m.r[word >> 6 & 7];
    if ((op == LD || op == ST) && !is_free(DATA)) return;
    m.cpu.phase = BETWEEN;
    m.cpu.address = S + k;
    switch (op) {
    case SET: *d = n; break;
    case EXT: *d = D << 8 | (n & 255); break;
    case ADDI: *d = S + k; break;
    case ADD: *d = D + S; break;
    case AND: *d = D & S; break;
    case MIX: *d = (S - D); break;
    case ROT: *d = S << (k & 15) | S >> (16 - (k & 15)); break;
    case MUL: *d = (D * S), m.cpu.rest = multiplier(D, S) - 1; break;
    case LD:
        if (hits(false)) finish_load(m.ram[m.cpu.address % WORDS]);
        else ask_to_read(DATA, m.cpu.address), m.cpu.phase = LOADING;
        break;
    case ST: hits(true), ask_to_write(DATA, m.cpu.address, D); break;
    case BNZ: branch(D != 0, n); break;
    case BMI: branch(D >> 15, n); break;
    case JUMP: jump(window(m.cpu.here) << 14 | word % WORDS); break;
    case IN: *d = (k & 15) == CLOCK ? m.cycle : m.ports[k & 15]; break;
    case OUT: write_port(k & 15, D); break;
    case RTI: jump(m.cpu.saved), m.cpu.handling = false; break;
    }
}

static void begin(void) {
    num due = m.ports[PENDING] & m.ports[MASK], next = m.fetcher.queue[0] >> 12;
    if (due && !m.cpu.handling && (next == JUMP || sampler(due, m.cpu.word >> 12, next, m.cycle))) {
        m.cpu.saved = m.cpu.pc, m.cpu.handling = true, m.cpu.rest = 5 - 1;
        jump(m.ports[VECTOR]);
        return;
    }
    m.cpu.word = m.fetcher.queue[0];
    memmove(m.fetcher.queue, m.fetcher.queue + 1, --m.fetcher.size * sizeof *m.fetcher.queue);
    m.cpu.here = m.cpu.pc++;
    m.cpu.phase = BEGUN;
    execute(m.cpu.word);
}

static void processor_turn(void) {
    num finished = collect(DATA);
    if (m.cpu.rest) m.cpu.rest--;
    else if (m.cpu.phase == BEGUN) execute(m.cpu.word);
    else if (m.cpu.phase == LOADING && finished) finish_load(m.channels[DATA].word);
    else if (m.cpu.phase == BETWEEN && m.fetcher.size) begin();
}

static void finish_transfer(Channel *channel) {
    if (channel->write) m.ram[channel->address % WORDS] = channel->word;
    else channel->word = m.ram[channel->address % WORDS];
    channel->state = FINISHED;
}

static void fast_bus_turn(void) {
    for (const char *digit = "514230"; *digit; digit++) {
        Channel *channel = &m.channels[*digit - '0'];
        if (channel->state != WAITING || window(channel->address) != FAST) continue;
        finish_transfer(channel);
        return;
    }
}

static void slow_bus_turn(void) {
    if (!m.slow.cycles_left) {
        num contending = 0, waits[CHANNELS];
        for (num c = CHANNELS; c--;) {
            contending |= (m.channels[c].state == WAITING && window(m.channels[c].address) != FAST) << c;
            waits[c] = m.cycle - m.channels[c].since;
        }
        if (!contending) return;
        m.slow.owner = contending & (contending - 1) ? arbiter(contending, waits) : __builtin_ctz(contending);
        Channel *channel = &m.channels[m.slow.owner];
        channel->state = MOVING;
        m.slow.cycles_left = memory(channel->address % WORDS, channel->write, m.cycle);
    }
    if (!--m.slow.cycles_left) finish_transfer(&m.channels[m.slow.owner]);
}

static void run_steps(uint32_t count) {
    for (; count--; m.cycle++) {
        timer_turn();
        sound_turn();
        video_turn();
        raster_turn();
        blitter_turn();
        fetcher_turn();
        processor_turn();
        fast_bus_turn();
        slow_bus_turn();
    }
}

static void reset_machine(void) {
    memset(&m, 0, sizeof m);
    memset(&u, 0, sizeof u);
}

static void fill_with_noise(uint32_t x) {
    for (int i = 0; i != WORDS; i++) m.ram[i] = (x = x * 1664525 + 1013904223) >> 16;
}

static uint32_t memory_sum(void) {
    uint32_t sum = 0;
    for (int i = 0; i != WORDS; i++) sum = sum * 31 + m.ram[i];
    return sum;
}

static void set_field(const char *name, const char *text) {
    uint32_t value = parse_number(text);
    if (!strcmp(name, "pc")) jump(value);
    else if (!strcmp(name, "noise")) fill_with_noise(value);
    else if (name[0] == 'r') m.r[parse_number(name + 1)] = value;
    else write_port(parse_number(name + 4), value);
}

static void print_words(const uint16_t *words, size_t count) {
    for (size_t i = 0; i < count; i++) print_bytes((uint8_t[]){words[i] >> 8, words[i]}, 2);
}

static void print_field(const char *name) {
    if (!strcmp(name, "serial")) print_words(serial, m.sent);
    else if (!strcmp(name, "registers")) print_words(m.r, 8);
    else if (!strcmp(name, "ports")) print_words(m.ports, LEVEL);
    else if (!strcmp(name, "screen")) print_words(m.screen, 96);
    else print_number(memory_sum());
}

/* Cases store whole words, high byte first. */
static void store_byte(uint32_t address, uint8_t value) { m.ram[address / 2] = m.ram[address / 2] << 8 | value; }

/* No case reads bytes. */
static uint8_t load_byte(uint32_t address) { abort(); }
