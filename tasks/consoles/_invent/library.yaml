# Every mechanism that a machine is made of. A mechanism has rules, and a seed picks one option for each rule.
#
# An option is an expression that means the same in C and in Python. The option of rule `set` in mechanism
# `cache` stands for $cache_set in template/, which shows the variables that it may use.
# at("0123", i) is the string's digit number i, ones(x) counts bits, and pick(c, a, b) is c ? a : b.

# The specification states these.
documented:
  processor:
    queue: [2, 3, 4]
    mix: [D ^ S, D - S, S - D, (D ^ S) + k]
    product: [D * S, (D * S) >> 8, D * S + ((D * S) >> 16)]
    entry: [4, 5, 6]
  bus:
    order: ['"435120"', '"453210"', '"351420"', '"514230"']
  beam:
    cycles: [56, 64, 72]
    lines: [13, 14, 15]
  timer:
    rate: [1, 2, 3]
  video:
    start: [4, 9, 14]
    word: [word ^ tint, word + tint, word - tint]
  blitter:
    word: [source ^ target ^ pattern, (source & pattern) | (target & ~pattern), (source ^ pattern) + target]
    rest: [1, 2, 3]

# Every hidden unit also has these rules. Its governor counts the unit's `event` in mode 0, and `back` in mode 1. At
# other times the count falls by `leak`. At `limit` the mode changes. In mode 1, one of the rules that the unit's
# `switch` names follows a second option.
governor:
  leak: [0, 1, ALL]
  limit: [6, 9, 13]
  back: [event, event == 0, 1]

