// One operation for cores and OpenCL devices. It links no OpenCL, and runs where there is none.
#include <cstdio>
#include <tessera/opencl.hpp>
#include <tessera/tessera.hpp>
namespace ts = tessera;

constexpr auto source = R"(
  kernel void blur(TS_GRID(const float, in), TS_GRID(float, out), float weight) {
    const long x = get_global_id(0);
    TS_CELL(out, x, 0, 0) = weight * (TS_CELL(in, x - 1, 0, 0) + TS_CELL(in, x + 1, 0, 0));
  })";

void blur_on_device(ts::OpenclContext& cl, ts::GridView<const float> in, ts::GridView<float> out,
                    float weight) {
  cl.launch({source, "blur"}, out.width(), in, out, weight);
}

void blur_on_cpu(ts::GridView<const float> in, ts::GridView<float> out, float weight) {
  for (ts::Index x = 0; x < out.width(); ++x) out(x) = weight * (in(x - 1) + in(x + 1));
}

int main() {
  const ts::Kernel blur{"blur", ts::cpu(blur_on_cpu), ts::opencl(blur_on_device)};
  ts::Runtime rt;
  const ts::GridShape shape{.size = {8}, .tile = {4}, .halo = 1};
  auto before = rt.grid<float>(shape);
  auto after = rt.grid<float>(shape);
  rt.acquire(ts::write(before))(4) = 6;

  for (ts::Index i = 0; i < before.tiles().x; ++i)
    rt.submit(blur, ts::read(before.tile(i).with_halo()), ts::overwrite(after.tile(i)), 0.5F);

  const auto held = rt.acquire(ts::read(after));
  for (ts::Index x = 0; x < held->width(); ++x) std::printf("%2g", held(x));
  std::printf("\n");
}
