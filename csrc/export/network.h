/* The function that an exported network has. export_c defines the constants and run_layers. */

int NAME_predict(const real *input, real *output) {
    real values[2 * ROOM];
    const real *outputs = input && output ? run_layers(PARAMETERS[0], input, values) : NULL;
    if (!outputs) return 1;
    memcpy(output, outputs, OUTPUTS * sizeof *output);
    return 0;
}