# The specification says only what these see and decide. A unit comes after those through which it is seen.
hidden:
  multiplier:
    operand:
      - b
      - min(a, b)
      - pick(ones(a) < ones(b), a, b)
      - pick(a & 1, b, a)
    reuse:
      - pick((x >> 8) == (last >> 8), x & 255, x)
      - pick((x & 255) == (last & 255), x >> 8, x)
      - pick(ones(x ^ last) < ones(x), x ^ last, x)
      - min(x, max(x - last, last - x))
    work:
      - ones(x ^ (x << 1))
      - ones((x | (x >> 1)) & 0x5555)
      - ones((3 * x) ^ x)
      - ones(x & 0x5555) + 2 * ones(x & (x >> 1) & 0x5555)
    cycles: [1 + work, 2 + (work >> 1), 1 + ((3 * work) >> 2)]
    extra:
      - (a * b) >> 24 > 0
      - (a ^ b) >> 15
      - ((a * b) & 0xffff) < product
      - (((a * b) ^ product) >> 15) & 1
    event: [a < b, work > 4, a * b > 0xffff, (a | b) & 1]
    switch: [operand, reuse, work]

  mixer:
    shift: [4 * i, 12 - 4 * i, 4 * (i ^ 1)]
    blend:
      - 3 * s + d
      - 2 * s + d + left
      - s + last_s + 2 * d
      - 3 * max(s, d) + left
      - 3 * (15 - s) + d
      - 2 * (s + max(d, left))
    carry:
      - total & 3
      - (total & 3) * (i < 3)
      - ((total & 3) + carry) >> 1
    skip: [s == 0, d > s + 9, (s == last_s) & (d > 7), s == left]
    event: [s > d, s >= last_s, s > 7, pixel < left]
    switch: [blend, carry]

  decoder:
    delta:
      - pick(code & 8, -1, 1) * (((2 * (code & 7) + 1) * size) >> 2)
      - (((code ^ 8) - 8) * size) >> 1
      - pick(code & 8, -1, 1) * ((at("01234679", code & 7) * size) >> 2)
    predict:
      - level - (level >> 3)
      - level + ((level - before) >> 1) - (level >> 2)
      - (3 * level + before) >> 2
      - level - (before >> 2)
    clip:
      - max(-2048, min(2047, total))
      - ((total + 2048) & 4095) - 2048
      - pick(total > 1023, 1023 + ((total - 1023) >> 2), max(total, -2048))
    # The change of step, plus 2, by the size of the code.
    adapt: ['at("00112346", code & 7)', 'at("01112235", code & 7)', 'at("11111357", code & 7)']
    surprise:
      - 2 * (code == last_code)
      - -((code ^ last_code) >> 3)
      - (level < 0) != (before < 0)
      - pick(code + last_code == 0, -3, 0)
    event: [(code & 7) < 4, (code ^ last_code) < 8, level > before, level < 0]
    switch: [predict, adapt, surprise]

  sampler:
    delay:
      - 2 + 3 * (due & 1)
      - 6 - ones(due) - ones(due & 9)
      - 2 + (-since & 3)
    shadow:
      - (last == LD) | (next == ST)
      - (last == SET) | (last == AND) | (next == EXT)
      - (next == IN) | (next == MIX) | (last == ADDI)
      - (last == next) | (last == OUT) | (last == ROT)
    patience: [5, 7, 9]
    backoff:
      - pick(gap < 48, backoff + 1, 0)
      - pick(gap < 64, backoff + 2, backoff >> 1)
      - pick(due == last_due, backoff + 1, backoff - 2)
      - pick(refusals & 1, backoff + 1, backoff - 1)
    event: [gap < 56, refusals > 4, due == 1, cycle & 1]
    switch: [delay, shadow, backoff]

  predictor:
    slot:
      - pc ^ ((history & 3) << 2)
      - (pc >> 1) ^ (history & 7)
      - pc + 3 * (history & 3)
      - (pc ^ (pc >> 3)) * 2 + (history & 1)
    history:
      - taken
      - guess != taken
      - taken ^ backward
      - taken ^ (pc & 1)
    # For each state: its guess, the next state if the branch is not taken, and the next if it is.
    automaton:
      - '"001 002 003 114 125 135"'
      - '"001 003 103 123"'
      - '"001 153 004 123 053 104"'
      - '"002 003 114 124 134"'
    learn: [1, (backward == 0) | (guess != taken), slot != last_slot]
    event: [guess != taken, guess == taken, taken, guess]
    switch: [slot, history, learn]

  memory:
    bank:
      - address >> 4
      - (address >> 3) ^ (address >> 6)
      - (address >> 4) + (address >> 8)
      - (address >> 5) ^ (address >> 7) ^ (address >> 9)
    row: [7, 8, 9]
    timeout: [16, 28, 44]
    refresh: [78, 100, 125]
    turn:
      - last_write > write
      - (last_write != write) & (bank == last_bank)
      - write & (bank != last_bank)
      - pick(last_write, bank == last_bank, 0) * 2
    # Whether the row stays open.
    keep: [1, write == 0, same | (open == 0), same | (bank != last_bank)]
    event: [same, same == 0, bank == last_bank, open == 0]
    switch: [timeout, turn, keep]

  cache:
    line: [1, 2]
    ways: [3, 4]
    set:
      - line ^ (line >> 2)
      - line + (line >> 3)
      - (line >> 1) ^ (line >> 4)
      - line ^ (line >> 2) ^ (line >> 4)
    # The new age of a line that is loaded from, stored to or brought in.
    hit: [0, "max(age - 1, 0)", age >> 1]
    store: [3, 0, age]
    insert: [2, 3, "pick(line == evicted, 0, 2)", "pick(last_hit, 1, 2)"]
    hand: [0, way + 1, hand + 1]
    event: [hit, hit == 0, hit == last_hit]
    switch: [hit, insert]

  ahead:
    entry: [pc, pc >> 1, address >> 8, pc ^ (pc >> 2)]
    trust:
      - pick(same, trust + 1, 0)
      - pick(same, trust + 1, trust - 2)
      - pick(same, trust + 2, trust >> 1)
      - pick(same, trust + 1, trust - (step != 0))
    retrain: [step != 0, step == last_step, step * step < 400]
    distance:
      - 1
      - 2
      - 1 + (trust > 3)
      - pick(stride * stride < 40, 3, 1)
    allow:
      - (target >> 6) == (address >> 6)
      - (stride > -6) & (stride < 12)
      - (target >> 3) != (last_target >> 3)
    event: [same, same == 0, step > 0]
    switch: [distance, allow]

  arbiter:
    base: ['at("204635", channel)', 'at("153042", channel)', 'at("340561", channel)', 'at("062413", channel)']
    age:
      - waited >> 1
      - waited >> 2
      - 6 * (waited > 7)
      - min(waited, 6)
    charge: [1, 2, 1 + (contenders > 2)]
    repay:
      - debt - waiting
      - debt >> 1
      - pick(waiting, debt, debt - 1)
    tie: [channel, 5 - channel, (last + 6 - channel) % 6]
    event: [contenders > 2, winner != last, winner < 2]
    switch: [base, age]
