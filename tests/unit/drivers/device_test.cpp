// What every `Device` must do. A new driver joins by adding a line to `drivers` below.
#include <gmock/gmock.h>
#include <unistd.h>

#include <algorithm>
#include <cstdint>

#include <stdexcept>
#include <thread>

#include "gpu/cuda_module.hpp"
#include "random_copies.hpp"
#include "scoped_variable.hpp"
#include "support/test_device.hpp"

namespace tessera::testing {
namespace {

struct Driver {
  const char* name;
  Discovery (*discover)();
};

void PrintTo(const Driver& driver, std::ostream* out) { *out << driver.name; }

Discovery discover_test() {
  Discovery found;
  found.devices.push_back(make_test_device({}, std::make_shared<TestDeviceLog>()));
  return found;
}

constexpr std::array drivers{
    Driver{"test", discover_test},
#ifdef TESSERA_HAVE_CUDA
    Driver{"cuda", discover_cuda},
#endif
#ifdef TESSERA_HAVE_OPENCL
    Driver{"opencl", [] { return discover_in("opencl"); }},
#endif
};

class EveryDevice : public ::testing::TestWithParam<Driver> {
 protected:
  void SetUp() override {
    Discovery found = GetParam().discover();
    if (found.devices.empty()) {
      ASSERT_THAT(found.note, ::testing::EndsWith("."));
      GTEST_SKIP() << found.note;
    }
    device = std::move(found.devices[0]);
    inbound = device->info().task_streams;
    outbound = inbound + 1;
  }

  void await(Device::Event event) {
    while (!device->reached(event)) std::this_thread::yield();
  }

  void finish(int stream) { testing::finish(*device, stream); }

  void copy(int stream, Direction direction, std::byte* to, std::byte* from, std::size_t bytes) {
    const Copy whole{.to = {to}, .from = {from}, .row_bytes = bytes};
    device->copy(stream, direction, {&whole, 1});
  }

  std::byte* upload(Bytes bytes) {
    std::byte* memory = device->allocate(bytes.size());
    copy(inbound, Direction::to_device, memory, bytes.data(), bytes.size());
    finish(inbound);
    return memory;
  }

  Bytes download_and_release(std::byte* memory, std::size_t count) {
    Bytes bytes(count);
    copy(outbound, Direction::to_host, bytes.data(), memory, count);
    finish(outbound);
    device->release(memory, count);
    return bytes;
  }

  /// Also checks that the bytes between the rows are left alone.
  void check_copies(const RandomCopies& copies, Direction direction, bool pinned) {
    constexpr std::size_t worth_pinning = 100'000;
    Bytes to = random_bytes(std::max(copies.to_bytes, worth_pinning), 1);
    Bytes from = random_bytes(std::max(copies.from_bytes, worth_pinning), 2);
    const Bytes expected = copies.expected(to, from);
    Bytes& host = direction == Direction::to_host ? to : from;
    std::byte* target = direction == Direction::to_host ? to.data() : upload(to);
    std::byte* source = direction == Direction::to_device ? from.data() : upload(from);
    if (pinned) device->pin(host.data(), host.size());
    device->copy(0, direction, copies.between(target, source));
    finish(0);
    if (pinned) device->unpin(host.data());
    if (direction != Direction::to_host) to = download_and_release(target, to.size());
    if (direction != Direction::to_device) device->release(source, from.size());
    EXPECT_TRUE(to == expected) << "direction " << static_cast<int>(direction) << ", pinned "
                                << pinned;
  }

