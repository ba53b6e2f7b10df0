#include <gmock/gmock.h>

#include <filesystem>
#include <fstream>
#include <numeric>
#include <thread>

#include "placement.hpp"
#include "processors.hpp"
#include "scoped_variable.hpp"
#include "support/test_data.hpp"

namespace tessera::drivers {
namespace {

using ::testing::Each;
using ::testing::ElementsAre;
using ::testing::IsEmpty;
using testing::ScopedVariable;
using ::testing::SizeIs;
using Numbers = std::vector<int>;

/// Two sockets of two caches of two cores. As on Linux, processors n and n + 8 share a core.
Topology server() {
  const ScopedVariable shape(
      "HWLOC_SYNTHETIC",
      "pack:2 [numa] l3:2 core:2 pu:2(indexes=0,8,1,9,2,10,3,11,4,12,5,13,6,14,7,15)");
  return load_topology();
}

Numbers first(int count) {
  Numbers numbers(count);
  std::iota(numbers.begin(), numbers.end(), 0);
  return numbers;
}

std::vector<Numbers> masks(const Limits& limits, std::optional<int> count = {}) {
  std::vector<Numbers> all;
  for (const Seat& seat : plan_seats(server(), limits, count)) all.push_back(seat.processors);
  return all;
}

Numbers each(const std::vector<Seat>& seats, int HardwareThread::* part) {
  Numbers numbers;
  for (const Seat& seat : seats) numbers.push_back(seat.where.*part);
  return numbers;
}

TEST(Placement, FillsTheMachineWithNearWorkersAdjacent) {
  const std::vector<Seat> seats = plan_seats(server(), {first(16)}, {});
  EXPECT_EQ(each(seats, &HardwareThread::processor),
            (Numbers{0, 8, 1, 9, 2, 10, 3, 11, 4, 12, 5, 13, 6, 14, 7, 15}));
  for (int i = 0; i < 16; ++i) {
    EXPECT_THAT(seats[i].processors, ElementsAre(seats[i].where.processor));
    EXPECT_EQ(seats[i].where.numa_node, i / 8);
    for (int j = 0; j < 16; ++j) {
      EXPECT_EQ(seats[i].where.core == seats[j].where.core, i / 2 == j / 2);
      EXPECT_EQ(seats[i].where.cache == seats[j].where.cache, i / 4 == j / 4);
    }
  }
}

TEST(Placement, StaysInsideTheAffinityMask) {
  EXPECT_EQ(masks({{2, 3, 10}}), (std::vector<Numbers>{{2}, {10}, {3}}));
}

TEST(Placement, GivesWholeCoresToAWorkerACore) {
  EXPECT_EQ(masks({{0, 1, 8, 9}}, 2), (std::vector<Numbers>{{0, 8}, {1, 9}}));
}

TEST(Placement, LeavesAnyOtherNumberUnboundAndClaimsOnlyWhatIsCertain) {
  for (const int count : {1, 3, 15, 17}) {
    EXPECT_EQ(masks({first(16)}, count), std::vector<Numbers>(count));
  }
  const std::vector<Seat> seats = plan_seats(server(), {{4, 5, 6, 7}}, 2);
  EXPECT_THAT(each(seats, &HardwareThread::processor), Each(-1));
  EXPECT_THAT(each(seats, &HardwareThread::cache), Each(-1));
  EXPECT_THAT(each(seats, &HardwareThread::numa_node), Each(1));
}

TEST(Placement, FitsTheQuotaWithoutBinding) {
  EXPECT_EQ(masks({first(16), 2.5}), std::vector<Numbers>(2));
  EXPECT_EQ(masks({first(16), 0.1}), std::vector<Numbers>(1));
  EXPECT_EQ(masks({first(16), 8.0}), std::vector<Numbers>(8));
  EXPECT_THAT(masks({first(16), 1e30}), SizeIs(16));
  EXPECT_THAT(masks({first(16), 6.0, {2, 1}}), SizeIs(3));
}

TEST(Placement, SharesTheHostAmongUnboundRanks) {
  for (const int ranks : {2, 3, 16}) {
    Numbers used;
    for (int rank = 0; rank < ranks; ++rank) {
      for (const Numbers& mask : masks({first(16), {}, {ranks, rank}})) used.push_back(mask.at(0));
    }
    EXPECT_THAT(used, ::testing::UnorderedElementsAreArray(first(16)));
  }
  for (int rank = 0; rank < 40; ++rank) EXPECT_THAT(masks({first(16), {}, {40, rank}}), SizeIs(1));
}

TEST(Placement, RespectsTheLaunchersBinding) {
  const Numbers socket{0, 1, 2, 3, 8, 9, 10, 11};
  EXPECT_THAT(masks({socket, {}, {2, 0}}), SizeIs(8));
  EXPECT_EQ(masks({socket, {}, {4, 2}}), std::vector<Numbers>(4));
  EXPECT_EQ(masks({{3, 11}, {}, {4, 3}}), (std::vector<Numbers>{{3}, {11}}));
}

TEST(Placement, NeedsNoTopology) {
  const testing::TemporaryFolder nothing;
  const ScopedVariable root("HWLOC_FSROOT", nothing.path().c_str());
  for (const Topology& topology : {load_topology(), Topology{}}) {
    EXPECT_EQ(each(plan_seats(topology, {{0, 900}}, {}), &HardwareThread::processor),
              (Numbers{0, 900}));
  }
}

std::optional<double> quota_with(const std::vector<std::pair<std::string, std::string>>& files) {
  const testing::TemporaryFolder root;
  for (const auto& [name, text] : files) {
    const std::filesystem::path path = std::filesystem::path(root.path()) / name;
    std::filesystem::create_directories(path.parent_path());
    std::ofstream(path) << text;
  }
  return cgroup_quota(root.path());
}

TEST(CgroupQuota, IsTheTightestOfNestedGroups) {
  EXPECT_EQ(quota_with({{"proc/self/cgroup", "0::/a/b:c/d\n"},
                        {"proc/self/mountinfo", "3 2 0:4 / /cg rw shared:9 - cgroup2 none rw\n"},
                        {"cg/a/cpu.max", "800000 100000\n"},
                        {"cg/a/b:c/cpu.max", "125000 50000\n"},
                        {"cg/a/b:c/d/cpu.max", "max 100000\n"}}),
            2.5);
}

TEST(CgroupQuota, IsFoundInAVersion1Container) {
  EXPECT_EQ(quota_with({{"proc/self/cgroup", "0::/\n3:cpuset:/x\n2:cpu,cpuacct:/box/job\n"},
                        {"proc/self/mountinfo",
                         "3 2 0:4 /x /set rw - cgroup cgroup rw,cpuset\n"
                         "4 2 0:5 /box /cpu rw - cgroup cgroup rw,cpu,cpuacct\n"},
                        {"cpu/cpu.cfs_quota_us", "-1\n"},
                        {"cpu/cpu.cfs_period_us", "100000\n"},
                        {"cpu/job/cpu.cfs_quota_us", "300000\n"},
                        {"cpu/job/cpu.cfs_period_us", "100000\n"}}),
            3.0);
}

TEST(CgroupQuota, IsEmptyWithoutCgroups) { EXPECT_EQ(quota_with({}), std::nullopt); }

TEST(LocalRanks, ComeFromTheInnermostLauncherThatMakesSense) {
  const auto seen = [] { return std::pair{local_ranks().count, local_ranks().own}; };
  const ScopedVariable counts("SLURM_STEP_TASKS_PER_NODE", "4(x2),3,5");
  const ScopedVariable node("SLURM_NODEID", "2");
  const ScopedVariable local("SLURM_LOCALID", "1");
  EXPECT_EQ(seen(), std::pair(3, 1));
  const ScopedVariable size("OMPI_COMM_WORLD_LOCAL_SIZE", "8");
  for (const char* nonsense : {"8", "-1", "", "two", "99999999999"}) {
    const ScopedVariable rank("OMPI_COMM_WORLD_LOCAL_RANK", nonsense);
    EXPECT_EQ(seen(), std::pair(3, 1));
  }
  const ScopedVariable rank("OMPI_COMM_WORLD_LOCAL_RANK", "7");
  EXPECT_EQ(seen(), std::pair(8, 7));
}

TEST(Processors, BindWorkersAndReadTheMaskAnew) {
  const Numbers allowed = allowed_processors();
  const auto processors = make_processors();
  EXPECT_THAT(processors->place(0), IsEmpty());
  std::vector<WorkerInfo> workers = processors->place(static_cast<int>(allowed.size()));
  EXPECT_EQ(allowed_processors(), allowed);
  EXPECT_EQ(std::getenv("HWLOC_PLUGINS_PATH"), nullptr);
  WorkerInfo& last = workers.back();
  last.index = static_cast<int>(workers.size()) - 1;
  EXPECT_NE(last.description, "");
  std::thread([&] {
    processors->bind(last);
    EXPECT_THAT(allowed_processors(), ElementsAre(last.processor));
    // A runtime that a task makes is not held to that worker's processor.
    EXPECT_EQ(make_processors()->place(static_cast<int>(allowed.size())).front().processor,
              workers.front().processor);
  }).join();
  std::thread([&] {
    confine_to(Numbers{last.processor});
    EXPECT_THAT(make_processors()->place({}),
                ElementsAre(::testing::Field(&WorkerInfo::processor, last.processor)));
  }).join();
}

}  // namespace
}  // namespace tessera::drivers
