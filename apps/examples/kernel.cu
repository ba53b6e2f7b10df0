// One operation for cores and GPUs. It runs on a machine with no GPU too.
#include <cstdio>
#include <tessera/tessera.hpp>
namespace ts = tessera;

__global__ void shift_on_gpu(std::span<float> x, float amount) {
  const std::size_t i = std::size_t{blockIdx.x} * blockDim.x + threadIdx.x;
  if (i < x.size()) x[i] += amount;
}

void launch_shift(cudaStream_t stream, std::span<float> x, float amount) {
  shift_on_gpu<<<(x.size() + 255) / 256, 256, 0, stream>>>(x, amount);
}

void shift_on_cpu(std::span<float> x, float amount) {
  for (float& element : x) element += amount;
}

int main() {
  const ts::Kernel shift{"shift", ts::cpu(shift_on_cpu), ts::cuda(launch_shift)};
  ts::Runtime rt;
  auto x = rt.vector<float>(1'000'000);

  rt.submit(shift, ts::write(x), 1.0F);  // The policy chooses the worker.
  rt.submit(shift, ts::write(x), 2.0F, ts::on(ts::cpu));
  const bool has_gpu = rt.machine().count(ts::cuda) > 0;
  rt.submit(shift, ts::write(x), 4.0F, has_gpu ? ts::on(ts::cuda) : ts::on(ts::cpu));
  std::printf("%g\n", rt.get(x).back());
}
