// What the CUDA module gives the app.
#pragma once

#include <nbody/tree.hpp>
#include <tessera/cuda.hpp>
#include <tessera/runtime.hpp>

namespace tessera::apps::nbody {

/// The data of a round of the tree code, in a GPU's memory.
template <class Real>
struct TreeOnGpu {
  std::span<Body<Real>> bodies;  ///< In the tree's order.
  const std::uint32_t* counts;
  std::span<Node<Real>> nodes;
  Point<Real>* points;
  Effort* efforts;
  std::uint32_t* arrivals;  ///< Working memory: a number for each node.
};

template <class Real>
struct GpuCode {
  void (*pair_rounds)(Runtime& rt, std::span<Body<Real>> bodies, const Parameters& parameters,
                      Index first, Index count);
  void (*tree_round)(CUstream_st* stream, const TreeOnGpu<Real>& tree, const Parameters& parameters,
                     Index round);
};

struct GpuModule {
  GpuCode<float> in_single;
  GpuCode<double> in_double;
  /// The depth of the potential at each body, from all pairs.
  void (*depths)(Runtime& rt, std::span<const Body<double>> bodies, Potential potential,
                 std::span<double> depths);

  template <class Real>
  [[nodiscard]] const GpuCode<Real>& code() const {
    if constexpr (std::is_same_v<Real, float>) {
      return in_single;
    } else {
      return in_double;
    }
  }
};

extern "C" const GpuModule* tessera_nbody_module();

/// Opens the module.
const GpuModule& gpu_module();

}  // namespace tessera::apps::nbody
