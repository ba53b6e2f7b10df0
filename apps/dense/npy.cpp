#include <algorithm>
#include <dense/npy.hpp>
#include <vector>

namespace tessera::dense {
namespace {

/// Calls `copy(row, col)` for every element, in an order that suits both NumPy's rows and BLAS's
/// columns.
void for_each_element(Index rows, Index cols, const auto& copy) {
  constexpr Index strip = 16;
  for_each_column(rows * strip, (cols + strip - 1) / strip, [&](Index index) {
    for (Index row = 0; row < rows; ++row) {
      for (Index col = index * strip; col < std::min((index + 1) * strip, cols); ++col)
        copy(row, col);
    }
  });
}

}  // namespace

HostMatrix read_npy(io::NpyFile& file) {
  HostMatrix by_rows(file.size(), 1);
  const std::span values = by_rows.elements().first(file.size());
  file.read(values);
  HostMatrix matrix(file.shape()[0], file.shape()[1]);
  const View to = matrix.view();
  for_each_element(to.rows(), to.cols(),
                   [=](Index row, Index col) { to(row, col) = values[row * to.cols() + col]; });
  return matrix;
}

void write_npy(ConstView a, const kit::Write& write) {
  write(io::npy_header<double>({a.rows(), a.cols()}));
  const Index batch = std::min(a.rows(), (Index{1} << 19U) / a.cols() + 1);
  std::vector<double> rows(batch * a.cols());
  for (Index first = 0; first < a.rows(); first += batch) {
    const Index count = std::min(batch, a.rows() - first);
    for_each_element(count, a.cols(), [&](Index row, Index col) {
      rows[row * a.cols() + col] = a(first + row, col);
    });
    write({reinterpret_cast<const char*>(rows.data()), count * a.cols() * sizeof(double)});
  }
}

}  // namespace tessera::dense
