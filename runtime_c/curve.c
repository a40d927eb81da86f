#include "curve.h"

#include "constants.h"

void sike_basis_from_bytes(point_t basis[BASIS_POINTS], const uint8_t in[BASIS_BYTES])
{
    for (unsigned i = 0; i < BASIS_POINTS; i++) {
        fp2_from_bytes(basis[i].x, in + i * FP2_BYTES);
        fp2_set_small(basis[i].z, 1);
    }
}

void sike_basis_to_bytes(uint8_t out[BASIS_BYTES], const point_t basis[BASIS_POINTS])
{
    fp2_t inverse, x;

    /* 1 / z[i] is the product of the other two over the product of all three. */
    fp2_mul(inverse, basis[0].z, basis[1].z);
    fp2_mul(inverse, inverse, basis[2].z);
    fp2_inv(inverse, inverse);
    for (unsigned i = 0; i < BASIS_POINTS; i++) {
        fp2_mul(x, basis[i].x, inverse);
        for (unsigned other = 0; other < BASIS_POINTS; other++) {
            if (other != i) {
                fp2_mul(x, x, basis[other].z);
            }
        }
        fp2_to_bytes(out + i * FP2_BYTES, x);
    }
}

void sike_a_from_basis(fp2_t a, const point_t basis[BASIS_POINTS])
{
    fp2_t c;

    sike_gf_curve_through(a, c, basis[BASIS_P].x, basis[BASIS_Q].x, basis[BASIS_P_MINUS_Q].x);
    fp2_inv(c, c);
    fp2_mul(a, a, c);
}

void sike_curve_from_a(curve_t *curve, const fp2_t a)
{
    fp2_t two;

    fp2_set_small(two, 2);
    fp2_add(curve->plus, a, two);
    fp2_sub(curve->minus, a, two);
}

void sike_j_invariant(uint8_t out[FP2_BYTES], const curve_t *curve)
{
    fp2_t top, bottom;

    sike_gf_j_fraction(top, bottom, curve->plus, curve->minus);
    fp2_inv(bottom, bottom);
    fp2_mul(top, top, bottom);
    fp2_to_bytes(out, top);
}

static void copy_point(point_t *out, const point_t *point)
{
    fp2_copy(out->x, point->x);
    fp2_copy(out->z, point->z);
}

void sike_double(point_t *out, const point_t *point, const curve_t *curve, unsigned times)
{
    if (times == 0) {
        copy_point(out, point);
    }
#ifdef SIKE_AFFINE
    for (; times > 0; times--, point = out) {
        sike_gf_twice(out->x, out->z, point->x, point->z, curve->plus);
    }
#else
    fp2_t c24;

    fp2_sub(c24, curve->plus, curve->minus);
    for (; times > 0; times--, point = out) {
        sike_gf_twice(out->x, out->z, point->x, point->z, curve->plus, c24);
    }
#endif
}

void sike_triple(point_t *out, const point_t *point, const curve_t *curve, unsigned times)
{
    if (times == 0) {
        copy_point(out, point);
    }
    for (; times > 0; times--, point = out) {
#ifdef SIKE_AFFINE
        sike_gf_triple(out->x, out->z, point->x, point->z, curve->plus);
#else
        sike_gf_triple(out->x, out->z, point->x, point->z, curve->plus, curve->minus);
#endif
    }
}

static void swap_points(point_t *a, point_t *b, uint32_t flag)
{
    fp2_cswap(a->x, b->x, flag);
    fp2_cswap(a->z, b->z, flag);
}

/* The right-to-left three-point ladder. Step i adds 2^i * Q either to the sum so far, if bit i is
 * set, or to its difference from the sum; the one of the two that stays is the step's P - Q. */
void sike_ladder(point_t basis[BASIS_POINTS], const uint8_t *scalar, unsigned bits, const fp2_t a)
{
    point_t *stays = &basis[BASIS_P], *power = &basis[BASIS_Q], *moves = &basis[BASIS_P_MINUS_Q];
    uint32_t swapped = 0;
    fp2_t a24;

    fp2_set_small(a24, 2);
    fp2_add(a24, a24, a);
    fp2_half(a24, a24);
    fp2_half(a24, a24);
    for (unsigned i = 0; i < bits; i++) {
        uint32_t bit = (scalar[i / 8] >> (i % 8)) & 1u;

        swap_points(stays, moves, bit ^ swapped);
        swapped = bit;
        sike_gf_ladder_step(power->x, power->z, moves->x, moves->z, power->x, power->z, moves->x,
                            moves->z, stays->x, stays->z, a24);
    }
    swap_points(stays, moves, swapped);
}
