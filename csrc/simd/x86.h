/* What AVX2 and AVX-512 share: shuffles that stay within each 16 bytes. */

INLINE vec add_neighbours(vec a, vec b) { return vec_add(OP(unpacklo)(a, b), OP(unpackhi)(a, b)); }

#if NNC_DOUBLE
INLINE vec add_within_few(const vec v[2]) { return add_neighbours(v[0], v[1]); }

INLINE void transpose_within_few(vec v[2]) {
    vec low = OP(unpacklo)(v[0], v[1]);
    v[1] = OP(unpackhi)(v[0], v[1]);
    v[0] = low;
}
#else
INLINE vec add_within_few(const vec v[4]) {
    vec ab = add_neighbours(v[0], v[1]), cd = add_neighbours(v[2], v[3]);
    return vec_add(OP(shuffle)(ab, cd, 0x44), OP(shuffle)(ab, cd, 0xEE));
}

INLINE void transpose_within_few(vec v[4]) {
    vec low_top = OP(unpacklo)(v[0], v[1]), high_top = OP(unpackhi)(v[0], v[1]);
    vec low_bottom = OP(unpacklo)(v[2], v[3]), high_bottom = OP(unpackhi)(v[2], v[3]);
    v[0] = OP(shuffle)(low_top, low_bottom, 0x44);
    v[1] = OP(shuffle)(low_top, low_bottom, 0xEE);
    v[2] = OP(shuffle)(high_top, high_bottom, 0x44);
    v[3] = OP(shuffle)(high_top, high_bottom, 0xEE);
}
#endif
