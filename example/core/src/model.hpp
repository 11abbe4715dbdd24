#pragma once

#include <cstddef>
#include <vector>

namespace tinyinfer {

struct Dense {
    std::vector<float> weights, bias;
    std::size_t inputs;
    bool relu;

    std::vector<float> on_cpu(const std::vector<float> &input) const;
    std::vector<float> on_gpu(const std::vector<float> &input) const;
};

class Model {
  public:
    void add(Dense layer);
    std::size_t outputs() const { return layers_.empty() ? 0 : layers_.back().bias.size(); }
    std::vector<float> run(std::vector<float> values, std::size_t columns, bool on_gpu) const;

  private:
    std::vector<Dense> layers_;
};

} // namespace tinyinfer
