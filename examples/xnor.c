/* XNOR from three hand-set neurons: AND and NOR in the hidden layer, and OR on top. */
#include <stdio.h>
#include <stdlib.h>

#include <nnc.h>

int main(void) {
    const float hidden_weights[] = {20, 20, -20, -20}, hidden_biases[] = {-30, 10};
    const float output_weights[] = {20, 20}, output_bias[] = {-10};
    const nnc_dense layers[] = {{2, NNC_SIGMOID, hidden_weights, hidden_biases},
                                {1, NNC_SIGMOID, output_weights, output_bias}};
    const float inputs[4][2] = {{0, 0}, {0, 1}, {1, 0}, {1, 1}};
    float outputs[4];

    nnc_model *model;
    nnc_status status = nnc_model_create(NNC_FLOAT32, 2, layers, 2, &model);
    if (status == NNC_OK) {
        void *scratch = malloc(nnc_scratch_size(model));
        status = scratch ? nnc_predict(model, inputs, 4, outputs, scratch) : NNC_OUT_OF_MEMORY;
        free(scratch);
        nnc_model_free(model);
    }
    if (status != NNC_OK) {
        fprintf(stderr, "%s\n", nnc_status_message(status));
        return 1;
    }
    for (int row = 0; row < 4; row++)
        printf("%.0f XNOR %.0f = %.0f\n", inputs[row][0], inputs[row][1], outputs[row]);
    return 0;
}
