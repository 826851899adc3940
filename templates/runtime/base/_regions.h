/* What must lie behind a pointer, and the arithmetic of the TOML's expressions that say so.
 *
 * A result that overflows, or a division by zero, is CG_OVERFLOW. So is any result that follows from one.
 */
#pragma once
#include <stdint.h>
#include <string.h>

#include "_kinds.h"

#define CG_OVERFLOW ((int64_t)INT64_MIN)
/* For the helpers. A copy of one in each wrapper makes the compile take half as long again. */
#define CG_OUT_OF_LINE __attribute__((noinline, unused))

enum { CG_ON_EITHER, CG_ON_HOST, CG_ON_DEVICE };
enum {
    CG_IN_BYTES = 1, CG_MAY_BE_NULL = 2, CG_ANY_SIZE = 4, CG_SIDE_VARIES = 8, CG_REAL_OR_COMPLEX = 16,
    CG_NOT_AS_BYTES = 32, CG_MAY_NOT_OVERLAP = 64,
    CG_IS_UNREAD = 128, /* its factor is 0 */
};

typedef struct { int64_t length, stride; } cg_Axis;

/* Rows of `row_bytes` along `rank - 1` further axes. The length of axis i is lengths[i], and its step pitches[i - 1]. */
typedef struct { int64_t row_bytes, rank; const uint64_t *lengths, *pitches; } cg_Rows;

typedef struct {
    int64_t size; /* in elements, unless the flags say otherwise */
    int element;  /* see CG_ELEMENT; 0 for a member of an enum that the TOML does not know */
    unsigned char side, is_written, flags, step_count;
    const char *depends_on; /* the arguments or fields that the size follows from, and the element: "m lda;type" */
    const cg_Axis *steps;   /* in elements. A length of 0 follows from the size */
    int64_t width;          /* of the runs between those steps, if the last run is shorter */
    const cg_Rows *rows;    /* in place of steps, or null */
    uint64_t in_place;      /* a bit for each argument that may have the same address, */
    int64_t in_place_at;    /* or that of this element */
} cg_Region;

/* A pointer to a region that lasts until the end of the block. */
#define cg_region(size, element, side, is_written, flags, depends_on) \
    (&(cg_Region){size, (int)(element), (unsigned char)(side), (is_written) != 0, (unsigned char)(flags), 0, depends_on})

static inline cg_Region *cg_set_steps(cg_Region *region, int count, const cg_Axis *steps) {
    return region->step_count = count, region->steps = steps, region;
}
#define cg_with_steps(region, count, ...) cg_set_steps(region, count, (const cg_Axis[]){__VA_ARGS__})

static inline cg_Axis cg_step(int64_t length, int64_t stride) { return (cg_Axis){length, stride}; }
static inline cg_Region *cg_with_width(cg_Region *region, int64_t width) { return region->width = width, region; }
static inline cg_Region *cg_in_place_at(cg_Region *region, int64_t at) { return region->in_place_at = at, region; }
static inline cg_Region *cg_in_place(cg_Region *region, int index, int64_t is_allowed) {
    return region->in_place |= (uint64_t)(is_allowed != 0) << index, region;
}

/* A region that outlasts its block. */
typedef struct { cg_Region region; cg_Axis steps[CG_MOST_STRIDES]; } cg_RegionCopy;

static inline cg_RegionCopy cg_copy_region(const cg_Region *region) {
    cg_RegionCopy copy;
    for (int step = 0; step < region->step_count; step++) copy.steps[step] = region->steps[step];
    return copy.region = *region, copy;
}

static inline cg_Region *cg_region_in(cg_RegionCopy *copy) {
    return copy->region.steps = copy->region.step_count ? copy->steps : NULL, &copy->region;
}

/* A number that int64_t cannot hold is still more than any buffer has. */
static inline int64_t cg_unsigned(uint64_t value) { return value > INT64_MAX ? INT64_MAX : (int64_t)value; }

static inline int64_t cg_field(const char *field, unsigned size, int is_signed) {
    union { uint64_t eight; uint32_t four; uint16_t two; uint8_t one; } bits;
    memcpy(&bits, field, size);
    if (size == 8) return is_signed ? (int64_t)bits.eight : cg_unsigned(bits.eight);
    if (size == 4) return is_signed ? (int64_t)(int32_t)bits.four : (int64_t)bits.four;
    if (size == 2) return is_signed ? (int16_t)bits.two : bits.two;
    return is_signed ? (int8_t)bits.one : bits.one;
}

