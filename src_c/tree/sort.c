#include "tree/sort.h"

enum { FEW_ENTRIES = 24, WIDEST_DIGIT = 11 };

/* Each entry sinks through all the others, by minima and maxima. That is more work than stopping, but no guessing. */
static void sort_few(fm_ranked *entries, int64_t count) {
    for (int64_t i = 1; i < count; i++) {
        fm_ranked rising = entries[i];
        for (int64_t j = 0; j < i; j++) {
            fm_ranked other = entries[j];
            entries[j] = other < rising ? other : rising, rising = other < rising ? rising : other;
        }
        entries[i] = rising;
    }
}

static void sort_by_digit(const fm_ranked *from, int64_t count, uint32_t least, int shift, int bits, fm_ranked *to) {
    uint32_t starts[1 << WIDEST_DIGIT], mask = (UINT32_C(1) << bits) - 1, total = 0;
    memset(starts, 0, (mask + 1) * sizeof *starts);
    for (int64_t i = 0; i < count; i++) starts[(fm_key_of(from[i]) - least) >> shift & mask]++;
    for (uint32_t digit = 0; digit <= mask; digit++) total += starts[digit], starts[digit] = total - starts[digit];
    for (int64_t i = 0; i < count; i++) to[starts[(fm_key_of(from[i]) - least) >> shift & mask]++] = from[i];
}

static int count_bits(uint64_t number) { return 64 - __builtin_clzll(number); }

/* By radix, over the range that the keys have, with about as many values in a digit as there are entries. */
void fm_sort_ranked(fm_ranked *entries, int64_t count, fm_ranked *spare) {
    if (count <= FEW_ENTRIES) {
        sort_few(entries, count);
        return;
    }
    fm_ranked least = *entries, most = *entries, *from = entries, *to = spare;
    for (int64_t i = 1; i < count; i++)
        least = entries[i] < least ? entries[i] : least, most = entries[i] > most ? entries[i] : most;
    if (fm_key_of(least) == fm_key_of(most)) return;
    int bits = count_bits(fm_key_of(most) - fm_key_of(least));
    int digit = (int)fm_even_part(bits, fm_min(WIDEST_DIGIT, count_bits((uint64_t)count) + 1));
    for (int shift = 0; shift < bits; shift += digit) {
        sort_by_digit(from, count, fm_key_of(least), shift, digit, to);
        fm_ranked *sorted = to;
        to = from, from = sorted;
    }
    if (from != entries) memcpy(entries, from, (size_t)count * sizeof *entries);
}

/* An integer that rises with the value. */
static uint64_t ordinal(double value) {
    uint64_t bits;
    memcpy(&bits, &value, sizeof bits);
    return value != value ? UINT64_MAX : value == 0 ? UINT64_C(1) << 63 : bits >> 63 ? ~bits : bits | UINT64_C(1) << 63;
}

static void sort_by_half(const double *values, int64_t stride, int shift, fm_ranked *entries, int64_t count,
                         fm_ranked *spare) {
    for (int64_t i = 0; i < count; i++) {
        uint32_t number = fm_number_of(entries[i]);
        entries[i] = fm_rank((uint32_t)(ordinal(values[number * stride]) >> shift), number);
    }
    fm_sort_ranked(entries, count, spare);
}

/* The high halves of the values settle nearly all of it. */
void fm_sort_by_value(const double *values, int64_t stride, fm_ranked *entries, int64_t count, fm_ranked *spare) {
    sort_by_half(values, stride, 32, entries, count, spare);
    for (int64_t first = 0, end; first < count; first = end) {
        bool differ = false;
        double value = values[fm_number_of(entries[first]) * stride];
        for (end = first + 1; end < count && fm_key_of(entries[end]) == fm_key_of(entries[first]); end++)
            differ |= values[fm_number_of(entries[end]) * stride] != value;
        if (differ) sort_by_half(values, stride, 0, entries + first, end - first, spare);
    }
}
