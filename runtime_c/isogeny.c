#include "isogeny.h"

#include "constants.h"

/* What a step needs to carry a point to its codomain. */
typedef struct {
    fp2_t k0, k1, k2;
} step_t;

/* The steps of one degree. `make` replaces the curve with the step's codomain. */
typedef struct {
    unsigned degree;
    void (*make)(step_t *step, curve_t *codomain, const point_t *kernel);
    void (*push)(point_t *point, const step_t *step);
} family_t;

/* An isogeny under way. */
typedef struct {
    curve_t *curve;
    point_t *points;
    unsigned count;
    const observer_t *observer;
} walk_t;

#ifdef SIKE_AFFINE
/* Each `make` inverts once, which keeps C = 1 and leaves `push` one constant fewer. */
static void make3(step_t *step, curve_t *curve, const point_t *kernel)
{
    sike_gf_make3(curve->plus, curve->minus, step->k0, kernel->x, kernel->z, curve->plus);
}

static void push3(point_t *point, const step_t *step)
{
    sike_gf_push3(point->x, point->z, point->x, point->z, step->k0);
}

static void make4(step_t *step, curve_t *codomain, const point_t *kernel)
{
    sike_gf_make4(codomain->plus, codomain->minus, step->k0, step->k1, kernel->x, kernel->z);
}

static void push4(point_t *point, const step_t *step)
{
    sike_gf_push4(point->x, point->z, point->x, point->z, step->k0, step->k1);
}

#if SIKE_E2 % 2 == 1
static void make2(step_t *step, curve_t *codomain, const point_t *kernel)
{
    sike_gf_make2(codomain->plus, codomain->minus, step->k0, kernel->x, kernel->z);
}

static void push2(point_t *point, const step_t *step)
{
    sike_gf_push2(point->x, point->z, point->x, point->z, step->k0);
}
#endif

#else /* projective */
static void make3(step_t *step, curve_t *codomain, const point_t *kernel)
{
    sike_gf_make3(codomain->plus, codomain->minus, step->k0, step->k1, kernel->x, kernel->z);
}

static void push3(point_t *point, const step_t *step)
{
    sike_gf_push3(point->x, point->z, point->x, point->z, step->k0, step->k1);
}

static void make4(step_t *step, curve_t *codomain, const point_t *kernel)
{
    sike_gf_make4(codomain->plus, codomain->minus, step->k0, step->k1, step->k2, kernel->x,
                  kernel->z);
}

static void push4(point_t *point, const step_t *step)
{
    sike_gf_push4(point->x, point->z, point->x, point->z, step->k0, step->k1, step->k2);
}

#if SIKE_E2 % 2 == 1
static void make2(step_t *step, curve_t *codomain, const point_t *kernel)
{
    sike_gf_make2(codomain->plus, codomain->minus, step->k0, step->k1, kernel->x, kernel->z);
}

static void push2(point_t *point, const step_t *step)
{
    sike_gf_push2(point->x, point->z, point->x, point->z, step->k0, step->k1);
}
#endif
#endif /* SIKE_AFFINE */

static const family_t degree3 = {3, make3, push3}, degree4 = {4, make4, push4};
#if SIKE_E2 % 2 == 1
static const family_t degree2 = {2, make2, push2};
#endif

/* One step, whose kernel is the last of `held` multiples; the others are carried along. */
static void take_step(const walk_t *walk, const family_t *family, point_t *const multiples[],
                      unsigned held)
{
    const point_t *kernel = multiples[held - 1];
    step_t step;

    family->make(&step, walk->curve, kernel);
    for (unsigned i = 0; i + 1 < held; i++) {
        family->push(multiples[i], &step);
    }
    for (unsigned i = 0; i < walk->count; i++) {
        family->push(&walk->points[i], &step);
    }
    if (walk->observer) {
        walk->observer->visit(walk->observer->context, kernel);
    }
}

/* `steps` steps from a kernel of order degree^steps. A multiple of height h has order degree^h.
 * While the lowest multiple is above height 1, the strategy's next entry says how far below it to
 * make another. A step spends the lowest, and lowers all the others by one. */
static void follow(const walk_t *walk, const family_t *family, point_t *kernel, unsigned steps,
                   const uint16_t *strategy)
{
    point_t storage[SIKE_MAX_MULTIPLES - 1], *multiples[SIKE_MAX_MULTIPLES] = {kernel};
    unsigned heights[SIKE_MAX_MULTIPLES] = {steps}, held = 1;

    while (held > 0) {
        for (; heights[held - 1] > 1; held++) {
            unsigned drop = *strategy++;

            multiples[held] = &storage[held - 1];
            heights[held] = heights[held - 1] - drop;
            if (family->degree == 3) {
                sike_triple(multiples[held], multiples[held - 1], walk->curve, drop);
            } else {
                sike_double(multiples[held], multiples[held - 1], walk->curve, 2 * drop);
            }
        }
        take_step(walk, family, multiples, held--);
        for (unsigned i = 0; i < held; i++) {
            heights[i]--;
        }
    }
}

void sike_walk_a(curve_t *curve, point_t *kernel, point_t *points, unsigned count,
                 const observer_t *observer)
{
    walk_t walk = {curve, points, count, observer};

#if SIKE_E2 % 2 == 1
    {
        point_t of_order_2, *multiples[] = {kernel, &of_order_2};

        sike_double(&of_order_2, kernel, curve, SIKE_E2 - 1);
        take_step(&walk, &degree2, multiples, 2);
    }
#endif
    follow(&walk, &degree4, kernel, SIKE_E2 / 2, sike_strategy_a);
}

void sike_walk_b(curve_t *curve, point_t *kernel, point_t *points, unsigned count,
                 const observer_t *observer)
{
    walk_t walk = {curve, points, count, observer};

    follow(&walk, &degree3, kernel, SIKE_E3, sike_strategy_b);
}
