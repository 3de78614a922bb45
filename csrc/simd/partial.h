/* What instruction sets with at most four lanes, and no masked loads or stores, share. */

INLINE vec vec_load_first(const real *p, size_t n) {
    if (n == LANES) return vec_load(p);
    real padded[LANES];
    UNROLL
    for (size_t i = 0; i < LANES; i++) padded[i] = i < n ? p[i] : 0;
    return vec_load(padded);
}

INLINE vec vec_load_doubles(const double *p, size_t n) {
    real padded[LANES];
    UNROLL
    for (size_t i = 0; i < LANES; i++) padded[i] = i < n ? (real)p[i] : 0;
    return vec_load(padded);
}

INLINE void vec_store_first(real *p, size_t n, vec a) {
    real all[LANES];
    vec_store(all, a);
    UNROLL
    for (size_t i = 0; i < LANES; i++) {
        if (i < n) p[i] = all[i];
    }
}

INLINE lanes first_lanes(size_t n) {
    static const real index[4] = {0, 1, 2, 3};
    return vec_less(vec_load(index), vec_splat((real)(int)n));
}

INLINE vec vec_totals(const vec v[LANES]) {
    vec across[LANES];
    UNROLL
    for (int i = 0; i < LANES; i++) across[i] = v[i];
    vec_transpose(across);
    UNROLL
    for (int half = LANES / 2; half > 0; half /= 2) {
        UNROLL
        for (int i = 0; i < half; i++) across[i] = vec_add(across[i], across[i + half]);
    }
    return across[0];
}

INLINE void vec_load_columns(const real *p, size_t stride, size_t n, vec v[FEW_LANES]) {
    UNROLL
    for (int i = 0; i < LANES; i++, p += stride) v[i] = vec_load_first(p, n);
    vec_transpose(v);
}
