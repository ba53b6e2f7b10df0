// Programs that use a GPU through the public interface.
#include <gmock/gmock.h>

#include <chrono>
#include <cstdlib>
#include <future>
#include <numeric>
#include <tessera/tessera.hpp>
#include <tessera/trace.hpp>
#include <vector>

#include "latch.hpp"
#include "on_gpu.hpp"
#include "support/test_data.hpp"

namespace tessera::testing {
namespace {

using ::testing::AllOf;
using ::testing::Each;
using ::testing::HasSubstr;
using ::testing::ThrowsMessage;
using Number = unsigned long long;
constexpr unsigned threads = 256;

__global__ void add_kernel(std::span<Number> numbers, Number amount) {
  for (std::size_t i = threadIdx.x; i < numbers.size(); i += blockDim.x) numbers[i] += amount;
}

__global__ void sum_kernel(std::span<const Number> numbers, Number* sum) {
  for (std::size_t i = threadIdx.x; i < numbers.size(); i += blockDim.x) atomicAdd(sum, numbers[i]);
}

__global__ void corner_kernel(GridView<const int> tile, int* corner) { *corner = tile(-1, -1); }
__global__ void hold_kernel(Latch latch) { latch.wait(); }

const Kernel add{"add", cuda([](cudaStream_t stream, std::span<Number> numbers, Number amount) {
                   add_kernel<<<1, threads, 0, stream>>>(numbers, amount);
                 })};

const Kernel sum{"sum", cuda([](cudaStream_t stream, std::span<const Number> numbers, Number* to) {
                   sum_kernel<<<1, threads, 0, stream>>>(numbers, to);
                 })};

Options on_gpu(int cpus, std::string trace = "") {
  return {.cpus = cpus, .devices = "cuda0", .trace = std::move(trace)};
}

std::size_t bytes_moved_to(const Trace& trace, int memory) {
  std::size_t bytes = 0;
  for (const Trace::Transfer& one : trace.transfers()) bytes += one.to == memory ? one.bytes : 0;
  return bytes;
}

using OnGpuDeathTest = OnGpu;

TEST_F(OnGpu, SeesAttachedMemoryChangeBetweenWaits) {
  // Too small to be pinned, and large enough.
  for (const std::size_t size : {3, 100'001}) {
    Runtime rt(on_gpu(0));
    std::vector<Number> numbers(size, 1);
    const auto handle = rt.attach(std::span{numbers});
    for (Number round = 1; round < 4; ++round) {
      std::ranges::fill(numbers, 100 * round);
      rt.submit(add, write(handle), round);
      rt.wait();
      EXPECT_EQ(std::ranges::count(numbers, 101 * round), size);
    }
  }
}

TEST_F(OnGpu, ReducesCommutesAndHasScratch) {
  const Kernel count_in_scratch{
      "count", cuda([](cudaStream_t stream, std::span<Number> scratch, Number* total) {
        cudaMemsetAsync(scratch.data(), 0, scratch.size_bytes(), stream);
        add_kernel<<<1, threads, 0, stream>>>(scratch, 1);
        sum_kernel<<<1, threads, 0, stream>>>(scratch, total);
      })};
  const auto add_on_cpu = [](std::span<Number> numbers) {
    for (Number& number : numbers) number += 1000;
  };
  for (const int cpus : {1, 4}) {
    Runtime rt(on_gpu(cpus));
    const auto numbers = rt.vector<Number>(5000);
    const auto total = rt.value<Number>(7);
    for (Number i = 1; i <= 40; ++i) {
      rt.submit(add, commute(numbers), i);
      rt.submit("add", add_on_cpu, commute(numbers));
      rt.submit(count_in_scratch, scratch<Number>(100 * i), reduce(total, 0, std::plus{}));
    }
    EXPECT_THAT(rt.get(numbers), Each(40'820));
    EXPECT_EQ(rt.get(total), 82'007);
  }
}

TEST_F(OnGpu, BlamesABadLaunchOnItsTaskAndGoesOn) {
  Runtime rt(on_gpu(1));
  const auto spoilt = rt.vector<Number>(10);
  const auto other = rt.vector<Number>(10);
  const Kernel too_wide{"too wide", cuda([](cudaStream_t stream, std::span<Number> numbers) {
                          add_kernel<<<1, 5000, 0, stream>>>(numbers, 1);
                        })};
  rt.submit(add, write(other), 1);
  rt.submit(too_wide, write(spoilt));
  rt.submit(add, write(other), 1);
  EXPECT_THAT([&] { rt.wait(); }, ThrowsMessage<DeviceError>(
                                      AllOf(HasSubstr("too wide"), HasSubstr("could not launch"))));
  rt.submit(add, write(other), 1);
  EXPECT_THAT(rt.get(other), Each(3));
}

TEST_F(OnGpu, DoesNotBlameATaskForAnErrorLeftBehind) {
  Runtime rt(on_gpu(0));
  const auto numbers = rt.vector<Number>(10);
  rt.submit(Kernel{"careless", cuda([](cudaStream_t stream) {
                     add_kernel<<<1, 5000, 0, stream>>>({}, 1);
                     throw std::domain_error("own");
                   })});
  EXPECT_THROW(rt.wait(), std::domain_error);
  add_kernel<<<1, 5000>>>({}, 1);
  rt.submit(add, write(numbers), 1);
  EXPECT_THAT(rt.get(numbers), Each(1));
  EXPECT_NE(cudaGetLastError(), cudaSuccess) << "the program's own error is still there for it";
}

TEST_F(OnGpu, KeepsGoingBesideALongCpuTask) {
  Runtime rt(on_gpu(1));
  std::promise<void> started;
  std::promise<void> gpu_is_done;
  std::future_status outcome{};
  rt.submit("long", [&] {
    started.set_value();
    outcome = gpu_is_done.get_future().wait_for(std::chrono::seconds(30));
  });
  started.get_future().wait();
  const auto numbers = rt.vector<Number>(10);
  for (int i = 0; i < 500; ++i) rt.submit(add, write(numbers), 1);
  EXPECT_THAT(rt.get(numbers), Each(500));
  gpu_is_done.set_value();
  rt.wait();
  EXPECT_EQ(outcome, std::future_status::ready);
}

TEST_F(OnGpu, CopiesWhileAKernelRuns) {
  const TemporaryFolder folder;
  const Latch latch;
  std::vector<Number> numbers(100'000, 1);
  {
    Runtime rt(on_gpu(0, folder.path("trace")));
    const auto handle = rt.attach(std::span{numbers});
    const auto total = rt.value<Number>();
    // CUDA loads a kernel at its first launch, and may wait for other kernels to do so.
    rt.submit(sum, read(handle), write(total));
    EXPECT_EQ(rt.get(total), numbers.size());
    rt.wait();
    std::ranges::fill(numbers, 2);

    rt.submit(Kernel{"hold",
                     cuda([&](cudaStream_t stream) { hold_kernel<<<1, 1, 0, stream>>>(latch); })});
    latch.await_kernel();
    rt.submit(sum, read(handle), write(total));
    EXPECT_EQ(rt.get(total), 3 * numbers.size());
    EXPECT_TRUE(latch.open());
  }
  const Trace trace(folder.path("trace"));
  std::size_t bytes_meanwhile = 0;
  for (Trace::Node node = 0; node < trace.task_count(); ++node) {
    const Trace::Task task = trace.task(node);
    if (trace.name(task.name) != "hold") continue;
    for (const Trace::Transfer& copy : trace.transfers()) {
      if (task.started <= copy.started && copy.ended <= task.ended) bytes_meanwhile += copy.bytes;
    }
  }
  EXPECT_GE(bytes_meanwhile, numbers.size() * sizeof(Number));
}

TEST_F(OnGpu, MovesOnlyWhatIsStale) {
  const TemporaryFolder folder;
  constexpr std::size_t size = 50'000;
  {
    Runtime rt(on_gpu(1, folder.path("trace")));
    const auto numbers = rt.vector<Number>(size);
    const auto total = rt.value<Number>();
    for (int round = 0; round < 2; ++round) {
      rt.submit("set", [](std::span<Number> all) { std::ranges::fill(all, 1); }, write(numbers));
      for (int i = 0; i < 10; ++i) rt.submit(sum, read(numbers), write(total));
      rt.wait();
    }
    EXPECT_EQ(rt.get(total), 20 * size);
  }
  const Trace trace(folder.path("trace"));
  // The total starts as zeros, which need not be copied.
  EXPECT_NEAR(bytes_moved_to(trace, 1), 2 * size * sizeof(Number), sizeof(Number));
  EXPECT_EQ(bytes_moved_to(trace, 0), sizeof(Number));
}

TEST_F(OnGpu, MovesOnlyTheStripsOfAHalo) {
  const TemporaryFolder folder;
  constexpr Index tile = 200;
  std::vector<int> cells(9 * tile * tile);
  std::iota(cells.begin(), cells.end(), 0);
  {
    Runtime rt(on_gpu(0, folder.path("trace")));
    const auto grid = rt.attach_grid(std::span{cells}, {{3 * tile, 3 * tile}, {tile, tile}});
    const auto corner = rt.value<int>();
    rt.submit(Kernel{"corner", cuda([](cudaStream_t stream, GridView<const int> view, int* to) {
                       corner_kernel<<<1, 1, 0, stream>>>(view, to);
                     })},
              read(grid.tile(1, 1).with_halo()), overwrite(corner));
    EXPECT_EQ(rt.get(corner), (tile - 1) * (3 * tile + 1));
  }
  EXPECT_EQ(bytes_moved_to(Trace(folder.path("trace")), 1), (tile + 2) * (tile + 2) * sizeof(int));
}

TEST_F(OnGpuDeathTest, ReportsAFaultingKernel) {
  const auto run = [] {
    try {
      Runtime rt(on_gpu(2));
      std::vector<Number> numbers(100'000);
      const auto handle = rt.attach(std::span{numbers});
      rt.submit(Kernel{"wild", cuda([](cudaStream_t stream, std::span<Number> /*numbers*/) {
                         add_kernel<<<1, 1, 0, stream>>>({static_cast<Number*>(nullptr), 1}, 1);
                       })},
                write(handle));
      for (int i = 0; i < 50; ++i) {
        rt.submit(add, write(handle), 1);
        if (i % 10 == 9) rt.submit("look", [](std::span<const Number>) {}, read(handle));
      }
      rt.wait();
    } catch (const DeviceError& error) {
      std::fputs(error.what(), stderr);
      std::exit(0);
    }
    std::exit(1);
  };
  EXPECT_EXIT(run(), ::testing::ExitedWithCode(0), "cuda0 is lost");
}

}  // namespace
}  // namespace tessera::testing
