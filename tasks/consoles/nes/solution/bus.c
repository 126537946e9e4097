/* The CPU's cycles in full: devices, DMA and the interrupt lines. cpu.c comes here only when it must. */
#include "nes.h"

struct Bus bus;

void bus_power_on(void) {
    bus = (struct Bus){.irq_masked = true};
    for (int page = 0; page < 4; page++) bus.pages[page] = bus.ram;
}

INLINE void begin_cycle(void) {
    if (RARELY(bus.cycle >= sequencer.due)) apu_run(bus.cycle);
    if (RARELY(bus.cycle >= dmc.due)) dmc_run(bus.cycle);
}

INLINE void end_cycle(void) {
    bus.cycle++;
    if (RARELY(3 * bus.cycle >= video.due)) {
        ppu_run(3 * bus.cycle);
        ppu_plan();
    }
    bus.nmi_due = bus.nmi_seen;
    bus.nmi_seen |= video.nmi && !bus.nmi_line;
    bus.nmi_line = video.nmi;
    bus.irq_line = (sequencer.flag && !sequencer.inhibit) || dmc.irq || cartridge.irq;
    bus.irq_due = bus.irq_seen;
    bus.irq_seen = bus.irq_line && !bus.irq_masked;
}

INLINE void grant_budget(void) {
    bool busy = bus.nmi_seen | bus.nmi_due | bus.irq_seen | bus.irq_due | bus.oam_dma | dmc.wants_dma | video.frame_done;
    Time quiet_until = earlier(earlier(sequencer.due, dmc.due), (uint64_t)(video.due - 1) / 3);
    bus.budget = busy || quiet_until < bus.cycle ? 0 : quiet_until - bus.cycle;
    bus.horizon = bus.cycle + bus.budget;
}

INLINE uint8_t load(uint16_t address) {
    const uint8_t *page = bus.pages[address >> 11];
    if (page) bus.data = page[address & 0x7ff];
    else if (address < 0x4000) bus.data = ppu_read(address & 7);
    else if (address == 0x4015) return apu_read_status() | (bus.data & 0x20);
    else if (address == 0x4016 || address == 0x4017) bus.data = pads_read(address & 1) | (bus.data & 0xe0);
    return bus.data;
}

static void store(uint16_t address, uint8_t value) {
    bus.data = value;
    if (address < 0x2000) bus.ram[address & 0x7ff] = value;
    else if (address < 0x4000) ppu_write(address & 7, value);
    else if (address == 0x4014) bus.oam_dma = true, bus.oam_page = value;
    else if (address == 0x4016) pads_write(value);
    else if (address < 0x4018) apu_write(address & 0x1f, value);
    else if (address >= 0x6000) cartridge_write(address, value);
}

/* The chip's own registers answer to the top of the CPU's address and the bottom of the DMA's. */
static uint8_t load_for_dma(uint16_t address, uint16_t cpu_address) {
    uint16_t reg = (cpu_address & 0xffe0) | (address & 0x1f);
    if (reg == 0x4015) {
        uint8_t status = load(reg);
        load(address);
        return status;
    }
    uint8_t value = address >> 5 == 0x4000 >> 5 ? bus.data : load(address);
    return reg == 0x4016 || reg == 0x4017 ? load(reg) : value;
}

static void run_dma(uint16_t cpu_address) {
    Time first = bus.cycle, dmc_halt = NEVER;
    int oam_read = 0, oam_written = 0;
    uint8_t oam_byte = 0;
    for (; bus.oam_dma || dmc.wants_dma; end_cycle()) {
        if (dmc.wants_dma && dmc_halt == NEVER) dmc_halt = bus.cycle;
        begin_cycle();
        if (dmc.stopped_at == bus.cycle && dmc_halt >= bus.cycle) dmc.wants_dma = false, dmc_halt = NEVER;
        bool get = bus.cycle % 2 == 0;
        if (get && bus.cycle >= dmc_halt + 2) {
            dmc_take_byte(load_for_dma(dmc.address, cpu_address));
            dmc_halt = NEVER;
        } else if (get && bus.oam_dma && bus.cycle > first) {
            oam_byte = load_for_dma(bus.oam_page << 8 | oam_read++, cpu_address);
        } else if (oam_written < oam_read) {
            store(0x2004, oam_byte);
            bus.oam_dma = ++oam_written < 256;
        } else {
            load(cpu_address);
        }
    }
    bus.halted_until = bus.cycle;
}

uint8_t bus_read(uint16_t address, int budget, uint8_t data) {
    bus.cycle = bus.horizon - budget;
    bus.data = data;
    if (RARELY(bus.oam_dma | dmc.wants_dma)) run_dma(address);
    begin_cycle();
    uint8_t value = load(address);
    end_cycle();
    grant_budget();
    return value;
}

void bus_write(uint16_t address, int budget, uint8_t value) {
    bus.cycle = bus.horizon - budget;
    begin_cycle();
    if (dmc.stopped_at == bus.cycle) dmc.wants_dma = false;
    store(address, value);
    end_cycle();
    grant_budget();
}
