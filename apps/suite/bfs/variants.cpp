// The ways to search. Any vertex of a frontier may set the level of any other, so the levels cannot
// be cut into tiles: a level is one task, whose children share the frontier.
#include <algorithm>
#include <atomic>
#include <kit/workers.hpp>
#include <parboil/dealer.hpp>
#include <tessera/cuda.hpp>
#include <tessera/ranks.hpp>

#include "bfs.hpp"

namespace tessera::apps::bfs {
namespace {

using Vertices = std::span<const Edges>;
using Targets = std::span<const Id>;
using Levels = std::span<Level>;
using Queue = std::span<Id>;

const GpuKernels& gpu() {
  static const GpuKernels& kernels = *kit::module_function<decltype(tessera_bfs_gpu_kernels)>(
      "bfs_cuda", "tessera_bfs_gpu_kernels")();
  return kernels;
}

/// Expands a tile of the frontier while other threads expand the others. Relaxed order is enough:
/// only who claims a vertex first matters, and the end of the level publishes the rest.
void expand_tile(const Search& search, Frontier& now, Id begin, Id tile) {
  constexpr Id room = 512;
  Id found[room];
  Id count = 0;
  const auto flush = [&] {
    const Id place = std::atomic_ref(now.tail).fetch_add(count, std::memory_order_relaxed);
    std::copy_n(found, std::exchange(count, 0), search.queue.data() + place);
  };
  const auto claim = [next = now.level](Level& level) {
    const std::atomic_ref shared(level);
    return shared.load(std::memory_order_relaxed) == unreached &&
           shared.exchange(next, std::memory_order_relaxed) == unreached;
  };
  for (const Id vertex : search.queue.subspan(begin, std::min(tile, now.end - begin))) {
    visit(search, vertex, claim, [&](Id target) {
      found[count++] = target;
      if (count == room) flush();
    });
  }
  flush();
}

/// Calls `expand(search, frontier)` for each level, with no runtime.
void for_each_level(State& state, kit::Run& run, const auto& expand) {
  grids::Cells<Id> queue(state.levels.size());
  const Search search{state.graph->vertices, state.graph->targets, state.levels, queue};
  start(search, state.graph->source);
  for (Frontier now = Frontier::before_source().next(); now.size() > 0; now = now.next()) {
    run.progress(now.begin, static_cast<double>(queue.size()));
    expand(search, now);
  }
}

/// The data of a search by tasks. All of it is on rank 0: a level is over before a message arrives.
class Tasks {
 public:
  Tasks(State& state, kit::Run& run)
      : run_(run),
        runtime_(run.runtime()),
        source_(state.graph->source),
        vertices_(lend(Vertices(state.graph->vertices))),
        targets_(lend(Targets(state.graph->targets))),
        levels_(lend(Levels(state.levels))),
        queue_(runtime_.vector<Id>(state.levels.size() + 1)),
        last_(runtime_.value<Frontier>()) {
    levels_.set_name("levels");
    run.changes_in_place();
    distribute(runtime_, queue_, on_rank(0));
    distribute(runtime_, last_, on_rank(0));
    const std::size_t bytes = 16 * state.levels.size() + 4 * state.graph->targets.size();
    where_ = kit::place_sweeps(runtime_, state.tile_is_given, static_cast<double>(bytes));
  }

  [[nodiscard]] bool has_gpu() const { return where_.has_gpu; }

  /// Starts the search, then calls `step(frontier)` to submit more of it until it is done.
  void repeat(const auto& step) {
    const Kernel kernel{
        "start", cpu([source = source_](Levels levels, Queue queue, Frontier& last) {
          start({{}, {}, levels, queue}, source);
          last = Frontier::before_source();
        }),
        cuda([source = source_](CudaContext& context, Levels levels, Queue queue, Frontier* last) {
          gpu().start(context.stream(), {{}, {}, levels, queue}, source, last);
        })};
    place(kernel, overwrite(levels_), write(queue_), overwrite(last_));
    for (Frontier now = Frontier::before_source().next(); now.size() > 0;
         now = runtime_.get(last_).next()) {
      run_.progress(now.begin, static_cast<double>(levels_.size()));
      step(now);
    }
    runtime_.wait();
  }

