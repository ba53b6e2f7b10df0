// The CUDA module: the pair helper as nvcc compiles it, and the tree code's two kernels.
#include <nbody/gpu.hpp>
#include <nbody/pair_rounds.hpp>

namespace tessera::apps::nbody {
namespace {

constexpr int threads = 64;

/// A thread finds its leaf from the root, and fits it. Then it climbs: of a node's two children,
/// the one that arrives last fits the node.
template <class Real>
__global__ void fit_tree(const TreeOnGpu<Real> tree, Real theta) {
  const Index first = (Index{blockIdx.x} * threads + threadIdx.x) * leaf_size;
  if (first >= static_cast<Index>(tree.bodies.size())) return;
  std::uint32_t path[deepest];
  int depth = 0;
  Subtree at;
  while (tree.counts[at.node] > leaf_size) {
    path[depth++] = static_cast<std::uint32_t>(at.node);
    const Subtree right = at.right(tree.counts);
    at = first < right.first ? at.left() : right;
  }
  const int count = static_cast<int>(tree.counts[at.node]);
  for (Index i = first; i < first + count; ++i)
    tree.points[i] = {tree.bodies[i].mass, tree.bodies[i].position};
  tree.nodes[at.node] = make_leaf(tree.points + first, count, theta);
  while (depth > 0) {
    const Subtree parent{path[--depth]};
    __threadfence();  // Publishes this child to the thread that arrives last.
    if (atomicAdd(tree.arrivals + parent.node, 1U) == 0) return;
    __threadfence();
    tree.nodes[parent.node] =
        make_parent(tree.nodes[parent.node + 1], tree.nodes[parent.right(tree.counts).node], theta);
  }
}

/// A warp is a group, so all its threads take the same way through the tree.
template <class Real>
__global__ void __launch_bounds__(threads)
    walk_tree(const TreeOnGpu<Real> tree, Real softening_squared, Leapfrog<Real> leapfrog,
              Index round) {
  const auto count = static_cast<std::uint32_t>(tree.bodies.size());
  const std::uint32_t i = blockIdx.x * threads + threadIdx.x;
  if (i / group_size * group_size >= count) return;
  const Vec3<Real> at = tree.points[std::min(i, count - 1)].position;
  Bounds<Real> bounds{at, at};
  for (int gap = group_size / 2; gap > 0; gap /= 2) {
    Bounds<Real> other;
    for (int axis = 0; axis < 3; ++axis) {
      other.low[axis] = __shfl_xor_sync(~0U, bounds.low[axis], gap);
      other.high[axis] = __shfl_xor_sync(~0U, bounds.high[axis], gap);
    }
    bounds.add(other);
  }
  Vec3<Real> sum;
  const auto far = [&](const Node<Real>& node) { add_node(node, at, softening_squared, sum); };
  const auto near = [&](std::uint32_t first, int size) {
    if (size == leaf_size && first / group_size != i / group_size) {
#pragma unroll
      for (int j = 0; j < leaf_size; ++j)
        add_point(tree.points[first + j], at, softening_squared, sum);
      return;
    }
    for (std::uint32_t j = first; j < first + size; ++j) {
      if (j != i) add_point(tree.points[j], at, softening_squared, sum);
    }
  };
  const std::uint32_t work = walk<Real>(tree.nodes, bounds, far, near);
  if (i < count) leapfrog(tree.bodies[i], sum, round);
  if (i % group_size == 0) tree.efforts[i / group_size] = {work, 0};
}

template <class Real>
void tree_round(cudaStream_t stream, const TreeOnGpu<Real>& tree, const Parameters& parameters,
                Index round) {
  const auto blocks = [&](std::size_t each) {
    return static_cast<unsigned>((tree.bodies.size() + each - 1) / each);
  };
  cudaMemsetAsync(tree.arrivals, 0, tree.nodes.size() * sizeof *tree.arrivals, stream);
  fit_tree<<<blocks(threads * leaf_size), threads, 0, stream>>>(
      tree, static_cast<Real>(parameters.theta));
  walk_tree<<<blocks(threads), threads, 0, stream>>>(
      tree, parameters.gravity<Real>().softening_squared, parameters.leapfrog<Real>(), round);
}

void depths(Runtime& rt, std::span<const Body<double>> bodies, Potential potential,
            std::span<double> sums) {
  sum_pairs(rt, bodies, potential, sums, AllPairs{.on = cuda});
}

}  // namespace

const GpuModule* tessera_nbody_module() {
  static const GpuModule module{
      {pair_rounds<float>, tree_round<float>}, {pair_rounds<double>, tree_round<double>}, depths};
  return &module;
}

}  // namespace tessera::apps::nbody
