// The four variants. A piece of work is a part of each of a few sets, and has counts of its own.
#include <numbers>
#include <parboil/dealer.hpp>
#include <parboil/pieces.hpp>
#include <tessera/cuda.hpp>
#include <tessera/detail/rounding.hpp>
#include <tessera/ranks.hpp>
#include <tessera/vectorised.hpp>

#include "groups.hpp"
#include "tpacf.hpp"

namespace tessera::apps::tpacf {
namespace {

using detail::divide_up;

// Pairs for a few milliseconds on a core.
constexpr Index plain_pairs_a_piece = Index{1} << 20U;

/// The tuned kernel is quicker, so its pieces are larger, as long as there are enough of them.
Index tuned_pairs_a_piece(const State& state) {
  constexpr double enough = 256;
  const auto points = static_cast<double>(state.points_a_set);
  const double pairs = static_cast<double>(state.sets) * points * points;
  return static_cast<Index>(
      std::clamp<double>(pairs / enough, plain_pairs_a_piece, 8 * plain_pairs_a_piece));
}

/// How the work is cut: into layers of sets, and each layer into parts.
struct Cut {
  Index sets_a_layer;
  Index points_a_part;
  Index layers;
  Index parts;

  Cut(const State& state, Index pairs_a_piece, int gpus = 0) {
    const Index points = state.points_a_set;
    // A GPU counts in one layer while it receives the next. A launch takes 65,535 sets at most.
    constexpr Index layers_a_gpu = 4;
    constexpr Index most_sets = 4096;
    if (gpus > 0) {
      sets_a_layer = divide_up(state.sets, layers_a_gpu * gpus);
      points_a_part = divide_up(points, divide_up(gpus, state.sets));
    } else {
      sets_a_layer = state.tile != 0 ? state.tile / points : pairs_a_piece / 8 / (points * points);
      points_a_part = state.tile != 0 ? state.tile : divide_up(pairs_a_piece, points);
    }
    sets_a_layer = std::clamp<Index>(sets_a_layer, 1, most_sets);
    points_a_part = detail::round_up(points_a_part, group_size);
    layers = divide_up(state.sets, sets_a_layer);
    parts = divide_up(points, points_a_part);
  }

  [[nodiscard]] Index pieces() const { return layers * parts; }

  /// Among `count` elements that hold `points_each`.
  [[nodiscard]] Part part(Index index, Index count, Index points_each = 1) const {
    const Index length = points_a_part / points_each;
    return {index * length, std::min((index + 1) * length, count)};
  }
};

void add_plainly(Point own, const Point* others, Index count, std::array<Count, bins>& counts) {
  const double* cosines = edges().cosines;
  vectorised([&] {
    for (Index j = 0; j < count; ++j) {
      const int bin = bin_of(own, others[j], cosines);
      if (bin >= 0 && bin < bins) ++counts[bin];
    }
  });
}

Counts count_plainly(Points observed, Points sets, Part part) {
  Counts counts{};
  for (Index row = 0; row < sets.height(); ++row) {
    const Index set = sets.origin().y + row;
    const Point* points = sets.row(row);
    for (Index i = part.first; i < part.end; ++i) {
      add_plainly(points[i], points + i + 1, sets.width() - i - 1, counts[pairing_within(set)]);
      if (set != 0) add_plainly(points[i], observed.row(0), observed.width(), counts[dr]);
    }
  }
  return counts;
}

void add(const Counts& piece, Counts& total) {
  for (int pairing = 0; pairing < pairings; ++pairing)
    for (int bin = 0; bin < bins; ++bin) total[pairing][bin] += piece[pairing][bin];
}

void run_loop(State& state, kit::Run& run, parboil::Loop loop) {
  const Index points = state.points_a_set;
  const Cut cut(state, plain_pairs_a_piece);
  const auto rows = [&](Index first, Index count) {
    const Box box{{0, first, 0}, {points, std::min(count, state.sets - first), 1}};
    return Points(&state.points[first * points], box, points, 0);
  };
  state.counts = {};
  parboil::for_each_piece(run, loop, cut.pieces(), [&](Index piece) {
    const Counts counts =
        count_plainly(rows(0, 1), rows(piece / cut.parts * cut.sets_a_layer, cut.sets_a_layer),
                      cut.part(piece % cut.parts, points));
#pragma omp critical
    add(counts, state.counts);
  });
}

/// What `base` and `tuned` share.
class Tasks {
 public:
  Tasks(State& state, kit::Run& run, Index pairs_a_piece)
      : state_(state),
        runtime_(run.runtime()),
        // Points, groups and keys.
        dealer_(run, state.tile != 0, 70.0 * static_cast<double>(state.points.size())),
        cut_(state, pairs_a_piece, dealer_.gpu_alone() ? runtime_.ranks() : 0),
        points_(
            runtime_.attach_grid(std::span<const Point>(state.points), shape(state.points_a_set))) {
    points_.set_name("points");
  }

