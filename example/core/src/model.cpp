#include "model.hpp"

#include <numeric>
#include <stdexcept>
#include <utility>

namespace tinyinfer {

std::vector<float> Dense::on_cpu(const std::vector<float> &input) const {
    std::vector<float> output;
    for (auto row = input.begin(); row != input.end(); row += inputs) {
        for (std::size_t unit = 0; unit < bias.size(); ++unit) {
            float sum = std::inner_product(row, row + inputs, weights.begin() + unit * inputs, bias[unit]);
            output.push_back(relu && sum < 0 ? 0 : sum);
        }
    }
    return output;
}

#ifndef TINYINFER_CUDA
std::vector<float> Dense::on_gpu(const std::vector<float> &) const {
    throw std::runtime_error("this build has no CUDA");
}
#endif

void Model::add(Dense layer) {
    if (layer.weights.empty() || (!layers_.empty() && layer.inputs != outputs())) {
        throw std::invalid_argument("the layer does not fit the one before it");
    }
    layers_.push_back(std::move(layer));
}

std::vector<float> Model::run(std::vector<float> values, std::size_t columns, bool on_gpu) const {
    if (layers_.empty() || columns != layers_.front().inputs) {
        throw std::invalid_argument("the input does not fit the first layer");
    }
    for (const Dense &layer : layers_) {
        values = on_gpu ? layer.on_gpu(values) : layer.on_cpu(values);
    }
    return values;
}

} // namespace tinyinfer
