// Runs on a GPU if there is one, and on a core if not.
#include <cstdio>
#include <tessera/tessera.hpp>
namespace ts = tessera;

__global__ void set(std::span<int> x) { x[0] = 42; }

int main() {
  const ts::Kernel kernel{
      "set", ts::cpu([](std::span<int> x) { x[0] = 42; }),
      ts::cuda([](cudaStream_t stream, std::span<int> x) { set<<<1, 1, 0, stream>>>(x); })};
  ts::Runtime rt;
  auto x = rt.vector<int>(1);
  rt.submit(kernel, ts::write(x));
  std::printf("%d\n", rt.get(x)[0]);
}