  /// The kernel gets the parts of a `Search`, and the last `Frontier`.
  void submit(const auto& kernel) {
    place(kernel, read(vertices_), read(targets_), write(levels_), write(queue_), write(last_));
  }
  void submit_anywhere(const auto& kernel) {
    runtime_.submit(kernel, read(vertices_), read(targets_), write(levels_), write(queue_),
                    write(last_));
  }

 private:
  template <class T>
  Attached<Vector<T>> lend(std::span<T> elements) {
    return attach_on(runtime_, on_rank(0), elements, elements.size());
  }

  void place(const auto& kernel, const auto&... accesses) {
    kit::submit_on(where_.only, runtime_, kernel, accesses...);
  }

  kit::Run& run_;
  Runtime& runtime_;
  Id source_;
  Attached<Vector<const Edges>> vertices_;
  Attached<Vector<const Id>> targets_;
  Attached<Vector<Level>> levels_;
  Vector<Id> queue_;
  Value<Frontier> last_;
  kit::Sweeps where_;
};

}  // namespace

void start(const Search& search, Id source) {
  std::ranges::fill(search.levels, unreached);
  search.levels[source] = 0;
  search.queue[0] = source;
}

void run_seq(State& state, kit::Run& run) {
  for_each_level(state, run, [](const Search& search, Frontier& now) {
    const auto claim = [next = now.level](Level& level) {
      if (level != unreached) return false;
      level = next;
      return true;
    };
    Id tail = now.tail;
    for (const Id vertex : search.queue.subspan(now.begin, now.size()))
      visit(search, vertex, claim, [&](Id target) { search.queue[tail++] = target; });
    now.tail = tail;
  });
}

void run_omp(State& state, kit::Run& run) {
  for_each_level(state, run, [tile = state.tile](const Search& search, Frontier& now) {
#pragma omp parallel for schedule(dynamic) if (now.size() > tile)
    for (Id begin = now.begin; begin < now.end; begin += tile)
      expand_tile(search, now, begin, tile);
  });
}

void run_base(State& state, kit::Run& run) {
  Tasks tasks(state, run);
  tasks.repeat([&](Frontier now) {
    tasks.submit(
        Kernel{"level",
               cpu([&run, now, tile = state.tile](Vertices vertices, Targets targets, Levels levels,
                                                  Queue queue, Frontier& last) {
                 last = now;
                 share(run.runtime(), "expand", now.size(), tile, [&](Id begin, Id /*end*/) {
                   expand_tile({vertices, targets, levels, queue}, last, now.begin + begin, tile);
                 });
               }),
               cuda([now](CudaContext& context, Vertices vertices, Targets targets, Levels levels,
                          Queue queue, Frontier* last) {
                 gpu().plain(context.stream(), {vertices, targets, levels, queue}, now, last);
               })});
  });
}

void run_tuned(State& state, kit::Run& run) {
  Tasks tasks(state, run);
  if (!tasks.has_gpu()) {
    tasks.submit_anywhere(Kernel{
        "search",
        cpu([&](Vertices vertices, Targets targets, Levels levels, Queue queue, Frontier&) {
          search_on_cores({vertices, targets, levels, queue}, state.graph->source, state.tile, run);
        })});
    return run.runtime().wait();
  }
  tasks.repeat([&](Frontier /*now*/) {
    tasks.submit_anywhere(Kernel{
        "levels", cuda([narrow = narrow_tiles * state.tile](CudaContext& context, Vertices vertices,
                                                            Targets targets, Levels levels,
                                                            Queue queue, Frontier* last) {
          gpu().tuned(context.stream(), {vertices, targets, levels, queue}, narrow, last);
        })});
  });
}

void warm_up(const State& /*state*/, Runtime& runtime) {
  const Graph point{.vertices = {Edges{}}, .targets = grids::Cells<Id>(spare_targets, 0)};
  parboil::rehearse<State>(runtime, {std::make_shared<Graph>(point), {unreached}, 1},
                           {run_base, run_tuned});
}

}  // namespace tessera::apps::bfs
