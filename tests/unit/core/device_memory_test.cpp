// More data than a device holds, several devices, and the option that limits and splits them.
#include <algorithm>
#include <optional>
#include <tessera/pinned.hpp>

#include "common.hpp"
#include "support/test_device.hpp"

namespace tessera::testing {
namespace {

/// Adds its first vector to its second.
constexpr auto launch_add = [](TestContext& context, std::span<const int> from, std::span<int> to,
                               const auto&... /*unused*/) {
  context.enqueue([=] { std::ranges::transform(from, to, to.begin(), std::plus{}); });
};
const Kernel add_to{"add", test(launch_add)};
const Kernel add_in_a_graph{"add", test(launch_add, capturable)};

/// Does something on the device's stream, and ignores its data.
auto on_stream(const Action& action) {
  return Kernel{"act",
                test([action](TestContext& context, const auto&...) { context.enqueue(action); })};
}

/// A device that holds `capacity` vectors, and `count` attached ones that are all ones.
class Tight {
 public:
  Tight(std::size_t capacity, std::size_t count, const std::string& parameters = "")
      : log(install_test_devices({})),
        numbers(count, std::vector(length, 1)),
        rt({.cpus = 1,
            .devices = "test:memory=" + std::to_string(capacity * bytes) + "B" + parameters}) {
    for (std::vector<int>& own : numbers) vectors.push_back(rt.attach(std::span(own)));
  }

  /// No task starts before all are in the window.
  void submit_at_once(const Action& submit) {
    auto held = rt.acquire(write(vectors[0]));
    submit();
    rt.get(rt.value<int>());
  }

