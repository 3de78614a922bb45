/* The input stage: scaled columns, with NaN for missing, into the first layer's inputs. It needs
 * what row.h does, and is also valid C++. */

/* The part of some turns that is within half a turn of zero. */
INLINE vec part_turn(vec turns) {
    const vec rounder = vec_splat((real)1.5 * INTEGER_SHIFT);
    return vec_sub(turns, vec_sub(vec_add(turns, rounder), rounder));
}

/* The limit only matters where the turns are too many to have a fraction. */
INLINE vec square_of_part(vec part) { return vec_min(vec_mul(part, part), vec_splat(0.25f)); }

/* cos(2 pi t), from the square of t. */
INLINE vec wave(vec square) {
#if NNC_DOUBLE
    static const real fit[] = {0.0033596762548915736, -0.036137991334258317, 0.28192457035657781,
                               -1.714373844725655,    7.903534122041613,     -26.426256590531024,
                               60.244641361562494,    -85.456817206371766,   64.939394022663136,
                               -19.739208802178685,   0.99999999999999997};
#else
    static const real fit[] = {6.52770596f, -25.9668846f, 60.1674298f, -85.4501134f,
                               64.9391159f, -19.7392045f, 0.999999989f};
#endif
    return polynomial(square, fit, COUNT(fit));
}

INLINE real number_in(real x) { return x == x ? x : 0; }

INLINE vec wave_input(real x) { return vec_splat((real)NNC_WAVE_GAIN * x); }

/* The phase of one vector of a column's waves, whose parameters begin at `learned`. */
INLINE vec phase_at(const real *learned, size_t j, vec x) {
    return part_turn(vec_fma(x, vec_load(learned + j), vec_load(learned + NNC_WAVES + j)));
}

INLINE const real *mixture_in(const real *learned, size_t value) {
    return learned + (2 + value) * NNC_WAVES;
}

/* Writes a number, and after it the mixtures of its waves. */
INLINE void embed(const real *learned, real x, real *to) {
    vec sum[4] = {vec_splat(0), vec_splat(0), vec_splat(0), vec_splat(0)};
    for (size_t j = 0; j < NNC_WAVES; j += LANES) {
        const vec height = wave(square_of_part(phase_at(learned, j, wave_input(x))));
        UNROLL
        for (size_t i = 0; i < NNC_MIXTURES; i++)
            sum[1 + i] = vec_fma(height, vec_load(mixture_in(learned, i) + j), sum[1 + i]);
    }
    real totals[LANES + 3];
    store_totals(4, sum, totals);
    memcpy(to, totals, 4 * sizeof(real));
    to[0] = x;
}

INLINE vec zero_where_missing(vec x) { return vec_keep(vec_less(vec_splat(-1), vec_abs(x)), x); }

/* Goes down one column at a time, so that its branch and its parameters stay the same. */
static void expand(const nnc_stage *stage, const void *parameters, const void *all_columns,
                   size_t columns_stride, size_t rows, void *all_values, size_t values_stride) {
    const real *columns = (const real *)all_columns;
    real *values = (real *)all_values;
    for (size_t i = 0; i < rows; i++) {
        for (size_t j = 0; j < stage->width; j += LANES)
            vec_store(values + i * values_stride + j, vec_splat(0));
    }
    for (size_t j = 0, count; j < stage->columns; j += count) {
        const nnc_input input = stage->inputs[j];
        const real *learned = (const real *)parameters + input.learned;
        count = input.run ? input.run : 1;
        for (size_t i = 0; i < rows; i++) {
            const real *from = columns + i * columns_stride + j, x = *from;
            real *to = values + i * values_stride + input.place;
            if (input.run) {
                size_t k = 0;
                for (; k + LANES <= count; k += LANES)
                    vec_store(to + k, zero_where_missing(vec_load(from + k)));
                if (k < count)
                    vec_store_first(to + k, count - k,
                                    zero_where_missing(vec_load_first(from + k, count - k)));
            } else if (input.categories) {
                if (x >= 0 && x < (real)input.categories) to[(int32_t)x] = 1;
            } else {
                if (input.embedded)
                    embed(learned, number_in(x), to);
                else
                    *to = number_in(x);
                if (input.flags_missing) to[input.embedded ? 1 + NNC_MIXTURES : 1] = x != x;
            }
        }
    }
}
