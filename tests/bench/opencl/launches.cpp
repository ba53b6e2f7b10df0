// A chain of kernels on opencl0, as tasks and as a hand-written loop over a queue of its own.
#include <CL/cl.h>
#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <tessera/driver.hpp>
#include <tessera/opencl.hpp>
#include <tessera/tessera.hpp>

namespace ts = tessera;
namespace {

constexpr std::size_t group = 256;
constexpr ts::OpenclKernel add{"kernel void add(global int* x) { ++x[get_global_id(0)]; }", "add",
                               group};
constexpr int rounds = 4;

void check(bool holds) {
  if (!holds) throw ts::Error("an OpenCL call failed, or gave a wrong result");
}

/// Microseconds a kernel in the best round. The first round also compiles and copies.
double best_of(int kernels, const auto& round) {
  double best = HUGE_VAL;
  for (int i = 0; i < rounds; ++i) {
    const std::int64_t start = ts::clock_now();
    round();
    best = std::min(best, static_cast<double>(ts::clock_now() - start) / 1e3 / kernels);
  }
  return best;
}

double as_tasks(ts::Runtime& rt, std::size_t size, int kernels) {
  const ts::Kernel kernel{"add", ts::opencl([](ts::OpenclContext& cl, std::span<int> x) {
                            cl.launch(add, x.size(), x);
                          })};
  const auto x = rt.vector<int>(size);
  const double time = best_of(kernels, [&] {
    for (int i = 0; i < kernels; ++i) rt.submit(kernel, ts::write(x));
    rt.wait();
  });
  check(rt.get(x).back() == rounds * kernels);
  return time;
}

double by_hand(ts::OpenclContext& cl, std::size_t size, int kernels) {
  std::vector<int> x(size);
  const std::size_t bytes = size * sizeof(int);
  cl_command_queue queue = clCreateCommandQueue(cl.context(), cl.device(), 0, nullptr);
  cl_mem memory = clCreateBuffer(cl.context(), CL_MEM_COPY_HOST_PTR, bytes, x.data(), nullptr);
  cl_kernel kernel = cl.compiled(add);
  check(clSetKernelArg(kernel, 0, sizeof(cl_mem), &memory) == CL_SUCCESS);
  const double time = best_of(kernels, [&] {
    for (int i = 0; i < kernels; ++i)
      clEnqueueNDRangeKernel(queue, kernel, 1, nullptr, &size, &group, 0, nullptr, nullptr);
    clFinish(queue);
  });
  clEnqueueReadBuffer(queue, memory, CL_TRUE, 0, bytes, x.data(), 0, nullptr, nullptr);
  check(x.back() == rounds * kernels);
  clReleaseMemObject(memory);
  clReleaseCommandQueue(queue);
  return time;
}

}  // namespace

int main() try {
  ts::Runtime rt({.cpus = 0, .devices = "opencl0", .cost_models = "none"});
  fmt::print("{}, microseconds a kernel\n{:>10} {:>10} {:>10} {:>6}\n",
             rt.machine().workers[0].info().description, "items", "tasks", "by hand", "ratio");
  for (const auto& [size, kernels] : {std::pair(group, 2000), {1 << 20, 200}, {1 << 24, 20}}) {
    const double tasks = as_tasks(rt, size, kernels);
    double hand = 0;
    rt.submit(ts::Kernel{"by hand", ts::opencl([&hand](ts::OpenclContext& cl, std::size_t n,
                                                       int k) { hand = by_hand(cl, n, k); })},
              size, kernels);
    rt.wait();
    fmt::print("{:>10} {:>10.1f} {:>10.1f} {:>6.2f}\n", size, tasks, hand, tasks / hand);
  }
} catch (const ts::Error& error) {
  fmt::print(stderr, "{}\n", error.what());
  return 1;
}
