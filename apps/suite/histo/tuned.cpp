// The tuned variant. An image's values crowd into few of the bins, so a part clears and merges only
// those between its least value and its greatest. Every repeat finds them anew.
#include <algorithm>
#include <bit>
#include <cstring>
#include <deque>
#include <histo/histo.hpp>
#include <parboil/dealer.hpp>
#include <tessera/ranks.hpp>
#include <tessera/vectorised.hpp>

namespace tessera::apps::histo {
namespace {

constexpr Index values_a_batch = 1024;  // They are read twice, from the first cache.
constexpr Index values_a_block = 16384;
constexpr Index most_strips = 16;

/// A part's bins are all empty but for these.
struct Used {
  Index first = 0;
  Index end = 0;
};

/// A bin may go round to 0, which is cheaper than a test before each addition and happens once in
/// 256 at most. It is then listed, and the end of the list is returned.
std::uint32_t* count_batch(Values values, Bin* bins, std::uint32_t* overflowed) {
  const auto add = [&](std::uint32_t value) {
    if (++bins[value] == 0) [[unlikely]]
      *overflowed++ = value;
  };
#pragma GCC unroll 4
  for (std::size_t pair = 0; pair < values.size() / 2; ++pair) {
    std::uint64_t both = 0;  // One load serves for two.
    std::memcpy(&both, &values[2 * pair], sizeof both);
    add(static_cast<std::uint32_t>(both));
    add(static_cast<std::uint32_t>(both >> 32U));
  }
  if (values.size() % 2 == 1) add(values.back());
  return overflowed;
}

void count_part(Values values, std::span<Bin> bins, Used& used,
                std::span<std::uint32_t> overflowed) {
  std::fill(bins.begin() + used.first, bins.begin() + used.end, 0);
  std::uint32_t least = ~0U;
  std::uint32_t greatest = 0;
  std::uint32_t* listed = overflowed.data();
  for (Index first = 0; first < std::ssize(values); first += values_a_batch) {
    const Values batch =
        values.subspan(first, std::min(values_a_batch, std::ssize(values) - first));
    listed = count_batch(batch, bins.data(), listed);
    std::tie(least, greatest) = vectorised([batch, least, greatest] {
      std::pair range{least, greatest};
      for (const std::uint32_t value : batch)
        range = {std::min(range.first, value), std::max(range.second, value)};
      return range;
    });
  }
  for (const std::uint32_t bin : std::span(overflowed.data(), listed)) bins[bin] = full;
  used = {least, Index{greatest} + 1};
}

/// The bins are a grid with `State::period` in a row. A strip of its columns has a fair share of
/// the used ones, wherever they are.
void merge_strip(Range<std::span<const Bin>> parts, Range<const Used&> used, GridView<Bin> strip) {
  for (Index row = 0; row < strip.height(); ++row) std::fill_n(strip.row(row), strip.width(), 0);
  for (std::size_t i = 0; i < parts.size(); ++i) {
    const auto [first, end] = used[i];
    for (Index row = first / State::period; row * State::period < end; ++row) {
      const Index start = row * State::period + strip.origin().x;
      if (start >= end || start + strip.width() <= first) continue;
      vectorised([to = strip.row(row), from = &parts[i][start], width = strip.width()] {
        std::transform(to, to + width, from, to, [](Bin a, Bin b) { return merged(a, b); });
      });
    }
  }
}

void run_on_cores(State& state, kit::Run& run) {
  Runtime& runtime = run.runtime();
  const Parts parts(state, kit::fewest_workers(runtime, cpu), runtime.ranks());
  const Index rows = std::ssize(state.bins) / State::period;
  const Index strips = std::bit_floor<std::size_t>(std::min(parts.count, most_strips));
  const auto bins =
      attach_grid_on(runtime, on_rank(0), std::span(state.bins),
                     {.size = {State::period, rows}, .tile = {State::period / strips, rows}});

  // With two sets of histograms, no core has to wait while the last repeat is merged.
  const Index sets = parts.count > 1 ? 2 : 1;
  std::deque<Attached<Vector<const std::uint32_t>>> values;
  std::vector<std::vector<Vector<Bin>>> own(sets);
  std::vector<std::vector<Value<Used>>> used(sets);
  for (Index part = 0; part < parts.count; ++part) {
    const Rank rank = on_rank(parts.rank_of(part));
    values.push_back(attach_on(runtime, rank, parts.of(state, part), parts.of(state, part).size()));
    for (Index set = 0; set < sets; ++set) {
      distribute(runtime, own[set].emplace_back(runtime.vector<Bin>(state.bins.size())), rank);
      distribute(runtime, used[set].emplace_back(runtime.value<Used>()), rank);
    }
  }

  repeat(state, run, sets, /*gpu_alone=*/false, [&](Index set) {
    for (Index part = 0; part < parts.count; ++part)
      runtime.submit("count", count_part, read(values[part]), write(own[set][part]),
                     write(used[set][part]), scratch<std::uint32_t>(values[part].size() / 256));
    for (Index strip = 0; strip < strips; ++strip)
      runtime.submit("merge", merge_strip, read(own[set]), read(used[set]),
                     overwrite(bins.tile(strip)));
  });
}

/// A repeat is too short to fill a GPU, so they take turns among a few sets of counts and bins, and
/// overlap. More sets would fall out of its cache. The first set's bins are the result.
constexpr Index sets_on_gpu = 4;

void run_on_gpu(State& state, kit::Run& run) {
  const Kernel count_kernel{
      "count", cuda(
                   [](CudaContext& context, Values values, Index chunk, std::span<Count> counts) {
                     gpu().count_in_windows(context.stream(), values, chunk, counts);
                   },
                   capturable)};
  const Kernel drain_kernel{
      "drain", cuda([](CudaContext& context, std::span<Count> counts,
                       std::span<Bin> bins) { gpu().drain(context.stream(), counts, bins); },
                    capturable)};

  Runtime& runtime = run.runtime();
  const auto values = attach_on(runtime, on_rank(0), Values(state.values), state.values.size());
  const auto result = attach_on(runtime, on_rank(0), std::span(state.bins), state.bins.size());
  std::vector<Vector<Count>> counts;
  std::vector<Vector<Bin>> bins{result.handle()};
  for (Index set = 0; set < sets_on_gpu; ++set) {
    distribute(runtime, counts.emplace_back(runtime.vector<Count>(result.size())), on_rank(0));
    if (set > 0)
      distribute(runtime, bins.emplace_back(runtime.vector<Bin>(result.size())), on_rank(0));
  }
  repeat(state, run, sets_on_gpu, /*gpu_alone=*/true, [&](Index set) {
    runtime.submit(count_kernel, read(values), state.tile != 0 ? state.tile : values_a_block,
                   write(counts[set]));
    runtime.submit(drain_kernel, write(counts[set]), overwrite(bins[set]));
  });
}

}  // namespace

void run_tuned(State& state, kit::Run& run) {
  const double bytes = 4.0 * state.values.size() + 5.0 * sets_on_gpu * state.bins.size();
  (kit::place_sweeps(run.runtime(), false, bytes).has_gpu ? run_on_gpu : run_on_cores)(state, run);
}

void warm_up(const State& /*state*/, Runtime& runtime) {
  const State small{.values = {0},
                    .width = 1,
                    .height = 1,
                    .bins = std::vector<Bin>(State::period),
                    .repeats = 1};
  parboil::rehearse(runtime, small, {run_base, run_tuned});
}

}  // namespace tessera::apps::histo
