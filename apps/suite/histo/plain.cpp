// The variants seq, omp and base.
#include <algorithm>
#include <deque>
#include <histo/histo.hpp>
#include <parboil/dealer.hpp>
#include <tessera/ranks.hpp>
#include <tessera/vectorised.hpp>

namespace tessera::apps::histo {
namespace {

constexpr Index least_values_a_part = 16384;
constexpr Index most_parts = 256;
constexpr Index most_bytes_of_parts = Index{1} << 30U;
/// Another rank's histogram has to be sent, which pays only with so many values for each bin.
constexpr Index least_values_a_bin_sent = 32;
/// Between two moves of the progress bar. After each, a GPU has to fetch the image again.
constexpr Index values_a_look = Index{1} << 30U;
constexpr Index values_a_look_on_gpu = Index{1} << 35U;

void count(Values values, std::span<Bin> bins) {
  std::ranges::fill(bins, 0);
  for (const std::uint32_t value : values) count_one(bins[value]);
}

/// `part` starts where `bins` does. With `first`, the bins count as empty.
void merge(const Bin* part, bool first, std::span<Bin> bins) {
  if (first) {
    std::copy_n(part, bins.size(), bins.begin());
    return;
  }
  vectorised([part, bins] {
    std::transform(bins.begin(), bins.end(), part, bins.begin(),
                   [](Bin a, Bin b) { return merged(a, b); });
  });
}

void report(const State& state, kit::Run& run, Index done) {
  run.progress(static_cast<double>(done), static_cast<double>(state.repeats));
}

}  // namespace

Parts::Parts(const State& state, Index cores, int all_ranks) {
  const Index workers = std::max<Index>(cores, 1);
  const Index values = std::ssize(state.values);
  const Index bins = std::ssize(state.bins);
  const bool tiled = state.tile != 0;
  if (tiled || values / all_ranks / workers >= least_values_a_bin_sent * bins) ranks = all_ranks;
  count = tiled ? (values - 1) / state.tile + 1
                : std::min(workers * ranks, values / least_values_a_part);
  count = std::max<Index>(std::min({count, most_parts, most_bytes_of_parts / bins}), 1);
}

Values Parts::of(const State& state, Index part) const {
  const Index values = std::ssize(state.values);
  const Index first = values * part / count;
  return Values(state.values).subspan(first, values * (part + 1) / count - first);
}

const GpuKernels& gpu() {
  static const GpuKernels& kernels =
      *kit::module_function<decltype(histo_kernels)>("histo_cuda", "histo_kernels")();
  return kernels;
}

void repeat(const State& state, kit::Run& run, Index rotation, bool gpu_alone,
            const std::function<void(Index)>& submit) {
  Runtime& runtime = run.runtime();
  const Index rounds = state.repeats / rotation;
  if (rounds > 0) {
    const Graph round = runtime.record([&] {
      for (Index i = 0; i < rotation; ++i) submit(i);
    });
    const Index work = std::ssize(state.values) + std::ssize(state.bins) / 16;
    const Index most = gpu_alone ? values_a_look_on_gpu : values_a_look;
    const Index a_look = std::max<Index>(most / (rotation * work), 1);
    for (Index done = 0; done < rounds; done += a_look) {
      if (done > 0) runtime.wait();
      report(state, run, done * rotation);
      runtime.replay(round, std::min(a_look, rounds - done));
    }
  }
  for (Index i = 0; i < state.repeats % rotation; ++i) submit(i);
  runtime.wait();
}

void run_seq(State& state, kit::Run& run) {
  for (Index done = 0; done < state.repeats; ++done) {
    report(state, run, done);
    count(state.values, state.bins);
  }
}

void run_omp(State& state, kit::Run& run) {
  const Parts parts(state, run.runtime().machine().count(cpu), 1);
  if (parts.count == 1) return run_seq(state, run);
  const Index bins = std::ssize(state.bins);
  std::vector<std::vector<Bin>> own(parts.count);
  for (Index done = 0; done < state.repeats; ++done) {
    report(state, run, done);
#pragma omp parallel
    {
#pragma omp for schedule(static)
      for (Index part = 0; part < parts.count; ++part) {
        own[part].resize(bins);
        count(parts.of(state, part), own[part]);
      }
#pragma omp for schedule(static) nowait
      for (Index first = 0; first < bins; first += State::period) {
        for (Index part = 0; part < parts.count; ++part)
          merge(&own[part][first], part == 0, std::span(state.bins).subspan(first, State::period));
      }
    }
  }
}

void run_base(State& state, kit::Run& run) {
  using Histograms = Range<std::span<const Bin>>;
  const Kernel count_kernel{
      "count", cpu([](Values values, std::span<Count> /*counts*/, std::span<Bin> bins) {
        count(values, bins);
      }),
      cuda([](CudaContext& context, Values values, std::span<Count> counts,
              std::span<Bin> bins) { gpu().count(context.stream(), values, counts, bins); },
           capturable)};
  const Kernel merge_kernel{
      "merge", cpu([](Histograms parts, Index first, std::span<Bin> bins) {
        for (std::size_t i = 0; i < parts.size(); ++i) merge(&parts[i][first], i == 0, bins);
      }),
      cuda(
          [](CudaContext& context, Histograms parts, Index first, std::span<Bin> bins) {
            for (std::size_t i = 0; i < parts.size(); ++i)
              gpu().merge(context.stream(), parts[i].data() + first, i == 0, bins);
          },
          capturable)};

  Runtime& runtime = run.runtime();
  const Index bins = std::ssize(state.bins);
  parboil::Dealer dealer(run, state.tile != 0, 4.0 * state.values.size() + 5.0 * bins);
  const Index cores = kit::fewest_workers(runtime, cpu);
  const Parts parts(state, dealer.gpu_alone() ? 1 : cores, runtime.ranks());
  const Index counts = kit::on_every_rank(runtime, runtime.machine().count(cuda) == 0) ? 0 : bins;

  // A lone part is counted straight into the result. Else a task merges each slice of that.
  const Index slice = ((bins / State::period - 1) / parts.count + 1) * State::period;
  std::deque<Attached<Vector<Bin>>> slices;
  for (Index first = 0; first < bins; first += slice) {
    const auto own = std::span(state.bins).subspan(first, std::min(slice, bins - first));
    slices.push_back(attach_on(runtime, on_rank(0), own, own.size()));
  }
  std::deque<Attached<Vector<const std::uint32_t>>> values;
  std::vector<Vector<Bin>> own;
  for (Index part = 0; part < parts.count; ++part) {
    const Rank rank = on_rank(parts.rank_of(part));
    values.push_back(attach_on(runtime, rank, parts.of(state, part), parts.of(state, part).size()));
    own.push_back(parts.count == 1 ? slices[0].handle() : runtime.vector<Bin>(bins));
    if (parts.count > 1) distribute(runtime, own.back(), rank);
  }

  repeat(state, run, 1, dealer.gpu_alone(), [&](Index /*turn*/) {
    for (Index part = 0; part < parts.count; ++part) {
      dealer.give(parts.rank_of(part), count_kernel, read(values[part]), scratch<Count>(counts),
                  overwrite(own[part]));
    }
    for (Index i = 0; i < std::ssize(slices) && parts.count > 1; ++i)
      dealer.give(0, merge_kernel, read(own), i * slice, overwrite(slices[i]));
  });
}

}  // namespace tessera::apps::histo
