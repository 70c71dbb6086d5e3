/* The back end for 32-bit cores, on unicorn, which counts instructions. targets/chips.py sets the macros. */
#include <stdlib.h>

#include <unicorn/unicorn.h>

#include "driver.h"

/* Room for translated code. The default is a gigabyte for each chip. */
#define TRANSLATION_BYTES (32u << 20)

/* Python looks these up, in this order, so that nothing is linked against a library inside a wheel. */
#define FUNCTION(name) __typeof__(name) *name
struct library {
    FUNCTION(uc_open);
    FUNCTION(uc_close);
    FUNCTION(uc_ctl);
    FUNCTION(uc_mem_map);
    FUNCTION(uc_mem_map_ptr);
    FUNCTION(uc_mem_write);
    FUNCTION(uc_reg_read);
    FUNCTION(uc_reg_write);
    FUNCTION(uc_hook_add);
    FUNCTION(uc_emu_start);
    FUNCTION(uc_emu_stop);
};

struct chip {
    const program_t *program;
    const struct library *library;
    uc_engine *engine;
    uint8_t *ram;
    job_t *job;
    int finished;
    enum fault fault;
    int32_t patience;
    /* Inside a call of NAME_step that is being measured. */
    cost_t *cost;
    uint32_t back, stack_before;
    /* The addresses of the latest IT block, whose instructions have been counted already. */
    uint32_t counted_from, counted_to;
};

static uint32_t read_register(chip_t *chip, int name)
{
    uint32_t value = 0;
    chip->library->uc_reg_read(chip->engine, name, &value);
    return value;
}

static void finish(chip_t *chip, enum fault fault)
{
    chip->finished = 1;
    chip->fault = fault;
    chip->library->uc_emu_stop(chip->engine);
}

static uint16_t halfword_at(const chip_t *chip, uint32_t address)
{
    const uint8_t *image = (const uint8_t *)(intptr_t)chip->program->image;
    uint32_t offset = address - FLASH_START;
    return offset + 1 < chip->program->image_bytes ? image[offset] | image[offset + 1] << 8 : 0;
}

/* Thumb's IT makes up to four instructions conditional. A core spends a cycle on each that it skips, but unicorn
 * reports none of those, so the whole block is counted at its IT. */
static void count_instruction(chip_t *chip, uint32_t address)
{
    if (chip->counted_from <= address && address < chip->counted_to) {
        return;
    }
    chip->cost->time++;
    chip->counted_from = chip->counted_to = address + 2;
    uint16_t opcode = halfword_at(chip, address);
    if (ARCHITECTURE == UC_ARCH_ARM && (opcode & 0xFF00) == 0xBF00) {
        /* The lowest set bit of the mask marks the block's length. Without one, this is a hint such as NOP. */
        for (unsigned mask = opcode & 0xF; mask; mask = mask << 1 & 0xF) {
            chip->cost->time++;
            chip->counted_to += halfword_at(chip, chip->counted_to) >= 0xE800 ? 4 : 2;
        }
    }
}

static void measure(chip_t *chip, uint64_t address)
{
    if (address == chip->back) {
        chip->cost = NULL;
        return;
    }
    int32_t depth = chip->stack_before - read_register(chip, STACK_POINTER);
    count_instruction(chip, address);
    if (depth > chip->cost->stack) {
        chip->cost->stack = depth;
    }
}

/* The chip runs a whole job without stopping: starting the emulator costs more than a call. */
static void before_instruction(uc_engine *engine, uint64_t address, uint32_t size, void *context)
{
    chip_t *chip = context;
    const program_t *program = chip->program;
    if (chip->finished) {
        return;
    }
    if (--chip->patience < 0) {
        finish(chip, FAULT_HANG);
    } else if (chip->cost) {
        measure(chip, address);
    } else if (address == program->step && (chip->cost = job_cost(chip->job))) {
        /* The call counts too. In Thumb code, the lowest bit of a return address is set. */
        *chip->cost = (cost_t){1, 0};
        chip->counted_to = 0;
        count_instruction(chip, address);
        chip->back = read_register(chip, RETURN_ADDRESS) & ~1u;
        chip->stack_before = read_register(chip, STACK_POINTER);
    } else if (address == program->wait) {
        chip->patience = PATIENCE;
        if (!job_exchange(chip->job, chip->ram + (program->mailbox - RAM_START))) {
            finish(chip, FAULT_NONE);
        }
    }
}

chip_t *chip_open(const program_t *program)
{
    const struct library *uc = (const struct library *)(intptr_t)program->library;
    chip_t *chip = calloc(1, sizeof *chip);
    if (!chip || uc->uc_open(ARCHITECTURE, MODE, &chip->engine)) {
        free(chip);
        return NULL;
    }
    chip->program = program;
    chip->library = uc;
    chip->ram = calloc(1, RAM_BYTES);
    uc_hook hook;
    if (!chip->ram || uc->uc_ctl_set_cpu_model(chip->engine, MODEL)
        || uc->uc_ctl_set_tcg_buffer_size(chip->engine, TRANSLATION_BYTES)
        || uc->uc_mem_map(chip->engine, FLASH_START, FLASH_BYTES, UC_PROT_READ | UC_PROT_EXEC)
        || uc->uc_mem_write(chip->engine, FLASH_START, (void *)(intptr_t)program->image, program->image_bytes)
        || uc->uc_mem_map_ptr(chip->engine, RAM_START, RAM_BYTES, UC_PROT_READ | UC_PROT_WRITE, chip->ram)
        || uc->uc_hook_add(chip->engine, &hook, UC_HOOK_CODE, before_instruction, chip, 1, 0)) {
        chip_close(chip);
        return NULL;
    }
    return chip;
}

enum fault chip_run(chip_t *chip, job_t *job)
{
    uint32_t top = RAM_START + RAM_BYTES;
    chip->job = job;
    chip->finished = 0;
    chip->patience = PATIENCE;
    chip->library->uc_reg_write(chip->engine, STACK_POINTER, &top);
    uc_err error = chip->library->uc_emu_start(chip->engine, chip->program->entry, 0, 0, 0);
    if (read_register(chip, STACK_POINTER) < chip->program->static_end) {
        return FAULT_STACK;
    }
    return error || !chip->finished ? FAULT_CRASH : chip->fault;
}

void chip_close(chip_t *chip)
{
    chip->library->uc_close(chip->engine);
    free(chip->ram);
    free(chip);
}
