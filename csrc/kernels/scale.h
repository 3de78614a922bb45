/* A raw column to a network's scale, in float64. Also valid C++. */

/* 1 where x is infinite, and otherwise 0, for NaN too. */
INLINE vec infinite_in(vec x) {
    return vec_keep(vec_less(vec_splat(DBL_MAX), vec_abs(x)), vec_splat(1));
}

/* 1 / soft_clip, or 0 where there is no soft clip. */
INLINE vec softness_of(vec soft_clip) {
    const vec one = vec_splat(1);
    const lanes clips = vec_less(vec_splat(0), soft_clip);
    return vec_keep(clips, vec_div(one, vec_select(clips, soft_clip, one)));
}

/* Returns the scaled value, which is NaN for NaN, and gives its derivative by x. Under a soft clip,
 * which has long since saturated there, a hard limit keeps the square finite. */
INLINE vec scaled(vec x, vec centre, vec factor, bool clips, vec softness, vec *slope) {
    const lanes soft = vec_less(vec_splat(0), softness);
    const vec limit = vec_select(soft, vec_splat(1e9), vec_splat(HUGE_VAL)), one = vec_splat(1);
    vec u = vec_mul(vec_sub(x, centre), factor);
    const lanes beyond = vec_less(limit, vec_abs(u));
    u = vec_select(beyond, vec_flip_sign(limit, u), u);
    *slope = vec_keep(vec_less(vec_abs(u), limit), factor);
    if (!clips) return u;
    vec ratio = vec_keep(soft, vec_mul(u, softness));
    vec shrink = vec_div(one, vec_sqrt(vec_fma(ratio, ratio, one)));
    *slope = vec_keep(vec_less(vec_splat(0), shrink),
                      vec_mul(*slope, vec_mul(shrink, vec_mul(shrink, shrink))));
    return vec_mul(u, shrink);
}
