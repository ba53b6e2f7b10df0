// Cost models are given made-up times here, so no test depends on how long anything takes.
#include <gmock/gmock.h>

#include <cmath>
#include <filesystem>
#include <tessera/runtime.hpp>
#include <tessera/scheduler.hpp>
#include <thread>

#include "cost_model.hpp"
#include "support/test_data.hpp"
#include "support/test_device.hpp"
#include "unit/drivers/scoped_variable.hpp"

namespace tessera::testing {
namespace {

namespace fs = std::filesystem;
using ::testing::HasSubstr;
using ::testing::ThrowsMessage;

/// One run of a program on a core and a GPU. It stores its times when it ends.
class ProgramRun {
 public:
  explicit ProgramRun(const std::string& file = "", const std::string& gpu = "a GPU")
      : gpu_{.index = 1, .kind = cuda, .description = gpu, .memory = 1},
        costs({.cost_models = file}, machine_) {}
  ~ProgramRun() { costs.store(); }

  /// 0 if it is unknown.
  double predict(Kind kind, std::size_t bytes = 1000, std::string_view name = "k") {
    return costs.model_of(nullptr, name, bytes).predict(kind).value_or(0);
  }
  ProgramRun& add(Kind kind, double seconds, int times = 1, std::size_t bytes = 1000,
                  std::string_view name = "k") {
    for (int i = 0; i < times; ++i) costs.model_of(nullptr, name, bytes).add(kind, seconds);
    return *this;
  }

 private:
  WorkerInfo core_{.description = "a core"};
  WorkerInfo gpu_;
  Machine machine_{.workers = {Worker(core_), Worker(gpu_)}};

