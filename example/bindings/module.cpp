#include "tinyinfer.h"

#include <nanobind/nanobind.h>
#include <nanobind/ndarray.h>

#include <memory>

namespace nb = nanobind;

namespace {

template <typename T, size_t dimensions>
using Array = nb::ndarray<T, nb::ndim<dimensions>, nb::c_contig, nb::device::cpu>;

struct Engine {
    std::unique_ptr<ti_model, void (*)(ti_model *)> model{ti_model_new(), ti_model_free};
};

void require(bool condition, const char *message = nullptr) {
    if (!condition) {
        throw nb::value_error(message ? message : ti_last_error());
    }
}

void add_dense(Engine &self, Array<const float, 2> weights, Array<const float, 1> bias, bool relu) {
    require(bias.shape(0) == weights.shape(0), "the bias does not fit the weights");
    require(!ti_model_add_dense(self.model.get(), weights.data(), bias.data(), weights.shape(1), weights.shape(0), relu));
}

void run(const Engine &self, Array<const float, 2> input, Array<float, 2> output, bool on_gpu) {
    require(output.size() == input.shape(0) * ti_model_outputs(self.model.get()), "the output has the wrong size");
    require(!ti_model_run(self.model.get(), input.data(), input.shape(0), input.shape(1), output.data(), on_gpu));
}

} // namespace

NB_MODULE(_core, module) {
    nb::class_<Engine>(module, "Engine").def(nb::init<>()).def("add_dense", add_dense).def("run", run);
    module.def("has_cuda", [] { return ti_has_cuda() != 0; });
    module.def("tensorrt_version", ti_tensorrt_version);
}
