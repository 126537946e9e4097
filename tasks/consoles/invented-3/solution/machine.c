/* The Badazo's reference, written by `harness new --invent` from its template.
 * This file is all that SPEC.md describes. Each device is a state machine that takes a turn in every cycle. */
#include <protocol.h>

#include "units.h"

enum { MULTIPLIER, INTERLOCK, PREDICTOR, CACHE, MEMORY, ARBITER, AHEAD, MIXER, DECODER, SAMPLER };
enum { MASK, PENDING, VECTOR, TIMER, SOURCE, TARGET, PATTERN, COUNT };
enum { VIDEO = 8, TINT, RASTER, SOUND, PERIOD, LENGTH, BEAM, CLOCK };
enum { FETCHER, DATA, BLITTER, COPROCESSOR, DISPLAY, VOICE, CHANNELS };
enum { FREE, WAITING, MOVING, FINISHED };
enum { BETWEEN, BEGUN, LOADING };
enum { MOST_CYCLES = 1 << 16 };

typedef struct { size_t size; uint16_t words[MOST_CYCLES]; } Log;

static struct {
    uint16_t ram[0x1000], r[8], ports[16], screen[96];
    num units, cycle, timer, owner, cycles_left;
    struct { num state, address, word, write, since; } channels[CHANNELS];
    struct { num queue[4], size, address, stale; } fetcher;
    struct { num pc, here, word, phase, rest, handling, saved, address, recent[4], named; } cpu;
    struct { num phase, rest, source; } blitter;
    struct { num restart, running, address, words[2], size; } raster;
    struct { num left, row, place; } video;
    struct { num word, codes; } sound;
} m;
static uint8_t bus_log[MOST_CYCLES];
static Log sound_log, blit_log, ahead_log;

static num on(int unit) { return m.units >> unit & 1; }
static num beam_x(void) { return m.cycle % 72; }
static num beam_y(void) { return m.cycle / 72 % 13; }
static num sign_extend(num value, int bits) { return (value & ((1 << bits) - 1)) - (value << 1 & 1 << bits); }
static num record(Log *log, num word) { return log->words[log->size++] = word; }
static num is_free(int channel) { return m.channels[channel].state == FREE; }

static void request(int channel, num address, num write, num word) {
    m.channels[channel] = (__typeof__(m.channels[0])){WAITING, address & 0xfff, word, write, m.cycle};
}

/* Whether the channel's transfer has finished since the last call. */
static num collect(int channel) {
    if (m.channels[channel].state != FINISHED) return 0;
    m.channels[channel].state = FREE;
    return 1;
}

static void write_port(num port, num value) {
    m.ports[port] = port == PENDING ? m.ports[PENDING] & ~value : value;
    if (port == TIMER) m.timer = 0;
}

static num read_port(num port) {
    return port == BEAM ? beam_y() << 8 | beam_x() : port == CLOCK ? m.cycle : m.ports[port];
}

static void timer_turn(void) {
    if (!m.ports[TIMER] || m.cycle % 2) return;
    if (++m.timer >= m.ports[TIMER]) m.timer = 0, m.ports[PENDING] |= 1;
}

static void sound_turn(void) {
    if (collect(VOICE)) m.sound.word = m.channels[VOICE].word, m.sound.codes = 4;
    if (m.sound.codes && m.ports[PERIOD] && m.cycle % m.ports[PERIOD] == 0) {
        num code = m.sound.word >> 4 * --m.sound.codes & 15;
        record(&sound_log, on(DECODER) ? decoder(code) : (code * code * 0x100));
    }
    if (m.sound.codes || !is_free(VOICE) || !m.ports[LENGTH]) return;
    request(VOICE, m.ports[SOUND]++, 0, 0);
    if (!--m.ports[LENGTH]) m.ports[PENDING] |= 4;
}

static void video_turn(void) {
    num word = m.channels[DISPLAY].word, tint = m.ports[TINT];
    if (collect(DISPLAY)) m.screen[m.video.place] = (word ^ tint);
    if (beam_x() == 14) m.video.row = beam_y(), m.video.left = beam_y() < 12 && m.ports[VIDEO] ? 8 : 0;
    if (beam_x() == 0 && beam_y() == 12) m.ports[PENDING] |= 8;
    if (!m.video.left || !is_free(DISPLAY)) return;
    m.video.place = 8 * m.video.row + 8 - m.video.left--;
    request(DISPLAY, m.ports[VIDEO] + m.video.place, 0, 0);
}

