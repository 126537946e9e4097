/* A build of the reference that can follow any option of any rule, so that no rival needs compiling.
 *
 *   rivals OPTIONS                     the emulator with those options: a letter for each rule, from `a`
 *   rivals OPTIONS COUNTS EVIDENCE     prints a rival that fewer than EVIDENCE traces contradict, if there is one
 *
 * A rival may take any of the first COUNTS[i] - `a` options of rule i, or keeps the true one if that is 0. Each trace
 * is a line with a case and a line with its `serial`. Traces that differ only elsewhere are not counted as evidence. */
#include <stdbool.h>

static int choice(int rule);

#define main emulate
#include "machine.c"
#undef main

enum { MOST_RULES = 256, MOST_TRACES = 1024 };

typedef struct { __typeof__(m) start; num cycles, sent; uint16_t *serial; } Trace;

static const char *truth, *counts;
/* A rule is opened when it is first read, so one run rules out every rival that differs only in unread rules. */
static int opened[MOST_RULES], depth, options[MOST_RULES];
static bool settled[MOST_RULES];

static int choice(int rule) {
    if (!settled[rule]) {
        settled[rule] = true, options[rule] = truth[rule] - 'a';
        if (counts && counts[rule] != 'a') opened[depth++] = rule;
    }
    return options[rule];
}

static bool next_rival(void) {
    for (; depth; settled[opened[--depth]] = false) {
        int rule = opened[depth - 1];
        options[rule] = (options[rule] + 1) % (counts[rule] - 'a');
        if (options[rule] != truth[rule] - 'a') return true;
    }
    return false;
}

static Trace *read_trace(void) {
    static char line[1 << 20];
    if (!fgets(line, sizeof line, stdin)) return NULL;
    Trace *trace = calloc(1, sizeof *trace);
    reset_machine();
    for (char *word = strtok(line, " \n"), *value; word; word = strtok(NULL, " \n")) {
        if (!(value = strchr(word, '='))) continue;
        *value++ = 0;
        if (strcmp(word, "run")) carry_out(word, value);
        else trace->cycles += parse_number(value);
    }
    trace->start = m;
    trace->sent = strlen(fgets(line, sizeof line, stdin)) / 4;
    trace->serial = calloc(trace->sent, sizeof *trace->serial);
    for (num i = 0; i < trace->sent; i++) trace->serial[i] = parse_byte(line + 4 * i) << 8 | parse_byte(line + 4 * i + 2);
    return trace;
}

static bool contradicts(const Trace *trace) {
    m = trace->start;
    memset(&u, 0, sizeof u);
    for (num checked = 0; m.cycle < trace->cycles && checked < trace->sent;) {
        run_steps(1);
        for (; checked < m.sent; checked++)
            if (checked == trace->sent || serial[checked] != trace->serial[checked]) return true;
    }
    return m.sent != trace->sent;
}

/* A trace that contradicts one rival moves to the front, since the next is much like it. */
static bool ruled_out(Trace **traces, int evidence) {
    for (int i = 0; traces[i]; i++) {
        Trace *trace = traces[i];
        if (!contradicts(trace)) continue;
        memmove(traces + 1, traces, i * sizeof *traces);
        traces[0] = trace;
        if (!--evidence) return true;
    }
    return false;
}

int main(int count, char **arguments) {
    truth = arguments[1];
    if (count == 2) return emulate();
    static Trace *traces[MOST_TRACES + 1];
    for (int i = 0; i < MOST_TRACES && (traces[i] = read_trace());) i++;
    counts = arguments[2];
    if (ruled_out(traces, 1)) return fprintf(stderr, "the true machine does not fit the traces\n");
    int rule = 0, rules = strlen(truth);
    while (rule < rules && (settled[rule] || counts[rule] == 'a')) rule++;
    if (rule < rules) { /* No trace reads this rule, so any other option fits. */
        options[rule] = (choice(rule) + 1) % (counts[rule] - 'a');
    } else {
        do if (!next_rival()) return 0;
        while (ruled_out(traces, atoi(arguments[3])));
    }
    for (rule = 0; rule < rules; rule++) putchar('a' + choice(rule));
    return 0;
}
