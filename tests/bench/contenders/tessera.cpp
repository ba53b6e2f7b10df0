// Tessera with its default settings, used as any program would use it.
#include <sys/resource.h>

#include <ctime>
#include <stdexcept>
#include <tessera/tessera.hpp>
#include <thread>

#include "bench/harness/harness.hpp"

namespace bench {
namespace {

namespace ts = tessera;

class Submit : public Runner {
 public:
  Submit(ts::Runtime& rt, const Shape& shape) : rt_(rt), shape_(shape) {
    for (std::size_t i = 0; i < shape.cell_count; ++i) cells_.push_back(rt.value<Cell>());
  }

  void submit_all() {
    for (const Step& step : shape_.steps) submit(step);
  }
  void run() override {
    submit_all();
    rt_.wait();
  }
  std::uint64_t value(std::size_t cell) override { return rt_.get(cells_[cell]).value; }

 private:
  void submit(const Step& step) {
    const auto body = [salt = step.salt, spin_ns = step.spin_ns](Cell& cell, const auto&... reads) {
      update(cell, (std::uint64_t{0} + ... + sum(reads)), salt, spin_ns);
    };
    const auto target = ts::write(cells_[step.target]);
    const auto input = [&](std::size_t i) { return ts::read(cells_[step.reads[i]]); };
    switch (step.read_count) {
      case 0:
        return rt_.submit("step", body, target);
      case 1:
        return rt_.submit("step", body, target, input(0));
      case 2:
        return rt_.submit("step", body, target, input(0), input(1));
      case 3:
        return rt_.submit("step", body, target, input(0), input(1), input(2));
      default:
        return rt_.submit("step", body, target,
                          ts::read(std::span(cells_).subspan(step.reads[0], step.read_count)));
    }
  }

  static std::uint64_t sum(const Cell& cell) { return cell.value; }
  static std::uint64_t sum(const ts::Range<const Cell&>& range) {
    std::uint64_t total = 0;
    for (const Cell& cell : range) total += cell.value;
    return total;
  }

  ts::Runtime& rt_;
  const Shape& shape_;
  std::vector<ts::Value<Cell>> cells_;
};

class Replay final : public Submit {
 public:
  Replay(ts::Runtime& rt, const Shape& shape)
      : Submit(rt, shape), rt_(rt), graph_(rt.record([this] { submit_all(); })) {}

  void run() override {
    rt_.replay(graph_);
    rt_.wait();
  }

 private:
  ts::Runtime& rt_;
  ts::Graph graph_;
};

// Recursive tasks find their runtime here, as the peers' do, and not in their closures.
ts::Runtime* runtime = nullptr;

struct Group {
  static void run(const auto& function) { runtime->submit("call", function); }
  static void wait() { runtime->wait(); }
};
template <std::size_t capacity>
using Children = ThroughLocals<Group, capacity>;

/// Children whose results are data that the runtime manages.
template <std::size_t capacity>
class ThroughValues {
 public:
  template <class Function>
  void spawn(Function function) {
    auto& result = results_[count_++] = runtime->value<std::uint64_t>();
    runtime->submit(
        "call", [function](std::uint64_t& out) { out = function(); }, ts::overwrite(result));
  }
  std::uint64_t sum() {
    runtime->wait();
    std::uint64_t total = 0;
    for (std::size_t i = 0; i < count_; ++i) total += runtime->get(results_[i]);
    return total;
  }

 private:
  std::array<ts::Value<std::uint64_t>, capacity> results_;
  std::size_t count_ = 0;
};

void one_task(ts::Runtime& rt, std::uint64_t& counter) {
  rt.submit("count", [&counter] { ++counter; });
  rt.wait();
}

/// Submits millions of tasks with no wait, by going over a small stencil again and again.
void measure_flood(const Request& request, ts::Runtime& rt) {
  constexpr std::size_t passes_per_million = 125;
  const Shape shape = make_shape("stencil", 1'000'000 / passes_per_million);
  Submit runner(rt, shape);
  std::vector<std::uint64_t> expected(shape.cell_count);
  const auto flood = [&](std::size_t millions) {
    const std::size_t passes = millions * passes_per_million;
    const double ns = time_ns([&] {
      for (std::size_t pass = 0; pass < passes; ++pass) runner.submit_all();
      rt.wait();
    });
    for (std::size_t pass = 0; pass < passes; ++pass) run_in_order(shape, expected);
    check(runner, expected);
    return ns / static_cast<double>(passes * shape.steps.size());
  };
  flood(1);
  report("ns", flood(request.millions));
  rusage usage{};
  getrusage(RUSAGE_SELF, &usage);
  report("megabytes", static_cast<double>(usage.ru_maxrss) * 1024 / 1e6);
}

void measure_idle(ts::Runtime& rt) {
  const auto sleep = [] { std::this_thread::sleep_for(std::chrono::seconds(1)); };
  const auto percent_of_a_core = [](const auto& function) {
    const std::clock_t before = std::clock();
    const double seconds = time_ns(function) / 1e9;
    return 100 * static_cast<double>(std::clock() - before) / CLOCKS_PER_SEC / seconds;
  };
  // Every worker is woken first, so that going back to sleep counts.
  for (std::size_t i = 0; i < 10 * rt.machine().workers.size(); ++i) {
    rt.submit("spin", [] { spin(200'000); });
  }
  rt.wait();
  report("no_task_percent", percent_of_a_core(sleep));
  report("one_task_percent", percent_of_a_core([&] {
           rt.submit("sleep", sleep);
           rt.wait();
         }));
}

void measure_start(const Request& request, ts::Options options) {
  options.devices = "none";
  const auto start_and_stop = [&] {
    return time_ns([&] {
      ts::Runtime rt(options);
      std::uint64_t counter = 0;
      one_task(rt, counter);
      if (counter != 1) throw std::runtime_error("wrong result: the task did not run once");
    });
  };
  report("first_ms", start_and_stop() / 1e6);
  report("later_ms", median_of_runs(request, start_and_stop) / 1e6);
}

void program(const Request& request) {
  const ts::Options options{
      .scheduler = request.scheduler, .cpus = request.cpus, .trace = request.trace};
  if (request.measure == "start") return measure_start(request, options);
  ts::Runtime rt(options);
  if (request.measure == "flood") return measure_flood(request, rt);
  if (request.measure == "idle") return measure_idle(rt);

  runtime = &rt;
  Contender contender;
  contender.about = "Tessera (policy " + rt.scheduler_name() + ", " +
                    std::to_string(rt.machine().workers.size() - request.cpus) + " devices)";
  contender.make_runner = [&](const Shape& shape) -> std::unique_ptr<Runner> {
    if (request.mode == "replay") return std::make_unique<Replay>(rt, shape);
    return std::make_unique<Submit>(rt, shape);
  };
  contender.recurse = [&](const Recursion& recursion) {
    const auto first_call = request.mode == "values" ? solve<ThroughValues> : solve<Children>;
    std::uint64_t answer = 0;
    rt.submit("first call", [&] { answer = first_call(recursion); });
    rt.wait();
    return answer;
  };
  contender.one_task = [&](std::uint64_t& counter) { one_task(rt, counter); };
  measure(request, contender);
  runtime = nullptr;
}

}  // namespace
}  // namespace bench

int main(int argc, char** argv) { return bench::serve(argc, argv, bench::program); }
