/* Scaling a block of rows in place. */

static bool scale(const nnc_scaling *scaling, nnc_matrix values, size_t rows, size_t width,
                  double *slopes) {
    vec infinities = vec_splat(0);
    for (size_t j = 0; j < width; j += LANES) {
        const size_t count = smaller(width - j, LANES);
        const vec centre = vec_load_first(scaling->centre + j, count);
        const vec factor = vec_load_first(scaling->inverse_scale + j, count);
        const vec softness = softness_of(vec_load_first(scaling->soft_clip + j, count));
        const bool clips = vec_nonzero_bits(softness) != 0;
        for (size_t i = 0; i < rows; i++) {
            vec x = vec_load(at(values, i, j)), slope;
            infinities = vec_add(infinities, infinite_in(x));
            vec_store(at(values, i, j), scaled(x, centre, factor, clips, softness, &slope));
            if (slopes) vec_store(slopes + i * values.stride + j, slope);
        }
    }
    return vec_nonzero_bits(infinities) == 0;
}
