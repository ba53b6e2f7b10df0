// One matrix as tiles, then as rows, then as a whole, with no wait between.
#include <cstdio>
#include <tessera/tessera.hpp>
namespace ts = tessera;

void set_to_one(ts::MatrixView<int> tile) {
  for (ts::Index j = 0; j < tile.cols(); ++j)
    for (ts::Index i = 0; i < tile.rows(); ++i) tile(i, j) = 1;
}

void running_sum(ts::MatrixView<int> row) {
  row(0, 0) += static_cast<int>(10 * row.first_row());
  for (ts::Index j = 1; j < row.cols(); ++j) row(0, j) += row(0, j - 1);
}

void print(ts::MatrixView<const int> all) {
  for (ts::Index i = 0; i < all.rows(); ++i) {
    for (ts::Index j = 0; j < all.cols(); ++j) std::printf("%3d", all(i, j));
    std::printf("\n");
  }
}

int main() {
  ts::Runtime rt;
  auto a = rt.matrix<int>(3, 5, 2);  // 3 x 5, in tiles of 2 x 2.
  ts::for_each_tile(rt, "set to one", set_to_one, ts::overwrite(a));
  for (ts::Index i = 0; i < a.rows(); ++i)
    rt.submit("running sum", running_sum, ts::write(a.row_block(i)));
  rt.submit("print", print, ts::read(a));
  rt.wait();
}
