// Matrices in .npy files, which go by rows.
#pragma once

#include <dense/host_matrix.hpp>
#include <io/npy.hpp>
#include <kit/app.hpp>

namespace tessera::dense {

/// The file has two axes, and some elements.
HostMatrix read_npy(io::NpyFile& file);
void write_npy(ConstView a, const kit::Write& write);

}  // namespace tessera::dense
