// A tiled matrix product, over the program's own arrays.
#include <cstdio>
#include <tessera/tessera.hpp>
#include <vector>
namespace ts = tessera;

// c += a * b
void multiply(ts::MatrixView<const double> a, ts::MatrixView<const double> b,
              ts::MatrixView<double> c) {
  for (ts::Index j = 0; j < c.cols(); ++j)
    for (ts::Index k = 0; k < a.cols(); ++k)
      for (ts::Index i = 0; i < c.rows(); ++i) c(i, j) += a(i, k) * b(k, j);
}

int main() {
  constexpr ts::Index n = 100;
  const std::vector<double> twos(n * n, 2);
  std::vector<double> product(n * n);

  ts::Runtime rt;
  const ts::MatrixShape shape{.rows = n, .cols = n, .tile = 32};  // The last tiles have 4 rows.
  auto a = rt.attach_matrix(std::span{twos}, shape);
  auto c = rt.attach_matrix(std::span{product}, shape);
  for (ts::Index i = 0; i < c.tile_rows(); ++i)
    for (ts::Index j = 0; j < c.tile_cols(); ++j)
      for (ts::Index k = 0; k < a.tile_cols(); ++k)
        rt.submit("multiply", multiply, ts::read(a.tile(i, k)), ts::read(a.tile(k, j)),
                  ts::write(c.tile(i, j)));
  rt.wait();
  std::printf("%zu tasks; the last element is %g\n", rt.task_count(), product.back());
}
