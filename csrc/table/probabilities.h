/* From a classifier's mean outputs to a probability for each label. Also valid C++. */

/* A sigmoid rounds to 1 long before a no is impossible, so it is held just below. */
static void hold_below_one(double *values, size_t count, size_t element_size) {
    const double nearly_one = 1 - 1 / (double)((uint64_t)1 << (element_size == 4 ? 24 : 53));
    for (size_t i = 0; i < count; i++) values[i] = values[i] < nearly_one ? values[i] : nearly_one;
}

static void both_probabilities(double second, double *both) {
    both[0] = 1 - second, both[1] = second;
}

/* Divides the values by their total, and returns that. */
static double normalise(double *values, size_t count) {
    double total = 0;
    for (size_t i = 0; i < count; i++) total += values[i];
    for (size_t i = 0; i < count; i++) values[i] /= total;
    return total;
}