  std::shared_ptr<TestDeviceLog> log;
  std::vector<std::vector<int>> numbers;
  Runtime rt;
  std::vector<Attached<Vector<int>>> vectors;
};

TEST(DeviceChoice, LimitsAndSplitsDevices) {
  install_test_devices({.devices = 2, .memory_bytes = 1 << 20});
  const auto memories_of = [](const char* devices) {
    const Runtime rt({.cpus = 1, .devices = devices});
    std::string text;
    for (const Memory& memory : std::span(rt.machine().memories).subspan(1))
      text += memory.name + "=" + std::to_string(memory.bytes >> 10U) + " ";
    return text;
  };
  EXPECT_EQ(memories_of("test:memory=64K"), "test0=64 test1=64 ");
  EXPECT_EQ(memories_of("test:memory=25%,test1:memory=0.5MiB"), "test0=256 test1=512 ");
  EXPECT_EQ(memories_of(" test1 : memory = 2 gb\r\n"), "test1=1024 ");
  EXPECT_EQ(memories_of("test1:split=2"), "test1.0=512 test1.1=512 ");
  EXPECT_EQ(memories_of("test0:split=2:memory=8k,test1"), "test0.0=8 test0.1=8 test1=1024 ");
}

TEST(DeviceChoice, RefusesWhatItCannotRead) {
  install_test_devices({});
  const auto expect_refusal = [](const std::string& devices, const char* words) {
    expect_error<OptionError>({words}, [&] { const Runtime rt({.cpus = 1, .devices = devices}); });
  };
  for (const std::string size : {"", "2", "0G", "-1G", "G", "2X", "2GG", "nanG", "1e999G", "101%"})
    expect_refusal("test:memory=" + size, "such as 512M");
  for (const std::string parts : {"", "0", "65", "2.5", "99999999999"})
    expect_refusal("test:split=" + parts, "from 1 to 64");
  expect_refusal("test:mem=2G", "memory=SIZE");
  expect_refusal("test:memory=2G,split=2", "colon");
}

TEST(Eviction, KeepsWhatIsNeededSoonestAndStaysWithinTheLimit) {
  constexpr std::size_t count = 200;
  constexpr std::size_t sweeps = 4;
  Tight tight(count * 9 / 10, count + 1);
  tight.submit_at_once([&] {
    for (std::size_t i = 0; i < sweeps * count; ++i)
      tight.rt.submit(add_to, read(tight.vectors[1 + i % count]), write(tight.vectors[0]));
  });
  tight.rt.wait();
  EXPECT_EQ(tight.numbers[0], std::vector<int>(length, 1 + sweeps * count));
  EXPECT_LE(tight.log->peak_bytes, count * 9 / 10 * bytes);
  // Evicting what was used longest ago would fetch every vector in every sweep.
  EXPECT_LT(tight.log->bytes_to_device, sweeps * count * bytes * 6 / 10);
}

TEST(Eviction, MakesTheDefaultPolicyKeepToSubmissionOrder) {
  constexpr std::size_t chains = 100;
  constexpr std::size_t steps = 10;
  Tight tight(10, chains + 1);
  tight.submit_at_once([&] {
    for (std::size_t i = 0; i < steps * chains; ++i)
      tight.rt.submit(add_to, read(tight.vectors[0]), write(tight.vectors[1 + i / steps]));
  });
  tight.rt.wait();
  EXPECT_EQ(tight.numbers.back(), std::vector<int>(length, 1 + steps));
  // By the longest path, the chains would take turns, and each step would fetch its vector.
  EXPECT_LT(tight.log->bytes_to_device, 3 * chains * bytes);
}

TEST(Eviction, LeavesAloneWhatAnotherProcessHolds) {
  Tight tight(8, 8);
  tight.log->taken_by_others = 6 * bytes;
  for (std::size_t i = 1; i < 8; ++i)
    tight.rt.submit(add_to, read(tight.vectors[i - 1]), write(tight.vectors[i]));
  tight.rt.wait();
  EXPECT_EQ(tight.numbers.back(), std::vector(length, 8));
  EXPECT_EQ(tight.log->peak_bytes, 2 * bytes);

  tight.rt.submit(add_to, read(tight.vectors[0]), write(tight.rt.vector<int>(2 * length)));
  expect_error<DeviceError>({"'add'", "12.0 KiB", "less free"}, [&] { tight.rt.wait(); });
}

TEST(Eviction, ServesAReplayWhoseGraphFindsTheMemoryTaken) {
  Tight tight(32, 8);
  const Graph graph = tight.rt.record([&] {
    for (std::size_t i = 1; i < 8; ++i) {
      tight.rt.submit(add_in_a_graph, read(tight.vectors[0]), write(tight.vectors[i]),
                      scratch<int>(length), cost(0));
    }
  });
  tight.log->taken_by_others = 29 * bytes;
  for (const int total : {31, 61}) {
    tight.rt.replay(graph, 30);
    tight.rt.wait();
    EXPECT_EQ(tight.numbers.back(), std::vector(length, total));
  }
  EXPECT_EQ(tight.log->peak_bytes, 3 * bytes);
}

TEST(Eviction, TakesTheScratchMemoryOfAGraph) {
  Tight tight(32, 2);
  const Graph graph = tight.rt.record([&] {
    tight.rt.submit(add_in_a_graph, read(tight.vectors[0]), write(tight.vectors[1]),
                    scratch<int>(length), cost(0));
  });
  for (const int total : {201, 401}) {
    tight.rt.replay(graph, 200);
    tight.rt.wait();
    EXPECT_EQ(tight.numbers[1], std::vector(length, total));
    tight.rt.submit(on_stream([] {}), scratch<int>(32 * length));
    tight.rt.wait();
  }
  EXPECT_GT(tight.log->graphs_made + tight.log->bursts, 0);
}

TEST(Prefetch, LeavesListsToTheirTasks) {
  const auto log = install_test_devices({});
  {
    Runtime rt({.scheduler = "random", .cpus = 1, .devices = "test"});
    const auto list = rt.list<int>();
    rt.submit("fill", [](std::vector<int>& own) { own = {1, 2}; }, write(list));
    rt.submit(on_stream([] {}), read(list));
  }
  EXPECT_EQ(log->bytes_to_device, detail::list_header_bytes + 2 * sizeof(int));
}

TEST(Prefetch, GoesBeyondTheQueuedTasksButNotPastAWriterOnACore) {
  constexpr std::size_t count = 600;
  Tight tight(count + 1, count + 1);
  Gate gate;
  Gate writer_may_end;
  tight.rt.submit(
      "writer",
      [&](std::span<int> last) {
        writer_may_end.pass();
        std::ranges::fill(last, 1000);
      },
      write(tight.vectors[count]));
  tight.submit_at_once([&] {
    tight.rt.submit(on_stream([&] { gate.pass(); }), write(tight.vectors[0]));
    for (std::size_t i = 1; i <= count; ++i)
      tight.rt.submit(add_to, read(tight.vectors[i]), write(tight.vectors[0]));
  });
  EXPECT_TRUE(eventually([&] { return tight.log->bytes_to_device >= count * bytes; }));
  writer_may_end.open();
  gate.open();
  tight.rt.wait();
  EXPECT_EQ(tight.numbers[0], std::vector<int>(length, count + 1000));
  EXPECT_EQ(tight.log->bytes_to_device, (count + 1) * bytes);
}

/// With no core, one device's thread folds a reduction on the host, while the other looks ahead.
TEST(Prefetch, LeavesAloneWhatAFoldIsWriting) {
  const auto log = install_test_devices({.devices = 2, .memory_bytes = 64 * bytes});
  for (int round = 0; round < 8; ++round) {
    Runtime rt({.scheduler = "eager", .cpus = 0, .devices = "test"});
    const std::vector ones(length, 1);
    std::vector numbers(length, 10);
    const auto from = rt.attach(std::span(ones));
    const auto total = rt.attach(std::span(numbers));
    Gate folding;
    Gate may_fold;
    const auto combine = [&](int sum, int part) {
      folding.open();
      may_fold.pass();
      return sum + part;
    };
    rt.submit(add_to, read(from), reduce(total, 0, combine), on(round % 2));
    const std::vector copies{rt.vector<int>(length), rt.vector<int>(length)};
    for (int device = 0; device < 2; ++device)
      rt.submit(add_to, read(total), write(copies[device]), on(device));
    folding.pass();
    // These make the free device expect the tasks that either could run.
    const std::size_t launches = log->launches;
    const auto other = rt.vector<int>(length);
    for (int i = 0; i < 20; ++i) rt.submit(add_to, read(from), write(other));
    EXPECT_TRUE(eventually([&] { return log->launches >= launches + 20; }));
    rt.acquire(read(other)).release();
    may_fold.open();
    for (const auto& copy : copies) {
      const auto seen = rt.acquire(read(copy));
      EXPECT_EQ(std::ranges::count(*seen, 11), length) << "round " << round;
    }
  }
}

TEST(WriteBack, StartsBeforeTheProgramWaitsAndIsInVainOnlyOnce) {
  Tight tight(8, 3);
  for (int round = 0; round < 3; ++round) {
    Gate gate;
    tight.submit_at_once([&] {
      for (int i = 0; i < 5; ++i)
        tight.rt.submit(add_to, read(tight.vectors[0]), write(tight.vectors[1]));
      tight.rt.submit(on_stream([&] { gate.pass(); }), read(tight.vectors[1]),
                      write(tight.vectors[2]));
      tight.rt.submit(Kernel{"behind", test(nothing())}, read(tight.vectors[2]),
                      overwrite(tight.rt.vector<int>(length)));
    });
    EXPECT_TRUE(eventually([&] { return tight.log->bytes_to_host >= bytes; }));
    gate.open();
    tight.rt.acquire(read(tight.vectors[2])).release();
  }
  tight.rt.wait();
  EXPECT_EQ(tight.numbers[1], std::vector(length, 16));
  EXPECT_EQ(tight.log->bytes_to_host, (2 + 3) * bytes);
}

TEST(Eviction, SavesItsOwnCopyAndNotOneThatAnotherDeviceIsWriting) {
  install_test_devices({.devices = 2, .memory_bytes = 2 * bytes});
  Runtime rt({.scheduler = "eager", .cpus = 0, .devices = "test"});
  std::vector numbers(length, 0);
  const auto shared = rt.attach(std::span(numbers));
  Gate written;
  Gate may_return;
  Gate evicted;
  const auto set_to = [&](int number) {
    return Kernel{"set", test([&, number](TestContext& context, std::span<int> all) {
                    context.enqueue([&, number, all] {
                      std::ranges::fill(all, number);
                      if (number == 2) written.open();
                    });
                    if (number == 2) may_return.pass();
                  })};
  };
  rt.submit(set_to(1), write(shared), on(0));
  rt.submit(set_to(2), write(shared), on(1));
  written.pass();
  rt.submit(on_stream([&] { evicted.open(); }), overwrite(rt.vector<int>(2 * length)), on(0));
  evicted.pass();
  EXPECT_EQ(numbers.front(), 1);
  may_return.open();
  rt.wait();
  EXPECT_EQ(numbers, std::vector(length, 2));
}

TEST(SeveralDevices, CopyDirectlyIfTheyAreConnected) {
  for (const bool connected : {true, false}) {
    const auto log = install_test_devices({.connected = connected});
    Runtime rt({.cpus = 1, .devices = "test:split=2"});
    EXPECT_EQ(rt.machine().links.size(), connected ? 6 : 4);
    const std::array vectors{rt.vector<int>(length), rt.vector<int>(length)};
    std::ranges::fill(*rt.acquire(write(vectors[0])), 1);
    for (int i = 0; i < 10; ++i)
      rt.submit(add_to, read(vectors[i % 2]), write(vectors[1 - i % 2]),
                on(i % 2 == 0 ? "test0.0" : "test0.1"));
    EXPECT_EQ(rt.get(vectors[0]), std::vector(length, 89));
    EXPECT_EQ(log->bytes_between_devices >= 9 * bytes, connected);
    EXPECT_EQ(log->bytes_to_host, (connected ? 1 : 10) * bytes);
  }
}

TEST(HostMemory, IsPinnedOnRequestForEveryDevice) {
  const auto log = install_test_devices({.devices = 2});
  const std::vector<int> numbers(length);
  std::optional<Pinned> outlives_its_runtime;
  Runtime rt({.cpus = 1, .devices = "test"});
  {
    const Pinned pinned(rt, std::span(numbers));
    EXPECT_EQ(log->pins, 2);
  }
  EXPECT_EQ(log->pins, 0);
  Runtime no_devices(on_cpus(1));
  const Pinned for_nothing(no_devices, std::span(numbers));
  EXPECT_EQ(log->pins, 0);
  outlives_its_runtime.emplace(rt, std::span(numbers));
}

TEST(HostMemory, IsPinnedOnceItHasBeenCopiedOften) {
  const auto log = install_test_devices({.jitter = false});
  Runtime rt({.cpus = 1, .devices = "test"});
  std::vector<int> numbers(1 << 18);
  {
    const auto vector = rt.attach(std::span(numbers));
    for (int round = 0; round < 12; ++round) {
      rt.submit(Kernel{"reads", test(nothing())}, read(vector));
      rt.wait();
      EXPECT_EQ(log->pins, round < 8 ? 0 : 1);
    }
  }
  EXPECT_EQ(log->pins, 0);
}

}  // namespace
}  // namespace tessera::testing