 public:
  detail::CostModel costs;
};

TEST(CostModel, KeepsNamesSizesAndKindsApart) {
  ProgramRun run;
  run.add(cpu, 2).add(cuda, 0.5, 2).add(cpu, 7, 1, 1000, "other").add(cpu, 3, 1, 1100);
  EXPECT_EQ(run.predict(cpu), 2);
  EXPECT_EQ(run.predict(cuda), 0.5);
  EXPECT_EQ(run.predict(cpu, 1000, "other"), 7);
  EXPECT_EQ(run.predict(cpu, 1100), 3);
  EXPECT_EQ(run.predict(cuda, 1000, "other"), 0);
}

TEST(CostModel, IsNotMovedByASlowFirstCallOrAnOutlier) {
  ProgramRun run;
  EXPECT_EQ(run.add(cuda, 500).predict(cuda), 0);
  EXPECT_EQ(run.add(cuda, 1).predict(cuda), 1);
  EXPECT_EQ(run.add(cpu, 500).add(cpu, 2).predict(cpu), 2);
  EXPECT_EQ(run.add(cpu, 2, 5).add(cpu, 900).predict(cpu), 2);
  EXPECT_EQ(run.add(cpu, 8, 3).predict(cpu), 8) << "a lasting change has to be followed";
}

TEST(CostModel, PredictsUnseenSizesDespiteOneBadTime) {
  const auto law = [](double bytes) { return 1e-6 * std::pow(bytes, 1.5); };
  ProgramRun run;
  run.add(cpu, law(1000), 1, 1000);
  EXPECT_NEAR(run.predict(cpu, 1500), 1.5 * law(1000), 1e-6);
  EXPECT_EQ(run.predict(cpu, 3000), 0) << "one size says nothing of a slope";
  for (const int bytes : {2000, 8000, 16000}) run.add(cpu, law(bytes), 1, bytes);
  run.add(cpu, 50 * law(4000), 1, 4000);
  for (const int bytes : {1500, 3000, 5000, 200000})
    EXPECT_NEAR(run.predict(cpu, bytes) / law(bytes), 1, 1e-3) << bytes;
  EXPECT_EQ(run.predict(cpu, 100'000'000), 0);
  EXPECT_EQ(run.predict(cuda, 3000), 0);
}

TEST(CostModel, KnowsItsMeanRelativeError) {
  ProgramRun run;
  EXPECT_EQ(run.add(cpu, 1).costs.prediction_error(), std::nullopt);
  EXPECT_EQ(run.add(cpu, 1).add(cpu, 2).costs.prediction_error(), 0.25);
}

TEST(CostModel, SamplesShortTasksAndStillSeesAChangeAtOnce) {
  ProgramRun().add(cpu, 1e-6, 16000);
  EXPECT_NEAR(static_cast<double>(read_costs(costs_file()).times.at(0).samples), 1000, 200);
  EXPECT_NEAR(ProgramRun().add(cpu, 5e-6, 2).predict(cpu), 5e-6, 1e-9);
}

TEST(StoredCosts, ServeTheNextRunOnTheSameHardwareOnly) {
  ProgramRun().add(cpu, 2, 3).add(cuda, 0.5, 3).add(cpu, 8, 3, 2000);
  EXPECT_EQ(ProgramRun().predict(cuda), 0.5);
  EXPECT_NEAR(ProgramRun().predict(cpu, 4000), 32, 1e-3);
  EXPECT_NEAR(read_costs(costs_file()).time("k", "cpu", 4000).value(), 32, 1e-3);
  EXPECT_EQ(ProgramRun("", "another GPU").predict(cuda), 0);
  ProgramRun("", "another GPU").add(cuda, 9, 2);
  EXPECT_EQ(ProgramRun().predict(cuda), 0.5);
  EXPECT_EQ(ProgramRun("none").predict(cuda), 0);
}

TEST(StoredCosts, OutlastASlowFirstCall) {
  ProgramRun().add(cpu, 2, 3).add(cuda, 0.5, 3);
  ProgramRun run;
  EXPECT_EQ(run.add(cuda, 500).predict(cuda), 0.5);
  EXPECT_EQ(run.add(cuda, 0.5).predict(cpu), 2);
}

TEST(StoredCosts, OfAnotherKernelOfTheSameNameAreDroppedAfterTwoTasks) {
  for (const double truth : {0.125, 32.0}) {
    write_costs(costs_file(), {});
    ProgramRun()
        .add(cpu, 2, 3)
        .add(cuda, 900, 3)
        .add(cpu, 5, 3, 900'000)
        .add(cpu, 1, 3, 1000, "other");
    {
      ProgramRun run;
      EXPECT_EQ(run.predict(cuda), 900);
      EXPECT_EQ(run.add(cpu, truth, 2).predict(cpu), truth);
      EXPECT_EQ(run.predict(cuda), 0);
      EXPECT_EQ(run.predict(cpu, 900'000), 0);
    }
    ProgramRun next;
    EXPECT_EQ(next.predict(cpu), truth);
    EXPECT_EQ(next.predict(cuda), 0);
    EXPECT_EQ(next.predict(cpu, 1000, "other"), 1);
  }
}

TEST(StoredCosts, ThatWouldStarveADeviceExpireEvenOverShortRuns) {
  ProgramRun().add(cpu, 2, 3).add(cuda, 900, 3);
  int runs = 0;
  for (; runs < 100 && ProgramRun().predict(cuda) > 0; ++runs) ProgramRun().add(cpu, 2, 10);
  EXPECT_EQ(runs, 7);
  ProgramRun run;
  EXPECT_EQ(run.add(cuda, 500).predict(cuda), 0) << "the first call loads the kernel";
  EXPECT_EQ(run.add(cuda, 0.5).predict(cuda), 0.5);
}

TEST(StoredCosts, FollowAKernelThatRunsOnceAProgram) {
  ProgramRun().add(cpu, 1);
  for (int run = 0; run < 4; ++run) ProgramRun().add(cpu, 16);
  EXPECT_EQ(ProgramRun().predict(cpu), 16);
}

TEST(CostsFile, KeepsAnyNameAndReadsAsEditorsSaveIt) {
  TemporaryFolder folder;
  const std::string name = "a \"b\"\\\n end é";
  write_costs(folder.path("new/costs"), {.times = {{name, "cpu", "", 8, 0.25}}});
  EXPECT_EQ(read_costs(folder.path("new/costs")).time(name, "cpu", 8), 0.25);
  const std::string saved = folder.write(
      "saved", "\xEF\xBB\xBFtessera-costs 1\r\n\r\ntime \"k\" \"cpu\" \"x\"\t8 0.5 1 64 0\r\nend");
  EXPECT_EQ(read_costs(saved).time("k", "cpu", 8), 0.5);
}

TEST(CostsFile, ThatCannotBeUsedIsExplainedAndStopsNoProgram) {
  const std::string good = "tessera-costs 1\ntime \"old\" \"cpu\" \"a core\" 8 0.5 1 64 0\n";
  const struct {
    std::string text, cause;
    bool replaced;
  } files[] = {{good, "cut short", true},
               {good + "time \"k\" \"cpu\" \"a core\" 1000 -1 1 64 0\nend", "costs:3:", true},
               {good + "time \"k\" \"cpu\" \"a core\" 1000 nan 1 64 0\nend", "costs:3:", true},
               {good + "link \"host\" \"cuda0\" \"x\" 1e10 0.00", "costs:3:", true},
               {"tessera-costs 2\nanything", "version 2", false},
               {std::string("\xFF\xFEt\0e\0", 6), "UTF-16", false},
               {"Chapter 1\n", "not a file of cost models", false}};
  for (const auto& [text, cause, replaced] : files) {
    TemporaryFolder folder;
    const std::string path = folder.write("costs", text);
    EXPECT_THAT([&] { read_costs(path); }, ThrowsMessage<Error>(HasSubstr(cause)));
    EXPECT_EQ(ProgramRun(path).add(cpu, 2, 2).predict(cpu), 2);
    if (replaced) {
      EXPECT_EQ(read_costs(path).time("k", "cpu", 1000), 2);
      EXPECT_EQ(read_costs(path).time("old", "cpu", 8), 0.5);
    } else {
      EXPECT_EQ(read_file(path), text);
    }
  }
}

TEST(CostsFile, IsReplacedIfItIsRubbishInTheCache) {
  write_costs(costs_file(), {});
  fs::resize_file(costs_file(), 0);
  fs::resize_file(costs_file(), 4096);  // Zeros, as a power cut leaves them.
  ProgramRun().add(cpu, 2, 2);
  EXPECT_EQ(ProgramRun().predict(cpu), 2);
}

TEST(CostsFile, IsDoneWithoutIfThereIsNowhereToWrite) {
  for (const char* cache : {"/dev/null", "relative", ""}) {
    const ScopedVariable home("HOME", "");
    const ScopedVariable variable("XDG_CACHE_HOME", cache);
    EXPECT_EQ(ProgramRun().add(cpu, 2).predict(cpu), 2);
    EXPECT_EQ(ProgramRun().predict(cpu), 0);
  }
}

TEST(CostsFile, LosesNothingToConcurrentRuns) {
  constexpr int writers = 6;
  constexpr int runs = 10;
  std::vector<std::jthread> threads;
  threads.reserve(writers);
  for (int writer = 0; writer < writers; ++writer) {
    threads.emplace_back([writer] {
      for (int run = 0; run < runs; ++run)
        ProgramRun().add(cpu, 1, 1, 1000, std::to_string(writer * runs + run));
    });
  }
  threads.clear();
  EXPECT_EQ(read_costs(costs_file()).times.size(), writers * runs);
}

TEST(CostsFile, IsBoundedAndKeepsTheLatest) {
  Costs old;
  for (std::size_t bytes = 0; bytes < 5000; ++bytes)
    old.times.push_back({.kernel = "old", .bytes = bytes, .seconds = 1, .measured_at = 1});
  merge_costs(costs_file(), old);
  {
    ProgramRun run;
    run.add(cpu, 9, 5);
    for (int task = 0; task < 6000; ++task) run.add(cpu, 1, 1, 8, std::to_string(task));
    EXPECT_EQ(run.predict(cpu, 8, "one name too many"), 1);
  }
  const Costs stored = read_costs(costs_file());
  EXPECT_EQ(stored.times.size(), 4096);
  EXPECT_EQ(stored.time("k", "cpu", 1000), 9);
  EXPECT_EQ(std::ranges::count(stored.times, "old", &KernelTime::kernel), 3072);
}

/// Keeps the first task's prediction and transfer time for the last worker.
class Asking final : public Scheduler {
 public:
  void start(const Setup& setup) override { machine_ = &setup.machine; }
  void push(Task task) override {
    predicted = task.predicted_time(machine_->workers.front());
    transfer = task.transfer_time(machine_->workers.back());
    ready_ = task;
  }
  std::optional<Task> pop(Worker worker) override {
    return ready_ && worker.can_run(*ready_) ? std::exchange(ready_, {}) : std::nullopt;
  }

  static inline std::optional<double> predicted;
  static inline double transfer = 0;

 private:
  const Machine* machine_ = nullptr;
  std::optional<Task> ready_;
};
TESSERA_SCHEDULER(Asking, "asking", "")

void run_one_task(const Options& options) {
  Runtime rt(options);
  std::vector<char> bytes(1000);
  const auto lent = rt.attach(std::span(bytes));
  rt.submit("only", [](std::span<char>) {}, write(lent), cost(2));
}

TEST(Runtime, UsesTheFileOnlyIfItsPolicyAsksForTimes) {
  run_one_task({.scheduler = "ws", .cpus = 1, .devices = "none"});
  run_one_task({.scheduler = "asking", .cpus = 1, .devices = "none", .cost_models = "none"});
  EXPECT_FALSE(fs::exists(fs::path(costs_file()).parent_path()));

  run_one_task({.scheduler = "asking", .cpus = 1, .devices = "none"});
  EXPECT_EQ(Asking::predicted, std::nullopt);
  const double stored = read_costs(costs_file()).time("only", "cpu", 1000).value();
  run_one_task({.scheduler = "asking", .cpus = 1, .devices = "none"});
  EXPECT_NEAR(Asking::predicted.value() / stored, 2, 1e-4);

  // A named file that is read gives a warning if it is damaged.
  TemporaryFolder folder;
  const std::string damaged = folder.write("costs", "rubbish");
  for (const std::string scheduler : {"ws", "asking"}) {
    ::testing::internal::CaptureStderr();
    run_one_task({.scheduler = scheduler, .cpus = 1, .devices = "none", .cost_models = damaged});
    EXPECT_EQ(::testing::internal::GetCapturedStderr().empty(), scheduler == "ws");
  }
}

TEST(Calibration, MeasuresEachLinkAndTheRuntimeUsesIt) {
  const auto log = install_test_devices({.devices = 2, .memory_bytes = 1 << 20, .jitter = false});
  Costs costs{.links = measure_links("test").links};
  ASSERT_EQ(costs.links.size(), 4);
  EXPECT_GT(log->bytes_to_device, 2U << 20U);
  EXPECT_EQ(log->bytes_to_host, log->bytes_to_device);
  EXPECT_EQ(log->live_bytes, 0);
  EXPECT_EQ(log->pins, 0);
  for (const LinkSpeed& link : costs.links) EXPECT_GT(link.bytes_per_second * link.latency, 0);
  EXPECT_EQ(costs.links[2].from + " " + costs.links[2].to, "host test1");

  costs.links[2].bytes_per_second = 500;
  costs.links[2].latency = 3;
  costs.links[3].hardware = "a device that is no longer there";
  merge_costs(costs_file(), costs);
  const Options options{.scheduler = "asking", .cpus = 1, .devices = "test"};
  run_one_task(options);
  EXPECT_DOUBLE_EQ(Asking::transfer, 3 + 1000 / 500.0);
  const Runtime rt(options);
  EXPECT_EQ(rt.machine().links[2].bytes_per_second, 500);
  EXPECT_EQ(rt.machine().links[3].bytes_per_second, 5e9);
}

}  // namespace
}  // namespace tessera::testing
