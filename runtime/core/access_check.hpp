// `Options::check_access`: runs a task on the host, and catches it using its data otherwise than it
// declared.
#pragma once

#include "frame.hpp"

namespace tessera::detail {

/// Throws an `AccessError` that names the task and the argument.
void run_checked(Frame& frame, Record& record, const Call& call);

}  // namespace tessera::detail
