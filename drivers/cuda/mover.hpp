// Launches the kernel of moves.hpp.
#pragma once

#include <cstddef>
#include <span>
#include <tessera/driver.hpp>

#include "api.hpp"

namespace tessera::drivers {

/// Loads the kernel now. CUDA would do it at the first launch, and might wait for streams to do so.
void load_mover();

/// Queues copies of at most `largest_move` bytes each, between addresses that the device can use.
/// Those with a null source read `pattern`, of at most `largest_pattern` bytes.
void queue_moves(cudaStream_t stream, std::span<const Copy> copies,
                 std::span<const std::byte> pattern = {});

}  // namespace tessera::drivers
