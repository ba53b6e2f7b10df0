// For a variant's `warm_up`.
#pragma once

#include <kit/run.hpp>

namespace tessera::kit {

/// Gives a CUDA device its first task, which starts it. Returns false if the runtime has none.
bool start_gpu(Runtime& runtime);

}  // namespace tessera::kit