  [[nodiscard]] const Grid<const Point>& points() const { return points_; }

  Grid<Group> make_all_groups() {
    using Keys = std::span<std::uint64_t>;
    const Kernel sort{"groups", cpu(make_groups),
                      cuda([](CudaContext& context, Points sets, GridView<Group> out, Keys keys) {
                        kit::module_function<decltype(tessera_tpacf_groups)>(
                            "tpacf_cuda", "tessera_tpacf_groups")(context.stream(), sets, out,
                                                                  keys);
                      })};
    auto groups = runtime_.grid<Group>(shape(divide_up(state_.points_a_set, group_size)));
    groups.set_name("groups");
    for (Index layer = 0; layer < cut_.layers; ++layer) {
      dealer_.give(owner(groups.tile(0, layer)), sort, read(points_.tile(0, layer)),
                   overwrite(groups.tile(0, layer)),
                   scratch<std::uint64_t>(cut_.sets_a_layer * keys_for(state_.points_a_set)));
    }
    return groups;
  }

  /// `sets` has a row for each, of elements that hold `points_each`.
  template <class Element, class View>
  void count(const char* name, const Grid<Element>& sets, Index points_each,
             Counts (*on_core)(View, View, Part), const char* launcher) {
    using Launch = void(void*, const Edges&, View, View, Part, Counts*);
    using Out = GridView<Counts>;
    const Kernel kernel{
        name, cpu([this, on_core](View observed, View some, Part part, Out counts) {
          counts(0) = on_core(observed, some, part);
          dealer_.one_done(cut_.pieces());
        }),
        cuda([launcher](CudaContext& context, View observed, View some, Part part, Out counts) {
          kit::module_function<Launch>("tpacf_cuda", launcher)(context.stream(), edges(), observed,
                                                               some, part, counts.row(0));
        })};
    const bool gathers = runtime_.rank() == 0;
    require_memory(static_cast<double>(cut_.pieces()) * sizeof(Counts), "the tasks' counts");
    std::vector<Counts> of_pieces(gathers ? cut_.pieces() : 0);
    const auto counts = attach_grid_on(runtime_, on_rank(0), std::span(of_pieces),
                                       {.size = {cut_.pieces()}, .tile = {1}});
    const Index width = sets.size().x;
    for (Index piece = 0; piece < cut_.pieces(); ++piece) {
      dealer_.deal(
          kernel, read(sets.block({0, 0}, {width, 1})), read(sets.tile(0, piece / cut_.parts)),
          cut_.part(piece % cut_.parts, width, points_each), overwrite(counts.tile(piece)));
    }
    runtime_.wait();
    state_.counts = {};
    for (const Counts& piece : of_pieces) add(piece, state_.counts);
  }

 private:
  [[nodiscard]] GridShape shape(Index width) const {
    return {.size = {width, state_.sets}, .tile = {width, cut_.sets_a_layer}};
  }

  State& state_;
  Runtime& runtime_;
  parboil::Dealer dealer_;
  Cut cut_;
  Attached<Grid<const Point>> points_;
};

}  // namespace

const Edges& edges() {
  static const Edges all = [] {
    Edges made{};
    for (int k = 0; k < edge_count; ++k) {
      const double angle = std::pow(10, k / 5.0) / 60 * (std::numbers::pi / 180);
      made.cosines[k] = std::cos(angle);
      made.chords[k] = 2 * std::sin(angle / 2);
    }
    return made;
  }();
  return all;
}

void run_seq(State& state, kit::Run& run) { run_loop(state, run, parboil::Loop::sequential); }
void run_omp(State& state, kit::Run& run) { run_loop(state, run, parboil::Loop::parallel); }

void run_base(State& state, kit::Run& run) {
  Tasks tasks(state, run, plain_pairs_a_piece);
  tasks.count("plain pairs", tasks.points(), 1, count_plainly, "tessera_tpacf_base");
}

void run_tuned(State& state, kit::Run& run) {
  Tasks tasks(state, run, tuned_pairs_a_piece(state));
  tasks.count("pairs", tasks.make_all_groups(), group_size, count_groups, "tessera_tpacf_tuned");
}

void warm_up(const State& /*state*/, Runtime& runtime) {
  const State small{.sets = 2, .points_a_set = 1, .points = {{1, 0, 0}, {1, 0, 0}}};
  parboil::rehearse(runtime, small, {run_base, run_tuned});
}

}  // namespace tessera::apps::tpacf