static void raster_turn(void) {
    if (collect(COPROCESSOR)) m.raster.words[m.raster.size++] = m.channels[COPROCESSOR].word;
    if (beam_x() == 0 && beam_y() == 0) m.raster.restart = 1;
    if (!is_free(COPROCESSOR)) return;
    if (m.raster.restart) m.raster.running = m.raster.address = m.ports[RASTER], m.raster.size = 0;
    m.raster.restart = 0;
    if (m.raster.size == 2 && (beam_y() << 7 | beam_x()) >= m.raster.words[0] >> 4) {
        write_port(m.raster.words[0] & 15, m.raster.words[1]);
        m.raster.size = 0;
    }
    if (m.raster.running && m.raster.size < 2) request(COPROCESSOR, m.raster.address++, 0, 0);
}

static void blitter_turn(void) {
    if (m.blitter.rest && m.blitter.rest--) return;
    if (m.blitter.phase ? !collect(BLITTER) : !m.ports[COUNT]) return;
    num source = m.blitter.source, target = m.channels[BLITTER].word, pattern = m.ports[PATTERN];
    switch (m.blitter.phase++) {
    case 0: request(BLITTER, m.ports[SOURCE], 0, 0); break;
    case 1: m.blitter.source = m.channels[BLITTER].word, request(BLITTER, m.ports[TARGET], 0, 0); break;
    case 2:
        request(BLITTER, m.ports[TARGET], 1, record(&blit_log, on(MIXER) ? mixer(source, target) : ((source & pattern) | (target & ~pattern))));
        break;
    default:
        m.ports[SOURCE] += 1;
        m.ports[TARGET] += 1;
        if (m.ports[COUNT] && !--m.ports[COUNT]) m.ports[PENDING] |= 2;
        m.blitter.phase = 0, m.blitter.rest = 2;
    }
}

static void fetcher_turn(void) {
    if (collect(FETCHER) && !m.fetcher.stale) m.fetcher.queue[m.fetcher.size++] = m.channels[FETCHER].word;
    if (!is_free(FETCHER) || m.fetcher.size == 4) return;
    request(FETCHER, m.fetcher.address++, 0, 0);
    m.fetcher.stale = 0;
}

static void jump(num address) {
    m.fetcher.address = m.cpu.pc = address & 0xfff;
    m.fetcher.size = 0;
    m.fetcher.stale = 1;
}

static void branch(num taken, num offset) {
    num guess = on(PREDICTOR) && predictor(m.cpu.here, offset < 0, taken);
    if (guess != taken) m.cpu.rest = 4;
    if (taken) jump(m.cpu.pc + offset);
}

static void finish_load(num word) {
    m.r[m.cpu.word >> 9 & 7] = word;
    m.cpu.phase = BETWEEN;
    num target = on(AHEAD) ? ahead(m.cpu.here, m.cpu.address) : -1;
    if (target < 0) return;
    request(DATA, record(&ahead_log, target), 0, 0);
    m.cpu.recent[m.cpu.named++ % 4] = target;
}

static void load(void) {
    num hit = on(CACHE) && cache(m.cpu.address, 0);
    for (num i = 0; i < min(m.cpu.named, 4); i++) hit |= m.cpu.recent[i] == m.cpu.address;
    if (hit) finish_load(m.ram[m.cpu.address]);
    else request(DATA, m.cpu.address, 0, 0), m.cpu.phase = LOADING;
}

static void execute(num word) {
    num op = word >> 12, n = sign_extend(word, 9), k = sign_extend(word, 6);
    uint16_t *d = &m.r[word >> 9 & 7];
    num D = *d, S = m.r[word >> 6 & 7];
    if ((op == LD || op == ST) && !is_free(DATA)) return;
    m.cpu.phase = BETWEEN;
    m.cpu.address = (S + k) & 0xfff;
    switch (op) {
    case SET: *d = n; break;
    case EXT: *d = D << 8 | (n & 255); break;
    case ADDI: *d = S + k; break;
    case ADD: *d = D + S; break;
    case AND: *d = D & S; break;
    case MIX: *d = (D ^ S); break;
    case ROT: *d = S << (k & 15) | S >> (16 - (k & 15)); break;
    case MUL:
        *d = (D * S);
        m.cpu.rest = (on(MULTIPLIER) ? multiplier(D, S) : 4) - 1;
        break;
    case LD: load(); break;
    case ST:
        if (on(CACHE)) cache(m.cpu.address, 1);
        request(DATA, m.cpu.address, 1, D);
        break;
    case BNZ: branch(D != 0, n); break;
    case BMI: branch(D >> 15, n); break;
    case JUMP: jump(word); break;
    case IN: *d = read_port(k & 15); break;
    case OUT: write_port(k & 15, D); break;
    case RTI: jump(m.cpu.saved), m.cpu.handling = 0; break;
    }
}

