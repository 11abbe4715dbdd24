#include "model.hpp"
#include "tinyinfer.h"

#include <algorithm>
#include <exception>
#include <new>
#include <string>

#ifdef TINYINFER_TENSORRT
#include <NvInferRuntime.h>
#endif

struct ti_model : tinyinfer::Model {};

namespace {

thread_local std::string last_error;

template <typename Work> int guarded(Work work) {
    try {
        work();
        return 0;
    } catch (const std::exception &error) {
        last_error = error.what();
        return -1;
    }
}

} // namespace

ti_model *ti_model_new(void) { return new (std::nothrow) ti_model; }

void ti_model_free(ti_model *model) { delete model; }

int ti_model_add_dense(ti_model *model, const float *weights, const float *bias, size_t inputs, size_t outputs,
                       int relu) {
    return guarded([&] {
        model->add({{weights, weights + inputs * outputs}, {bias, bias + outputs}, inputs, relu != 0});
    });
}

size_t ti_model_outputs(const ti_model *model) { return model->outputs(); }

int ti_model_run(const ti_model *model, const float *input, size_t rows, size_t columns, float *output,
                 int on_gpu) {
    return guarded([&] {
        auto values = model->run({input, input + rows * columns}, columns, on_gpu != 0);
        std::copy(values.begin(), values.end(), output);
    });
}

const char *ti_last_error(void) { return last_error.c_str(); }

int ti_has_cuda(void) {
#ifdef TINYINFER_CUDA
    return 1;
#else
    return 0;
#endif
}

int ti_tensorrt_version(void) {
#ifdef TINYINFER_TENSORRT
    // 8.6.1 is 8601 and 10.3.0 is 100300: from 10 on, the minor part has two digits.
    int version = getInferLibVersion();
    return version < 100000 ? version / 1000 * 100 + version / 100 % 10 : version / 100;
#else
    return 0;
#endif
}