static inline int64_t cg_bit_field(const char *field, unsigned first, unsigned width, int is_signed) {
    uint64_t bits = 0;
    for (unsigned bit = 0; bit < width; bit++) bits |= (uint64_t)(field[(first + bit) / 8] >> (first + bit) % 8 & 1) << bit;
    return (int64_t)(is_signed && bits >> (width - 1) ? bits | ~(uint64_t)0 << (width - 1) : bits);
}

#define CG_UNLESS_OVERFLOWED(result)                \
    int64_t c __attribute__((unused));             \
    return a == CG_OVERFLOW || b == CG_OVERFLOW ? CG_OVERFLOW : (result)

static inline int64_t cg_add(int64_t a, int64_t b) { CG_UNLESS_OVERFLOWED(__builtin_add_overflow(a, b, &c) ? CG_OVERFLOW : c); }
static inline int64_t cg_subtract(int64_t a, int64_t b) { CG_UNLESS_OVERFLOWED(__builtin_sub_overflow(a, b, &c) ? CG_OVERFLOW : c); }
static inline int64_t cg_multiply(int64_t a, int64_t b) { CG_UNLESS_OVERFLOWED(__builtin_mul_overflow(a, b, &c) ? CG_OVERFLOW : c); }
/* These two round down, as Python's do. */
static inline int64_t cg_divide(int64_t a, int64_t b) { CG_UNLESS_OVERFLOWED(!b ? CG_OVERFLOW : a / b - (a % b && (a < 0) != (b < 0))); }
static inline int64_t cg_remainder(int64_t a, int64_t b) { CG_UNLESS_OVERFLOWED(!b ? CG_OVERFLOW : a % b + (a % b && (a < 0) != (b < 0) ? b : 0)); }
static inline int64_t cg_min(int64_t a, int64_t b) { CG_UNLESS_OVERFLOWED(a < b ? a : b); }
static inline int64_t cg_max(int64_t a, int64_t b) { CG_UNLESS_OVERFLOWED(a > b ? a : b); }
static inline int64_t cg_less(int64_t a, int64_t b) { CG_UNLESS_OVERFLOWED(a < b); }
static inline int64_t cg_at_most(int64_t a, int64_t b) { CG_UNLESS_OVERFLOWED(a <= b); }
static inline int64_t cg_more(int64_t a, int64_t b) { CG_UNLESS_OVERFLOWED(a > b); }
static inline int64_t cg_at_least(int64_t a, int64_t b) { CG_UNLESS_OVERFLOWED(a >= b); }
static inline int64_t cg_equal(int64_t a, int64_t b) { CG_UNLESS_OVERFLOWED(a == b); }
static inline int64_t cg_unequal(int64_t a, int64_t b) { CG_UNLESS_OVERFLOWED(a != b); }

/* An overflow in the operand that is not chosen does no harm. */
static inline int64_t cg_if(int64_t condition, int64_t a, int64_t b) {
    return condition == CG_OVERFLOW ? CG_OVERFLOW : condition ? a : b;
}
static inline int64_t cg_and(int64_t a, int64_t b) { return cg_if(a, b, a); }
static inline int64_t cg_or(int64_t a, int64_t b) { return cg_if(a, a, b); }
static inline int64_t cg_not(int64_t a) { return cg_if(a, 0, 1); }
static inline int64_t cg_negative(int64_t a) { return cg_subtract(0, a); }
static inline int64_t cg_abs(int64_t a) { return cg_max(a, cg_negative(a)); }

/* The region's bytes are those of one row, and become those of all. With no axes, any size will do. */
static inline cg_Region *cg_in_rows(cg_Region *region, cg_Rows *rows) {
    rows->row_bytes = region->size, region->rows = rows;
    for (int64_t axis = 1; axis < rows->rank && region->size; axis++) {
        int64_t steps = cg_unsigned(rows->lengths[axis]) - 1, pitch = cg_unsigned(rows->pitches[axis - 1]);
        region->size = steps < 0 ? 0 : cg_add(region->size, cg_multiply(steps, pitch));
    }
    if (rows->rank <= 0) region->size = 0, region->flags |= CG_ANY_SIZE;
    return region;
}
#define cg_with_rows(region, rank, lengths, pitches) \
    cg_in_rows(region, &(cg_Rows){0, rank, (const uint64_t *)(lengths), (const uint64_t *)(pitches)})
