#include <gmock/gmock.h>

#include <analysis.hpp>
#include <fstream>
#include <tessera/energy.hpp>
#include <tessera/runtime.hpp>

#include "sketch.hpp"
#include "support/mpirun.hpp"

namespace tessera::testing {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;

constexpr std::int64_t a_second = 1'000'000'000;

/// A made-up /sys.
class EnergyCounters : public ::testing::Test {
 protected:
  /// The meter's thread never sees a file half written.
  void put(const std::string& name, const std::string& text) {
    const std::filesystem::path path = sysfs.path("class/" + name);
    std::filesystem::create_directories(path.parent_path());
    std::filesystem::rename(sysfs.write("new", text + "\n"), path);
  }
  void set_joules(const std::string& zone, double joules) {
    put("powercap/" + zone + "/energy_uj", std::to_string(std::llround(joules * 1e6)));
  }
  void add_zone(const std::string& zone, const std::string& name, double joules = 0) {
    put("powercap/" + zone + "/name", name);
    put("powercap/" + zone + "/max_energy_range_uj", "1000000000");
    set_joules(zone, joules);
  }
  void add_rail(const std::string& channel, const std::string& label, int milliamperes) {
    put("hwmon/hwmon2/name", "ina3221");
    put("hwmon/hwmon2/in" + channel + "_label", label);
    put("hwmon/hwmon2/in" + channel + "_input", "5000");
    put("hwmon/hwmon2/curr" + channel + "_input", std::to_string(milliamperes));
  }
  /// Long enough for any counter.
  static Energy all_of(const EnergyLog& log) {
    const std::int64_t start = log.series.empty() ? 0 : log.series[0].samples[0].time;
    return log.between(start, start + 1000 * a_second);
  }
  /// A run of a tenth of a second at the least.
  [[nodiscard]] std::vector<std::string> command(const std::vector<std::string>& more) const {
    std::vector<std::string> words{"env",
                                   "TESSERA_SYSFS=" + sysfs.path(),
                                   tessera_command(),
                                   "run",
                                   "jacobi",
                                   "--size",
                                   "1000",
                                   "--steps",
                                   "2000",
                                   "--tolerance",
                                   "0",
                                   "--cpus",
                                   "1",
                                   "--devices",
                                   "none",
                                   "--json"};
    words.insert(words.end(), more.begin(), more.end());
    return words;
  }

