/* x-only arithmetic on Montgomery curves C y^2 = C x^3 + A x^2 + C x over Fp2.
 *
 * Time depends only on the arguments that count something. An output may be an input of its type.
 * Points that are on no curve give meaningless results, in the same time. */
#ifndef SIKE_CURVE_H
#define SIKE_CURVE_H

#include <stdint.h>

#include "field.h"

typedef struct {
    fp2_t x, z;
} point_t;

/* (A + 2C : A - 2C). With SIKE_AFFINE, C is always 1. */
typedef struct {
    fp2_t plus, minus;
} curve_t;

/* A basis is an array of three points; on the wire it is their affine x, in this order. */
enum { BASIS_P, BASIS_Q, BASIS_P_MINUS_Q, BASIS_POINTS };
enum { BASIS_BYTES = BASIS_POINTS * FP2_BYTES };

/* Reads a basis, with z = 1. */
void sike_basis_from_bytes(point_t basis[BASIS_POINTS], const uint8_t in[BASIS_BYTES]);

/* Writes a basis, with one inversion for the three points. */
void sike_basis_to_bytes(uint8_t out[BASIS_BYTES], const point_t basis[BASIS_POINTS]);

/* The affine A of the curve that a basis with z = 1 lies on. */
void sike_a_from_basis(fp2_t a, const point_t basis[BASIS_POINTS]);

/* The curve with that A and with C = 1. */
void sike_curve_from_a(curve_t *curve, const fp2_t a);

void sike_j_invariant(uint8_t out[FP2_BYTES], const curve_t *curve);

/* out = 2^times * point, and 3^times * point. */
void sike_double(point_t *out, const point_t *point, const curve_t *curve, unsigned times);
void sike_triple(point_t *out, const point_t *point, const curve_t *curve, unsigned times);

/* Replaces P with P + k * Q, where k is the low `bits` bits of the little-endian `scalar`.
 * The other two points end as 2^bits * Q and its difference from the result. */
void sike_ladder(point_t basis[BASIS_POINTS], const uint8_t *scalar, unsigned bits, const fp2_t a);

#endif