static void begin(void) {
    num due = m.cpu.handling ? 0 : m.ports[PENDING] & m.ports[MASK];
    if (due && (!on(SAMPLER) || sampler(due, m.cpu.word >> 12, m.fetcher.queue[0] >> 12, m.cycle))) {
        m.cpu.saved = m.cpu.pc, m.cpu.handling = 1, m.cpu.rest = 6 - 1;
        jump(m.ports[VECTOR]);
        return;
    }
    m.cpu.word = m.fetcher.queue[0];
    memmove(m.fetcher.queue, m.fetcher.queue + 1, --m.fetcher.size * sizeof(num));
    m.cpu.here = m.cpu.pc, m.cpu.pc = (m.cpu.pc + 1) & 0xfff;
    m.cpu.phase = BEGUN;
    bus_log[m.cycle] += 8;
    num stall = on(INTERLOCK) ? interlock(m.cpu.word) : 0;
    if (stall) m.cpu.rest = stall - 1;
    else execute(m.cpu.word);
}

static void processor_turn(void) {
    num finished = collect(DATA);
    if (m.cpu.rest) m.cpu.rest--;
    else if (m.cpu.phase == BEGUN) execute(m.cpu.word);
    else if (m.cpu.phase == LOADING && finished) finish_load(m.channels[DATA].word);
    else if (m.cpu.phase == BETWEEN && m.fetcher.size) begin();
}

static void bus_turn(void) {
    if (m.cycles_left) {
        bus_log[m.cycle] += 7;
    } else {
        num waits[CHANNELS], best = -1;
        for (num c = 0; c < CHANNELS; c++) {
            waits[c] = m.channels[c].state == WAITING ? m.cycle - m.channels[c].since : -1;
            if (waits[c] >= 0 && (best < 0 || at("012354", c) > at("012354", best))) best = c;
        }
        if (best < 0) return;
        m.owner = on(ARBITER) ? arbiter(waits, m.cycle) : best;
        m.channels[m.owner].state = MOVING;
        m.cycles_left = on(MEMORY) ? memory(m.channels[m.owner].address, m.channels[m.owner].write, m.cycle) : 1;
        bus_log[m.cycle] += 1 + m.owner;
    }
    if (--m.cycles_left) return;
    __auto_type channel = &m.channels[m.owner];
    if (channel->write) m.ram[channel->address] = channel->word;
    else channel->word = m.ram[channel->address];
    channel->state = FINISHED;
}

static void run_steps(uint32_t count) {
    for (; count-- && m.cycle < MOST_CYCLES; m.cycle++) {
        bus_log[m.cycle] = 0;
        timer_turn();
        sound_turn();
        video_turn();
        raster_turn();
        blitter_turn();
        fetcher_turn();
        processor_turn();
        bus_turn();
    }
}

static void reset_machine(void) {
    memset(&m, 0, sizeof m);
    memset(&u, 0, sizeof u);
    sound_log.size = blit_log.size = ahead_log.size = 0;
}

static void fill_with_noise(uint32_t x) {
    for (int i = 0; i < 0x1000; i++) m.ram[i] = (x = x * 1664525 + 1013904223) >> 16;
}

static uint32_t memory_sum(void) {
    uint32_t sum = 0;
    for (int i = 0; i < 0x1000; i++) sum = sum * 31 + m.ram[i];
    return sum;
}

static void set_field(const char *name, const char *text) {
    uint32_t value = parse_number(text);
    if (!strcmp(name, "units")) m.units = value;
    else if (!strcmp(name, "pc")) jump(value);
    else if (!strcmp(name, "noise")) fill_with_noise(value);
    else if (name[0] == 'r') m.r[parse_number(name + 1)] = value;
    else write_port(parse_number(name + 4), value);
}

static void print_words(const uint16_t *words, size_t count) {
    for (size_t i = 0; i < count; i++) print_bytes((uint8_t[]){words[i] >> 8, words[i]}, 2);
}

static void print_field(const char *name) {
    const Log *log = name[0] == 's' ? &sound_log : name[0] == 'b' ? &blit_log : &ahead_log;
    if (!strcmp(name, "bus")) print_picture(bus_log, m.cycle);
    else if (!strcmp(name, "pc")) print_number(m.cpu.pc);
    else if (!strcmp(name, "registers")) print_words(m.r, 8);
    else if (!strcmp(name, "ports")) print_words(m.ports, BEAM);
    else if (!strcmp(name, "screen")) print_words(m.screen, 96);
    else if (!strcmp(name, "sum")) print_number(memory_sum());
    else print_words(log->words, log->size);
}

static void store_byte(uint32_t address, uint8_t value) {
    uint16_t *word = &m.ram[address / 2];
    *word = address % 2 ? (*word & 0xff00) | value : (*word & 0xff) | value << 8;
}

static uint8_t load_byte(uint32_t address) { return m.ram[address / 2] >> (address % 2 ? 0 : 8); }