  std::unique_ptr<Device> device;
  int inbound = 0;
  int outbound = 0;
};

INSTANTIATE_TEST_SUITE_P(Drivers, EveryDevice, ::testing::ValuesIn(drivers),
                         [](const auto& test) { return test.param.name; });

TEST_P(EveryDevice, DescribesItself) {
  const DeviceInfo info = device->info();
  EXPECT_STREQ(info.kind.name, GetParam().name);
  EXPECT_NE(info.description, "");
  EXPECT_GE(info.task_streams, 1);
  EXPECT_GT(info.link_bytes_per_second, 0);
}

TEST_P(EveryDevice, GivesAlignedBlocksThatDoNotOverlap) {
  std::vector<std::pair<std::byte*, std::size_t>> blocks;
  for (const std::size_t bytes : {1, 255, 256, 257, 70'000, 3}) {
    blocks.emplace_back(upload(random_bytes(bytes, bytes)), bytes);
    EXPECT_EQ(reinterpret_cast<std::uintptr_t>(blocks.back().first) % 256, 0U);
  }
  for (const auto& [memory, bytes] : blocks) {
    EXPECT_TRUE(download_and_release(memory, bytes) == random_bytes(bytes, bytes));
  }
  EXPECT_EQ(device->allocate(device->info().memory_bytes + 1), nullptr);
  EXPECT_EQ(device->allocate(SIZE_MAX), nullptr);
}

TEST_P(EveryDevice, CopiesAnyShapeInAnyDirection) {
  for (const std::size_t unit : {1, 2, 4, 8, 16}) {
    for (const int count : {1, 27, unit == 4 ? 300 : 28}) {
      SCOPED_TRACE(::testing::Message() << count << " copies in units of " << unit);
      const RandomCopies copies(unit + count, count, unit);
      check_copies(copies, Direction::within_device, false);
      for (const bool pinned : {false, true}) {
        check_copies(copies, Direction::to_device, pinned);
        check_copies(copies, Direction::to_host, pinned);
      }
    }
  }
}

TEST_P(EveryDevice, CopiesLargePlanesBothWays) {
  constexpr std::size_t row = 3001;
  constexpr std::size_t rows = 1500;
  constexpr std::size_t planes = 3;
  constexpr std::size_t bytes = row * rows * planes;
  Bytes source = random_bytes((row + 2) * (rows + 1) * planes, 3);
  const Strided padded{source.data(), row + 2, (row + 2) * (rows + 1)};
  Bytes dense;
  for (std::size_t line = 0; line < rows * planes; ++line) {
    const std::byte* start = padded.data + ((line + (line / rows)) * padded.row_pitch);
    dense.insert(dense.end(), start, start + row);
  }
  const Bytes original = source;
  for (const bool pinned : {false, true}) {
    if (pinned) device->pin(source.data(), source.size());
    std::byte* memory = device->allocate(bytes);
    const Copy in{{memory, row, row * rows}, padded, row, rows, planes};
    const Copy out{in.from, in.to, row, rows, planes};
    device->copy(0, Direction::to_device, {&in, 1});
    finish(0);
    std::fill_n(source.begin(), row, std::byte{0});
    std::fill_n(source.end() - (2 * padded.row_pitch), row, std::byte{0});
    device->copy(0, Direction::to_host, {&out, 1});
    finish(0);
    if (pinned) device->unpin(source.data());
    EXPECT_TRUE(source == original);
    EXPECT_TRUE(download_and_release(memory, bytes) == dense);
  }
}

TEST_P(EveryDevice, FillsWithElementsOfAnySize) {
  for (const std::size_t size : {1, 2, 3, 8, 24, 300}) {
    for (const Bytes& element : {random_bytes(size, size), Bytes(size, std::byte{7})}) {
      const RandomCopies regions(size, 20, size);
      const Bytes before = random_bytes(regions.to_bytes, 4);
      Bytes unused(regions.from_bytes);
      std::byte* memory = upload(before);
      for (const Copy& region : regions.between(memory, unused.data())) {
        device->fill(0, region, Bytes(element));
      }
      finish(0);
      EXPECT_TRUE(download_and_release(memory, before.size()) ==
                  regions.expected(before, unused, element))
          << size;
    }
  }
}

// Each copy reads what the one before wrote on another stream, in the host's memory too.
TEST_P(EveryDevice, EventsOrderStreamsAndTheirUseOfHostMemory) {
  constexpr std::size_t bytes = 1 << 20;
  constexpr int laps = 6;
  for (const bool pinned : {false, true}) {
    const Bytes message = random_bytes(bytes, pinned ? 5 : 6);
    Bytes host = message;
    host.resize(bytes * (laps + 1));
    if (pinned) device->pin(host.data(), host.size());
    std::byte* memory = device->allocate(2 * bytes);
    std::vector<Device::Event> events;
    const auto after_the_last = [&](int stream, Direction way, std::byte* to, std::byte* from) {
      if (!events.empty()) device->wait(stream, events.back());
      copy(stream, way, to, from, bytes);
      events.push_back(device->record(stream, false));
    };
    for (int lap = 0; lap < laps; ++lap) {
      after_the_last(inbound, Direction::to_device, memory, &host[lap * bytes]);
      after_the_last(lap % inbound, Direction::within_device, memory + bytes, memory);
      after_the_last(outbound, Direction::to_host, &host[(lap + 1) * bytes], memory + bytes);
    }
    await(events.back());
    EXPECT_TRUE(Bytes(host.end() - bytes, host.end()) == message);
    for (const Device::Event event : events) {
      EXPECT_TRUE(device->reached(event));
      device->recycle(event);
    }
    if (pinned) device->unpin(host.data());
    device->release(memory, 2 * bytes);
  }
}

TEST_P(EveryDevice, TimesAreInOrderAndOnTheRuntimesClock) {
  constexpr std::int64_t slack = 200'000;
  finish(0);
  std::int64_t previous = 0;
  for (int i = 0; i < 20; ++i) {
    const std::int64_t before = clock_now();
    const Device::Event event = device->record(0, true);
    await(event);
    const std::int64_t after = clock_now();
    // Late enough that the driver may have compared its clocks again.
    std::this_thread::sleep_for(std::chrono::milliseconds(i % 5 == 0 ? 25 : 0));
    ASSERT_TRUE(device->reached(event));
    const std::int64_t time = device->time_of(event);
    EXPECT_GT(time, before - slack);
    EXPECT_LT(time, after + slack);
    EXPECT_GE(time, previous);
    previous = time;
    device->recycle(event);
  }
}

TEST_P(EveryDevice, LaunchGivesAContextAndPassesExceptionsOn) {
  EXPECT_THROW(device->launch(0, [](void*) { throw std::domain_error("own"); }), std::domain_error);
  void* given = nullptr;
  device->launch(inbound - 1, [&](void* context) { given = context; });
  EXPECT_NE(given, nullptr);
}

TEST_P(EveryDevice, DestructorFinishesQueuedWork) {
  const Bytes message = random_bytes(1 << 20, 7);
  Bytes arrived(message.size());
  copy(outbound, Direction::to_host, arrived.data(), upload(message), message.size());
  device.reset();
  EXPECT_TRUE(arrived == message);
}

TEST(TestDeviceDeathTest, AbortsOnMisuse) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  const auto misuse = [](Direction direction, std::size_t bytes) {
    const auto device = std::move(discover_test().devices[0]);
    Bytes host(bytes);
    std::byte* memory = device->allocate(64);
    device->launch(0, [](void* context) { static_cast<TestContext*>(context)->enqueue(pause); });
    const Copy copy{.to = {memory}, .from = {host.data()}, .row_bytes = bytes};
    device->copy(0, direction, {&copy, 1});
    device->release(memory, 64);
  };
  EXPECT_DEATH(misuse(Direction::to_host, 64), "wrong direction");
  EXPECT_DEATH(misuse(Direction::to_device, 65), "past the end");
  EXPECT_DEATH(misuse(Direction::to_device, 64), "queued work uses");
}

TEST(TestDevice, CountsMemoryAndCanBeLost) {
  const auto log = std::make_shared<TestDeviceLog>();
  const auto device = make_test_device({.memory_bytes = 100}, log);
  std::byte* memory = device->allocate(60);
  EXPECT_EQ(device->allocate(41), nullptr);
  const Device::Event event = device->record(0, false);
  log->lose = true;
  EXPECT_THROW(device->reached(event), DeviceError);
  EXPECT_THROW(device->record(0, false), DeviceError);
  device->release(memory, 60);
  EXPECT_EQ(log->live_bytes, 0U);
  EXPECT_EQ(log->peak_bytes, 60U);
}

#ifdef TESSERA_HAVE_CUDA
TEST(CudaDiscovery, SaysSoWhenEveryGpuIsHidden) {
  const ScopedVariable hide("CUDA_VISIBLE_DEVICES", "");
  const Discovery found = discover_cuda();
  EXPECT_TRUE(found.devices.empty());
  EXPECT_EQ(found.note, "CUDA_VISIBLE_DEVICES is empty.");
}
#endif

}  // namespace
}  // namespace tessera::testing
