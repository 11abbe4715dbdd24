#include "tinyinfer.h"

#include <cstring>

int main(int argc, char **argv) {
    const float weights[] = {1, -1, 2, 0}, bias[] = {0, 1}, input[] = {3, 4};
    float output[2] = {-1, -1};
    ti_model *model = ti_model_new();
    bool passed = argc == 2 && ti_model_add_dense(model, weights, bias, 2, 2, 1) == 0;
    if (passed && std::strcmp(argv[1], "runs") == 0) {
        passed = ti_model_run(model, input, 1, 2, output, 0) == 0 && output[0] == 0 && output[1] == 7;
    } else if (passed) {
        passed = ti_model_run(model, input, 2, 1, output, 0) != 0 && std::strstr(ti_last_error(), "does not fit");
    }
    ti_model_free(model);
    return passed ? 0 : 1;
}