  TemporaryFolder sysfs;
  const Machine machine{};
};

TEST_F(EnergyCounters, RaplAddsPackagesAndMemoryButNothingThatOverlapsThem) {
  add_zone("intel-rapl:0", "package-0", 100);
  add_zone("intel-rapl:0:0", "core");
  add_zone("intel-rapl:0:1", "dram");
  add_zone("intel-rapl:1", "package-1");
  add_zone("intel-rapl:2", "psys");
  add_zone("intel-rapl-mmio:0", "package-0");
  EnergyMeter meter(machine, sysfs.path());
  set_joules("intel-rapl:0", 130);
  set_joules("intel-rapl:0:0", 20);
  set_joules("intel-rapl:0:1", 4);
  set_joules("intel-rapl:1", 8);
  set_joules("intel-rapl:2", 70);
  set_joules("intel-rapl-mmio:0", 30);
  const Energy energy = all_of(meter.log());
  EXPECT_NEAR(energy.joules.value(), 42, 1e-9);
  EXPECT_EQ(energy.covers(), "package-0, package-0/dram, package-1");
  EXPECT_STREQ(energy.basis(), "measured");
  EXPECT_EQ(energy.parts.size(), 5);
}

TEST_F(EnergyCounters, RaplMayWrapAroundManyTimes) {
  add_zone("intel-rapl:0", "package-0", 900);
  EnergyMeter meter(machine, sysfs.path());
  for (const double joules : {100, 800, 50}) {
    set_joules("intel-rapl:0", joules);
    ASSERT_EQ(meter.log().series.size(), 1);
  }
  EXPECT_NEAR(all_of(meter.log()).joules.value(), 200 + 700 + 250, 1e-9);
}

TEST_F(EnergyCounters, ThatAreMissingUnreadableStillOrLostGiveAReasonAndNoFigure) {
  const auto reason = [](
                          EnergyMeter&& meter, const std::function<void()>& meanwhile = [] {}) {
    meanwhile();
    const Energy energy = all_of(meter.log());
    EXPECT_FALSE(energy.joules);
    return energy.notes.at(0);
  };
  EXPECT_THAT(reason(EnergyMeter(machine, sysfs.path())), HasSubstr("no RAPL zone"));
  add_zone("intel-rapl:0", "package-0");
  EXPECT_THAT(reason(EnergyMeter(machine, sysfs.path())), HasSubstr("did not move"));
  const auto spoil = [&] { put("powercap/intel-rapl:0/energy_uj", ""); };
  EXPECT_THAT(reason(EnergyMeter(machine, sysfs.path()), spoil), HasSubstr("package-0 failed"));
  add_zone("intel-rapl:1", "package-1");
  EXPECT_THAT(reason(EnergyMeter(machine, sysfs.path())), HasSubstr("only root"));
}

TEST_F(EnergyCounters, RailsAreAddedUnlessOneFeedsThemAll) {
  add_rail("2", "VDD_CPU_GPU_CV", 600);
  add_rail("3", "VDD_SOC", 400);
  std::vector<std::string> for_people = command({});
  for_people.pop_back();
  const std::string text = Process(for_people).wait().out;
  EXPECT_THAT(text, HasSubstr("mean 5 W"));
  EXPECT_THAT(text, ::testing::ContainsRegex("VDD_SOC: .*J, mean 2 W"));
  add_rail("1", "VDD_IN", 2000);
  const Outcome run = Process(command({"--trace", sysfs.path("run.trace")})).wait();
  EXPECT_EQ(run.text("/energy/covers"), "VDD_IN");
  EXPECT_NEAR(run.number("/energy/peak_watts"), 10, 1e-6);
  EXPECT_NEAR(run.number("/energy/energy_delay"), std::pow(run.number("/joules"), 2) / 10, 1e-6);
  EXPECT_NEAR(run.number("/result/gigabytes_per_joule") * run.number("/joules"),
              run.number("/result/gigabytes_per_second") * run.number("/seconds"), 1e-6);
  EXPECT_NEAR(run.number("/result/iterations_per_joule") * run.number("/joules"), 2000, 1e-6);

  const Outcome report = run_tessera({"report", sysfs.path("run.trace"), "--json"});
  EXPECT_NEAR(report.number("/joules"), 10 * report.number("/makespan"), 1e-6);
  EXPECT_NEAR(report.number("/kernels/0/joules"), 10 * report.number("/kernels/0/total"), 1e-6);
}

TEST_F(EnergyCounters, ARailMayDrawNothingOrLieWithinAnother) {
  const auto energy = [&] { return all_of(EnergyMeter(machine, sysfs.path()).log()); };
  add_rail("1", "VDD_CPU_CV", 0);
  EXPECT_FALSE(energy().joules);
  add_rail("2", "VIN_SYS_5V0", 600);
  add_rail("3", "VDDQ_VDD2_1V8AO", 200);
  EXPECT_GT(energy().joules.value(), 0);
  EXPECT_EQ(energy().covers(), "VDD_CPU_CV, VIN_SYS_5V0");
}

TEST_F(EnergyCounters, OutsideTheTotalNeitherMakeNorSpoilIt) {
  add_zone("intel-rapl:1", "psys");
  EXPECT_THAT(EnergyMeter(machine, sysfs.path()).so_far().notes,
              ElementsAre(HasSubstr("no zone for a package")));
  add_zone("intel-rapl:0", "package-0");
  EnergyMeter meter(machine, sysfs.path());
  set_joules("intel-rapl:0", 7);
  put("powercap/intel-rapl:1/energy_uj", "");
  const Energy energy = all_of(meter.log());
  EXPECT_NEAR(energy.joules.value(), 7, 1e-9);
  EXPECT_THAT(energy.notes, ElementsAre(HasSubstr("psys failed")));
}

TEST_F(EnergyCounters, ThatRanksShareCountOnce) {
  TESSERA_NEEDS_MPI();
  add_rail("1", "VDD_IN", 2000);
  const std::string trace = sysfs.path("run.trace");
  const Outcome run = Process(under_mpirun({.ranks = 2}, command({"--trace", trace}))).wait();
  EXPECT_NEAR(run.number("/energy/mean_watts"), 10, 1e-6);
  const EnergyLog log = Trace(trace).energy();
  ASSERT_EQ(log.series.size(), 1);
  EXPECT_THAT(log.series[0].counter.workers, ElementsAre(0, 1));
}

EnergySeries series(const std::string& name, std::vector<int> workers,
                    const std::vector<double>& joules_by_second) {
  EnergySeries made{{.name = name,
                     .source = "RAPL",
                     .identity = name,
                     .workers = std::move(workers),
                     .shortest_seconds = 1}};
  for (const double joules : joules_by_second)
    made.samples.push_back({std::ssize(made.samples) * a_second, joules});
  return made;
}

TEST(Energy, HasThePeakOfTheSumAndNoFigureForTooShortATime) {
  const EnergyLog log{{series("a", {}, {0, 10, 40, 50}), series("b", {}, {0, 25, 25, 30})}};
  const Energy energy = log.between(a_second / 2, 3 * a_second);
  EXPECT_DOUBLE_EQ(energy.joules.value(), 45 + 17.5);
  EXPECT_DOUBLE_EQ(energy.mean_watts(), 25);
  EXPECT_DOUBLE_EQ(energy.energy_delay(), 62.5 * 2.5);
  EXPECT_NEAR(energy.parts[0].peak_watts, 30, 1e-9);
  EXPECT_NEAR(log.between(0, 3 * a_second).peak_watts.value(), 35, 1e-9);
  EXPECT_FALSE(log.between(0, a_second / 2).joules);
  EXPECT_THAT(log.between(0, a_second / 2).notes, ElementsAre("RAPL needs a run of 1 s or more"));
}

// Sorting the workers after each record would take minutes.
TEST(Energy, OfACounterWithManyWorkersAndRecordsIsReadAtOnce) {
  constexpr int many = 100'000;
  const TemporaryFolder folder;
  std::vector<WorkerInfo> infos(many);
  Machine machine{.memories = {{"host"}}};
  std::vector<int> all;
  for (WorkerInfo& info : infos) {
    info.index = all.emplace_back(static_cast<int>(all.size()));
    machine.workers.emplace_back(info);
  }
  EnergyLog log{std::vector(many, series("package", {7}, {0}))};
  log.series[1].counter.workers = all;
  detail::TraceWriter writer(folder.path("run.trace"), machine, "ws", 0, 1);
  writer.add(log);
  writer.finish(0);
  EXPECT_EQ(Trace(folder.path("run.trace")).energy().series.at(0).counter.workers, all);
}

TEST(Energy, GoesToKernelsByTheirShareOfTheWorkersTime) {
  Sketch sketch;
  sketch.next("both", 0, 0, a_second);
  sketch.next("both", 1, 0, a_second);
  sketch.next("one", 0, a_second, 2 * a_second);
  sketch.next("stream", Sketch::gpu, 0, a_second);
  sketch.add(
      {.name = "stream", .sequence = 9, .worker = Sketch::gpu, .stream = 1, .ended = a_second});
  sketch.writer.add(EnergyLog{
      {series("package", {0, 1}, {0, 40, 64}), series("cuda0", {Sketch::gpu}, {0, 300, 370})},
      {"a note"}});
  const analysis::Report report = analysis::analyse(sketch.finish(2 * a_second));
  std::map<std::string, double> joules;
  for (const auto& kernel : report.kernels) joules[kernel.name] = std::round(kernel.joules);
  EXPECT_EQ(joules, (std::map<std::string, double>{{"both", 40}, {"one", 12}, {"stream", 300}}));
  EXPECT_NEAR(report.idle_joules, 12 + 70, 1e-6);
  EXPECT_THAT(to_text(report),
              HasSubstr("434 J measured for package, cuda0; mean 217 W, peak 340 W"));
  EXPECT_THAT(to_text(report), HasSubstr("a note"));
}

}  // namespace
}  // namespace tessera::testing
