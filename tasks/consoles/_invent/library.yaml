# Every mechanism that a machine is made of. A mechanism has rules, and a seed picks one option for each rule.
#
# An option is an expression that means the same in C and in Python. The option of rule `set` in mechanism
# `cache` stands for $cache_set in template/, which shows the variables that it may use.
# at("0123", i) is the string's hexadecimal digit number i, ones(x) counts bits, and pick(c, a, b) is c ? a : b.

# The specification states these.
documented:
  processor:
    queue: [2, 3, 4]
    mix: [D ^ S, D - S, S - D, (D ^ S) + k]
    product: [D * S, (D * S) >> 8, D * S + ((D * S) >> 16)]
    multiply: [3, 4, 5]
    wrong_guess: [3, 4, 5]
    entry: [4, 5, 6]
  bus:
    rank: ['"021453"', '"012354"', '"031524"', '"042135"']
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
    stride: [1, 2, 3]
    rest: [1, 2, 3]
  sound:
    sample: [code * 0x1111, (code ^ 8) << 12, code * code * 0x100]

# The specification says only what these see and decide. Their order is that of their bits in `units`.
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

  interlock:
    latency:
      - pick(op == LD, 3, pick(op == MUL, 2, op != SET))
      - pick(op == MUL, 4, pick((op == ROT) | (op == LD), 2, 1))
      - pick((op == ADD) | (op == ADDI), 2, pick(op == IN, 3, op != EXT))
      - pick((op == MIX) | (op == AND), 0, 2 + (op == LD))
    bypass:
      - max(busy - 1, 0)
      - pick(op == ST, 0, busy)
      - pick(op == last_op, 0, busy)
      - busy + (busy > 0) * ((op == BNZ) | (op == BMI))
    clash:
      - (d != s) & ((d & 1) == (s & 1))
      - (d != s) & ((d >> 1) == (s >> 1))
      - (s & 3) == (last_d & 3)
      - d % 3 == s % 3
    heat:
      - ones(word ^ last_word)
      - ones(word)
      - 1 + 3 * (reads_d + reads_s + writes)
      - 2 + 6 * (d != last_d)
    limit: [60, 80, 100]
    cooled: [0, heat >> 1, heat - 50]

  predictor:
    slot:
      - pc ^ ((history & 3) << 2)
      - (pc >> 1) ^ (history & 7)
      - pc + 3 * (history & 3)
      - (pc ^ (pc >> 3)) * 2 + (history & 1)
    history:
      - 2 * history + taken
      - 2 * history + (guess != taken)
      - pick(backward, history, 2 * history + taken)
      - 2 * history + (taken ^ (pc & 1))
    # For each state: its guess, the next state if the branch is not taken, and the next if it is.
    automaton:
      - '"001 002 003 114 125 135"'
      - '"001 003 103 123"'
      - '"001 153 004 123 053 104"'
      - '"002 003 114 124 134"'
    learn: [1, (backward == 0) | (guess != taken), slot != last_slot]
    trust: [0, 1, 2]
    capture: [1, guess != taken, taken == 0]

  cache:
    line: [1, 2]
    ways: [3, 4]
    set:
      - line ^ (line >> 2)
      - line + (line >> 3)
      - (line >> 1) ^ (line >> 4)
      - line ^ (line >> 2) ^ (line >> 4)
    # The new age of a line, by its old age.
    hit: ['"0000"', '"0012"', '"0011"']
    store: [3, 0, age]
    insert:
      - 2
      - pick(misses % 3 == 0, 1, 3)
      - pick(line == evicted, 0, 2)
      - pick(last_hit, 1, 2)
    hand: [0, way + 1, hand + 1]

  memory:
    bank:
      - address >> 4
      - (address >> 3) ^ (address >> 6)
      - (address >> 4) + (address >> 8)
      - (address >> 5) ^ (address >> 7) ^ (address >> 9)
    row: [7, 8, 9]
    timeout: [12, 20, 32]
    refresh: [78, 100, 125]
    turn:
      - last_write > write
      - (last_write != write) & (bank == last_bank)
      - write & (bank != last_bank)
      - pick(last_write, bank == last_bank, 0) * 2
    doubt:
      - pick(same, doubt - 1, doubt + 1)
      - pick(same, 0, doubt + 1)
      - pick(same, doubt - 1, doubt + 2)
      - pick(write, 3, doubt - same)

  arbiter:
    base: ['"204635"', '"153042"', '"340561"', '"062413"']
    age:
      - waited
      - waited >> 1
      - 6 * (waited > 3)
      - min(2 * waited, 6)
    streak:
      - 0
      - pick(streak < 2, 4, 0)
      - -streak
    charge: [1, 2, 1 + (contenders > 2)]
    repay:
      - debt - waiting
      - debt >> (grants % 8 == 0)
      - debt - ((cycle >> 2) - (last_cycle >> 2))
      - pick(waiting, debt, debt - 1)
    tie: [channel, 5 - channel, (last + 6 - channel) % 6]

  ahead:
    entry: [pc, pc >> 1, address >> 8, pc ^ (pc >> 2)]
    trust:
      - pick(same, trust + 1, 0)
      - pick(same, trust + 1, trust - 2)
      - pick(same, trust + 2, trust >> 1)
      - pick(same, trust + 1, trust - (step != 0))
    retrain: [step != 0, step == last_step, step * step < 100]
    distance:
      - 1 + (trust > 3)
      - 1 + (trust >> 1)
      - pick(stride * stride < 10, 3, 1)
      - 1 + (wasted & 1)
    allow:
      - (target >> 6) == (address >> 6)
      - (wasted < 3) | (loads % 4 == 0)
      - (stride > -6) & (stride < 12)
      - (target >> 2) != (last_target >> 2)

  mixer:
    shift: [4 * i, 12 - 4 * i, 4 * (i ^ 1)]
    toggle:
      - s == 15
      - s == d
      - s > last_s + 7
      - (s & 3) + (last_s & 3) == 6
    outside:
      - 3 * s + d
      - 2 * s + d + left
      - s + last_s + 2 * d
    inside:
      - 3 * max(s, d) + left
      - 4 * (s ^ d) + (left & 3)
      - 3 * (15 - s) + d
      - max(5 * s - 2 * d, 0)
    carry:
      - total & 3
      - (total & 3) * (i < 3)
      - ((total & 3) + carry) >> 1
    skip: [s == 0, d > s + 9, (s == last_s) & (d > 7)]

  decoder:
    delta:
      - pick(code & 8, -1, 1) * (((2 * (code & 7) + 1) * size) >> 2)
      - (((code ^ 8) - 8) * size) >> 1
      - pick(code & 8, -1, 1) * ((at("012358bf", code & 7) * size) >> 2)
    predict:
      - level - (level >> 3)
      - level + ((level - before) >> 1) - (level >> 2)
      - (3 * level + before) >> 2
      - level - (before >> 2)
    limit:
      - max(-2048, min(2047, total))
      - ((total + 2048) & 4095) - 2048
      - pick(total > 1023, 1023 + ((total - 1023) >> 2), max(total, -2048))
    # The change of step, plus 2, by the size of the code.
    adapt: ['"11123468"', '"01224457"', '"11113579"']
    surprise:
      - 2 * (code == last_code)
      - -((code ^ last_code) >> 3)
      - (level < 0) != (before < 0)
      - pick(code + last_code == 0, -3, 0)

  sampler:
    delay:
      - 2 + 3 * (due & 1)
      - 6 - ones(due) - ones(due & 9)
      - 2 + (-since & 3)
    shadow:
      - (last == LD) | (next == ST)
      - (last == SET) | (last == MUL) | (next == EXT)
      - (next == BNZ) | (next == BMI) | (last == ADDI)
      - (last == next) | (last == OUT) | (last == ROT)
    patience: [5, 7, 9]
    backoff:
      - pick(gap < 48, backoff + 1, 0)
      - pick(gap < 64, backoff + 2, backoff >> 1)
      - pick(due == last_due, backoff + 1, backoff - 2)
      - pick(refusals & 1, backoff + 1, backoff - 1)
