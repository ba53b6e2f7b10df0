// A graph as a program on the real runtime, with stand-ins for GPUs where the case wants some.
#include <fmt/core.h>

#include <atomic>
#include <cstdlib>
#include <cstring>
#include <tessera/driver.hpp>
#include <tessera/runtime.hpp>

#include "check.hpp"

namespace tessera::lab {
namespace {

// Long enough for several workers to be busy at once, and short enough for hundreds of tasks.
constexpr double nanoseconds_a_cost = 5000;
constexpr Index tile_side = 8;

/// Has a memory of its own, and does all that it is given at once. It is of the kind `cuda`, so a
/// policy that asks for that kind treats it as it would a GPU.
class StandInGpu final : public Device {
 public:
  explicit StandInGpu(int number) : number_(number) {}

  [[nodiscard]] DeviceInfo info() const override {
    return {.kind = cuda,
            .number = number_,
            .description = "stand-in",
            .memory_bytes = 1 << 30,
            .task_streams = 2,
            .speed = 4,
            .link_bytes_per_second = 1e10,
            .link_latency = 1e-6};
  }

  std::byte* allocate(std::size_t bytes) override {
    return static_cast<std::byte*>(std::aligned_alloc(256, (bytes / 256 + 1) * 256));
  }
  void release(std::byte* memory, std::size_t /*bytes*/) noexcept override { std::free(memory); }
  void pin(std::byte* /*host*/, std::size_t /*bytes*/) noexcept override {}
  void unpin(std::byte* /*host*/) noexcept override {}

  void copy(int /*stream*/, Direction /*direction*/, std::span<const Copy> copies) override {
    for (const Copy& copy : copies) {
      for (std::size_t row = 0; row < copy.planes * copy.rows; ++row)
        std::memcpy(row_at(copy.to, copy, row), row_at(copy.from, copy, row), copy.row_bytes);
    }
  }
  void fill(int /*stream*/, const Copy& region, std::span<const std::byte> element) override {
    for (std::size_t row = 0; row < region.planes * region.rows; ++row) {
      for (std::size_t at = 0; at < region.row_bytes; ++at)
        row_at(region.to, region, row)[at] = element[at % element.size()];
    }
  }
  /// The suite's kernels never look at their context.
  void launch(int /*stream*/, const std::function<void(void*)>& task) override { task(this); }

  Event record(int /*stream*/, bool /*timed*/) override { return new std::int64_t(clock_now()); }
  void wait(int /*stream*/, Event /*event*/) override {}
  bool reached(Event /*event*/) override { return true; }
  std::int64_t time_of(Event event) override { return *static_cast<std::int64_t*>(event); }
  void recycle(Event event) noexcept override { delete static_cast<std::int64_t*>(event); }

 private:
  static std::byte* row_at(const Strided& side, const Copy& copy, std::size_t row) {
    return side.data + row / copy.rows * side.plane_pitch + row % copy.rows * side.row_pitch;
  }

  int number_;
};

class Program {
 public:
  Program(Runtime& runtime, const TaskGraph& graph, Watch& watch)
      : rt_(runtime), graph_(graph), watch_(watch), runs_(graph.tasks.size()) {
    for (const TaskGraph::Store& store : graph.stores) {
      const auto side = [&](int axis) {
        return (store.size[axis] + store.tile[axis] - 1) / store.tile[axis];
      };
      const Matrix<double> matrix =
          rt_.matrix<double>(side(0) * tile_side, side(1) * tile_side, tile_side);
      std::vector<MatrixBlock<double>>& tiles = tiles_.emplace_back();
      for (Index tile = 0; tile < side(0) * side(1); ++tile)
        tiles.push_back(matrix.tile(tile % side(0), tile / side(0)));
    }
    for (std::size_t datum = 0; datum < graph.data.size(); ++datum)
      vectors_.push_back(rt_.vector<double>(tile_side));
  }

  void run() {
    // Behind a gate, the first tasks become ready together however quick the workers are.
    gate_.push_back(rt_.vector<double>(1));
    {
      const auto closed = rt_.acquire(write(gate_.front()));
      submit_children_of(TaskGraph::none);
    }
    rt_.wait();
    gate_.clear();
    submit_children_of(TaskGraph::none);
    rt_.replay(rt_.record([&] { submit_children_of(TaskGraph::none); }), 2);
    rt_.wait();

    for (TaskGraph::Id task = 0; task < runs_.size(); ++task) {
      if (runs_[task] == 4) continue;
      throw Error(fmt::format("task '{}' was submitted 4 times, but ran {} times",
                              graph_.name_of(task), runs_[task].load()));
    }
  }

 private:
  struct Handles {
    std::vector<MatrixBlock<double>> tiles;
    std::vector<Vector<double>> vectors;
  };

  /// Returns whether there were any.
  bool submit_children_of(TaskGraph::Id parent) {
    bool any = false;
    for (TaskGraph::Id task = 0; task < graph_.tasks.size(); ++task) {
      if (graph_.tasks[task].parent != parent) continue;
      submit(task);
      any = true;
    }
    return any;
  }

  void submit(TaskGraph::Id id) {
    const TaskGraph::Task& task = graph_.tasks[id];
    Handles reads;
    Handles writes;
    Handles commutes;
    if (task.parent == TaskGraph::none) reads.vectors = gate_;
    for (const TaskGraph::Use& use : graph_.uses_of(id)) {
      Handles& handles =
          use.mode == Mode::read ? reads : (use.mode == Mode::commute ? commutes : writes);
      const TaskGraph::Data& datum = graph_.data[use.data];
      if (datum.store == TaskGraph::none) {
        handles.vectors.push_back(vectors_[use.data]);
      } else {
        handles.tiles.push_back(tiles_[datum.store].at(datum.tile));
      }
    }

    const auto work = [this, id](const auto&... /*views*/) { perform(id); };
    const Kernel kernel{std::string(graph_.name_of(id)), cpu(work), cuda(work)};
    const auto submit_with = [&](auto... place) {
      rt_.submit(kernel, read(reads.tiles), read(reads.vectors), write(writes.tiles),
                 write(writes.vectors), commute(commutes.tiles), commute(commutes.vectors),
                 priority(task.priority), cost(task.cost.value_or(1)), place...);
    };
    if (task.worker >= 0) return submit_with(on(task.worker));
    if (task.kinds == Kind(cuda).bit()) return submit_with(on(cuda));
    if (task.kinds == Kind(cpu).bit() && !rt_.machine().links.empty()) return submit_with(on(cpu));
    submit_with();
  }

  void perform(TaskGraph::Id task) {
    const double time = nanoseconds_a_cost * std::min(graph_.tasks[task].cost.value_or(1), 100.0);
    for (const std::int64_t start = clock_now(); static_cast<double>(clock_now() - start) < time;) {
    }
    ++runs_[task];
    watch_.note_progress();
    if (submit_children_of(task)) rt_.wait();
  }

  Runtime& rt_;
  const TaskGraph& graph_;
  Watch& watch_;
  std::vector<std::atomic<int>> runs_;
  std::vector<std::vector<MatrixBlock<double>>> tiles_;  // For each store.
  std::vector<Vector<double>> vectors_;                  // For each datum that is in no store.
  std::vector<Vector<double>> gate_;                     // One or none.
};

}  // namespace

bool run_for_real(const TestMachine& machine, const TaskGraph& graph, Watch& watch) {
  unsetenv("TESSERA_TRACE");
  Options options{
      .scheduler = Watch::policy, .cpus = machine.cpus, .devices = "cuda0", .cost_models = "none"};
  if (machine.sort != TestMachine::Sort::real_gpu) {
    register_driver(cuda, true, [&] {
      Discovery found;
      for (int gpu = 0; gpu < machine.gpus; ++gpu)
        found.devices.push_back(std::make_unique<StandInGpu>(gpu));
      return found;
    });
    options.devices = machine.gpus > 0 ? "cuda" : "none";
  }
  bool started = false;
  try {
    Runtime runtime(options);
    started = true;
    Program(runtime, graph, watch).run();
  } catch (const DeviceError&) {
    if (started || machine.sort != TestMachine::Sort::real_gpu) throw;
  }
  return started;
}

}  // namespace tessera::lab
